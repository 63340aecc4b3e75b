// Drives the extension against faulty acquirers, then audits it. See docs/simulator.md.
// Exits with 0 if the run passed, 1 if it failed, and 2 if it could not run.
#include <future>
#include <iostream>
#include <thread>
#include <utility>

#include "simulator/report.h"
#include "simulator/shop.h"
#include "simulator/text.h"

namespace simulator {
namespace {

constexpr int workers = 24;
constexpr int pollers = 8;
constexpr int routes_per_acquirer = 2;
constexpr Duration stall_limit = 90s;

Scenario scenario_named(const std::string& name) {
  if (name == "chaos") return chaos_scenario();
  if (name == "naive") return naive_scenario();
  if (name == "breaker") return breaker_scenario();
  if (name == "slow") return slow_scenario();
  if (name == "overload") return overload_scenario();
  if (name == "approvals") return approvals_scenario();
  throw std::invalid_argument("no scenario \"" + name +
                              "\"; choose chaos, naive, breaker, slow, overload or approvals");
}

// Until every order has finished, or none has for too long.
void show_progress(World& world, Time start) {
  std::size_t finished = 0;
  Time moved_at = start;
  for (Time shown_at = start; !world.orders.all_finished(); std::this_thread::sleep_for(50ms)) {
    const Time now = Clock::now();
    if (std::exchange(finished, world.orders.finished()) != world.orders.finished()) moved_at = now;
    if (now - moved_at > stall_limit) return;
    if (now - shown_at < 5s) continue;
    shown_at = now;
    std::cout << "  " << seconds_text(now - start) << ": " << finished << " finished of "
              << world.orders.arrived() << " begun"
              << std::endl;  // NOLINT(performance-avoid-endl): it may be a pipe
  }
}

std::vector<std::future<void>> open_shop(World& world) {
  std::vector<std::future<void>> threads;
  if (world.scenario.script_takes_orders) return threads;
  const auto start = [&](int count, auto run) {
    for (int number = 0; number < count; ++number)
      threads.push_back(std::async(std::launch::async, run, number));
  };
  start(workers, [&](int number) { run_worker(world, number); });
  start(pollers, [&](int number) { run_poller(world, number); });
  for (Outbox& outbox : world.outboxes)
    start(routes_per_acquirer, [&](int number) { run_route(world, outbox, number); });
  return threads;
}

// A thread that is blocked in libpq can't be interrupted, and joining it would hang the run.
void exit_if_stuck(const auto& thread, const char* name) {
  if (thread.wait_for(stall_limit) == std::future_status::ready) return;
  std::cerr << "simulator: " << name << " is stuck, probably waiting for the server\n";
  std::_Exit(1);
}

Epilogue play(World& world) {
  std::vector<std::future<void>> threads = open_shop(world);
  auto script = std::async(std::launch::async, [&] {
    const std::unique_ptr<OrderQueue, void (*)(OrderQueue*)> closer(&world.orders,
                                                                    [](auto* orders) { orders->close(); });
    return world.scenario.script(world);
  });
  show_progress(world, Clock::now());
  world.stopping = true;
  exit_if_stuck(script, "the scenario");
  for (const auto& thread : threads) exit_if_stuck(thread, "a connection");
  for (auto& thread : threads) thread.get();
  return script.get();
}

bool simulate(const Options& options) {
  World world(options, scenario_named(options.scenario));
  std::cout << "Scenario " << options.scenario << ", seed " << options.seed << ", scope " << world.scope
            << '\n';
  const Time start = Clock::now();
  Observations observations = play(world)();
  for (Acquirer& acquirer : world.acquirers) acquirer.close_day();
  deliver_last_webhooks(world);
  if (const std::int64_t queued = world.queued_operations())
    observations.push_back({std::to_string(queued) + " operations are still queued", false});
  return report(world, observations, Clock::now() - start);
}

}  // namespace
}  // namespace simulator

int main(int count, char** words) {
  std::cout << std::unitbuf;  // progress shows through a pipe too
  try {
    return simulator::simulate(simulator::parse_options({words + 1, words + count})) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "simulator: " << error.what() << '\n';
    return 2;
  }
}
