// The application's webhook route.
#include <thread>

#include "simulator/shop.h"

namespace simulator {
namespace {

bool is_expected(const std::string& outcome, Signature signature) {
  if (signature != Signature::right) return outcome == "unverified";
  return outcome == "applied" || outcome == "duplicate" || outcome == "deferred" || outcome == "stale";
}

void receive(Process& process, const Outbox& outbox, const Letter& letter) {
  const Delivery delivery = outbox.seal(letter);
  const Entry& entry = letter.truth.entry;
  const support::Result rows =
      process.query("SELECT outcome, reason FROM idem_webhook_receive($1 || '-' || $2, $3, $4::text)",
                    {entry.acquirer, delivery.headers, delivery.body});
  const bool authentic = letter.signature == Signature::right;
  for (int row = 0; row < rows.size(); ++row) {
    const std::string outcome = rows.text("outcome", row);
    process.world.webhooks.add(outcome);
    if (is_expected(outcome, letter.signature)) continue;
    process.world.errors.add((authentic ? "an authentic " : "a forged ") + entry.request.kind +
                             " webhook from " + entry.acquirer + " was " + outcome + ": " +
                             rows.optional("reason", row).value_or(""));
  }
  process.may_die("before acknowledging a webhook");
  if (authentic) process.world.announced.add(entry.id());
}

}  // namespace

void run_route(World& world, Outbox& outbox, int number) {
  Process process(world, "route " + outbox.acquirer.profile().name + std::to_string(number));
  while (!world.stopping) {
    const std::optional<Letter> letter = outbox.take(Clock::now());
    if (!letter) std::this_thread::sleep_for(3ms);
    if (letter && !process.survives([&] { receive(process, outbox, *letter); })) outbox.put_back(*letter);
  }
}

void deliver_last_webhooks(World& world) {
  Process process(world, "last route");
  int failures = 0;
  for (Outbox& outbox : world.outboxes)
    while (const std::optional<Letter> letter = outbox.take(Time::max()))
      while (!process.survives([&] { receive(process, outbox, *letter); }))
        if (++failures == 200) throw std::runtime_error("the last webhooks could not be delivered");
}

}  // namespace simulator
