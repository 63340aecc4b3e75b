// One acquirer really takes five seconds to answer. Payments that go elsewhere should not notice.
#include <algorithm>
#include <set>
#include <thread>

#include "simulator/text.h"
#include "simulator/world.h"

namespace simulator {
namespace {

constexpr Duration phase = 10s;

// From arrival to response, for the orders that arrived in one phase and never reached the slow acquirer.
std::vector<Duration> latencies_elsewhere(World& world, Time start) {
  std::set<std::string> reached;
  for (const Entry& entry : world.acquirers.front().book()) reached.insert(entry.request.charge_id);
  std::vector<Duration> latencies;
  for (const Order& order : world.orders.all()) {
    if (order.arrived_at < start || order.arrived_at >= start + phase || reached.contains(order.id)) continue;
    if (order.told_approved.has_value()) latencies.push_back(order.answered_at - order.arrived_at);
  }
  std::ranges::sort(latencies);
  return latencies;
}

double p99_ms(const std::vector<Duration>& sorted) {
  return 1000 * in_seconds(sorted.at(sorted.size() * 99 / 100));
}

Observations compare(World& world, Time normal_from, Time slow_from) {
  const std::vector<Duration> normal = latencies_elsewhere(world, normal_from);
  const std::vector<Duration> slow = latencies_elsewhere(world, slow_from);
  if (normal.empty() || slow.empty()) return {{"no payment was routed elsewhere", false}};
  const auto describe = [](const std::vector<Duration>& sorted) {
    return decimal(p99_ms(sorted), 1) + " ms over " + std::to_string(sorted.size()) + " payments";
  };
  return {{"p99 elsewhere, normally: " + describe(normal)},
          {"p99 elsewhere, with one acquirer taking 5 s: " + describe(slow)},
          {"ratio " + decimal(p99_ms(slow) / p99_ms(normal)) + "; the target is 1.5 or less"}};
}

Epilogue slow_down(World& world) {
  std::this_thread::sleep_for(2s);  // connections and plans warm up
  const Time normal_from = Clock::now();
  std::this_thread::sleep_for(phase);
  const Time slow_from = Clock::now();
  world.acquirers.front().set_health(Health::slow);
  std::this_thread::sleep_for(phase);
  world.acquirers.front().set_health(Health::up);
  return [&world, normal_from, slow_from] { return compare(world, normal_from, slow_from); };
}

}  // namespace

// Without max_in_flight, every worker would be stuck in a slow call before the breaker heard of the first.
Scenario slow_scenario() {
  return {.acquirers = {{.name = "sluggish", .currencies = "{EUR}", .call_timeout = 10s, .max_in_flight = 8},
                        {.name = "brisk", .priority = 2, .call_timeout = 10s}},
          .script = slow_down,
          .arrival_gap = 5ms};
}

}  // namespace simulator
