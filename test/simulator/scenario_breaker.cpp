// The first-choice acquirer goes down and recovers.
#include "simulator/text.h"
#include "simulator/world.h"
#include "support/concurrency.h"

namespace simulator {
namespace {

Observation await_breaker(World& world, const std::string& state, const std::string& since) {
  support::Connection database = world.connect();
  const Time start = Clock::now();
  const bool reached = support::eventually([&] {
    return database.value("SELECT state FROM idempotency.breakers WHERE acquirer = $1",
                          {world.registered_name("primary")}) == state;
  });
  if (!reached) return {"the breaker was never " + state + " after " + since, false};
  return {"breaker " + state + " " + seconds_text(Clock::now() - start) + " after " + since};
}

// Counts the authorizations that the extension sends, failed ones too: failover alone would move the rest.
Observation watch_traffic(World& world, const std::string& phase, const std::string& expected) {
  support::Connection database = world.connect();
  const std::string start = database.value("SELECT clock_timestamp()");
  std::this_thread::sleep_for(breaker_window);
  std::int64_t sent = 0;
  std::int64_t there = 0;
  support::eventually([&] {
    const support::Result counts = database.run(
        "SELECT count(*) AS sent, count(*) FILTER (WHERE acquirer = $3) AS there FROM idempotency.attempts "
        "WHERE scope = $1 AND began_at > $2 AND kind = 'authorization' AND action = 'send'",
        {world.scope, start, world.registered_name(expected)});
    there = counts.number("there");
    return (sent = counts.number("sent")) >= 100;
  });
  return {phase + ", " + std::to_string(there) + " of " + std::to_string(sent) + " authorizations went to " +
              expected,
          there * 3 > sent * 2};
}

Epilogue fail_and_recover(World& world) {
  Acquirer& primary = world.acquirers.front();
  Observations seen{watch_traffic(world, "before", "primary")};
  primary.set_health(Health::refusing);
  seen.push_back(
      await_breaker(world, "open", "the outage began; its window is " + seconds_text(breaker_window)));
  seen.push_back(watch_traffic(world, "while it was down", "backup"));
  primary.set_health(Health::up);
  seen.push_back(
      await_breaker(world, "closed", "the recovery; it stays open for " + seconds_text(breaker_open_for)));
  seen.push_back(watch_traffic(world, "afterwards", "primary"));
  return [seen] { return seen; };
}

}  // namespace

Scenario breaker_scenario() {
  return {.acquirers = {{.name = "primary"}, {.name = "backup", .priority = 2}},
          .script = fail_and_recover,
          .arrival_gap = 10ms};
}

}  // namespace simulator
