// Drives the operations that are due.
#include <thread>

#include "simulator/shop.h"

namespace simulator {
namespace {

// idem_attempts_due leases work of every scope, so a drill reads the queue. Two of its pollers may then
// pick one operation, and idem_attempt_begin tells the second to wait.
constexpr const char* own_due =
    "SELECT charge_id, ref FROM idempotency.call_queue WHERE scope = $1 AND due_at <= now() "
    "ORDER BY random() LIMIT 4";
constexpr const char* all_due = "SELECT charge_id, ref FROM idem_attempts_due(4) WHERE scope = $1";

void poll(Process& process) {
  const support::Result due = process.query(process.world.options.drill ? own_due : all_due, {});
  for (int row = 0; row < due.size(); ++row) {
    process.may_die("after polling");
    process.drive(process.begin(due.text("charge_id", row), due.text("ref", row)));
  }
  if (due.size() < 4) std::this_thread::sleep_for(100ms);
}

}  // namespace

void run_poller(World& world, int number) {
  Process process(world, "poller " + std::to_string(number));
  while (!world.stopping) process.survives([&] { poll(process); });
}

}  // namespace simulator
