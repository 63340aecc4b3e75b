// The only acquirer goes silent, with no breaker to spare it, until the retry queue is full.
#include "simulator/text.h"
#include "simulator/world.h"
#include "support/concurrency.h"

namespace simulator {
namespace {

constexpr int queue_limit = 50;

Epilogue fill_and_drain(World& world) {
  support::Connection database = world.connect();
  const auto retrying = [&] {
    return database.number("SELECT count(*) FROM idempotency.call_queue WHERE scope = $1 AND retrying",
                           {world.scope});
  };
  Acquirer& only = world.acquirers.front();
  support::eventually([&] { return world.orders.finished() >= 50; });
  only.set_health(Health::silent);
  std::int64_t peak = 0;
  const bool shed = support::eventually([&] {
    peak = std::max(peak, retrying());
    return world.shed >= 100;
  });

  only.set_health(Health::up);
  const Time recovered_at = Clock::now();
  const bool drained = support::eventually([&] { return retrying() == 0; });
  const Observation drain{
      drained ? "the retry queue drained " + seconds_text(Clock::now() - recovered_at) + " after the recovery"
              : "the retry queue never drained",
      drained};
  return [&world, peak, shed, drain] {
    return Observations{
        {"the retry queue reached " + std::to_string(peak) + ", with a limit of " +
         std::to_string(queue_limit)},
        {std::to_string(world.shed) + " authorizations were shed, and tried again later", shed},
        drain};
  };
}

}  // namespace

Scenario overload_scenario() {
  return {.acquirers = {{.name = "only", .remembers_keys_for = 10min, .has_breaker = false}},
          .script = fill_and_drain,
          .arrival_gap = 10ms,
          .max_retry_queue = queue_limit};
}

}  // namespace simulator
