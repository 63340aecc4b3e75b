// Every fault at once.
#include <thread>

#include "simulator/world.h"

namespace simulator {
namespace {

constexpr Faults every_fault{.refused = 0.02,
                             .request_lost = 0.015,
                             .answer_lost = 0.015,
                             .charged_later = 0.015,
                             .pending = 0.005,
                             .stalled = 0.0003,
                             .declined = 0.03,
                             .declined_softly = 0.02};

// The server dies by the count of orders, so that a run of any length sees it.
void crash_if_due(World& world, std::size_t& crashes) {
  const std::size_t planned = 1 + world.orders.wanted() / 25'000;
  if (crashes == planned || world.orders.arrived() * (planned + 1) < world.orders.wanted() * (crashes + 1))
    return;
  world.crash_server();
  ++crashes;
}

Epilogue break_everything(World& world) {
  Dice dice(world.options.seed, "outages");
  std::size_t crashes = 0;
  const auto run_for = [&](Duration duration) {
    for (const Time end = Clock::now() + duration; Clock::now() < end; std::this_thread::sleep_for(10ms)) {
      crash_if_due(world, crashes);
      if (world.stopping || world.orders.arrived() >= world.orders.wanted()) return false;
    }
    return true;
  };
  for (Duration calm = 300ms; run_for(calm); calm = 2s + dice.up_to(8s)) {
    Acquirer& victim = world.acquirers.at(dice.below(std::ssize(world.acquirers)));
    victim.set_health(dice.chance(0.5) ? Health::refusing : Health::silent);
    world.faults.add("acquirer outage");
    run_for(500ms + dice.up_to(2500ms));
    victim.set_health(Health::up);
  }
  return [] { return Observations{}; };
}

}  // namespace

// Each is first choice for one currency, and takes another's when that one fails.
Scenario chaos_scenario() {
  Scenario scenario{.acquirers = {{.name = "thorough", .priority = 5, .remembers_keys_for = 6s},
                                  {.name = "unaskable",
                                   .priority = 3,
                                   .currencies = "{EUR,JPY,KWD}",
                                   .remembers_keys_for = 6s,
                                   .can_be_asked = false,
                                   .promises_processing_time = false},
                                  {.name = "forgetful", .priority = 2, .currencies = "{JPY,KWD}"},
                                  {.name = "opaque",
                                   .priority = 1,
                                   .currencies = "{KWD}",
                                   .can_be_asked = false,
                                   .promises_processing_time = false}},
                    .script = break_everything,
                    .workers_die = true,
                    .settles = true};
  for (Profile& profile : scenario.acquirers) {
    profile.faults = every_fault;
    profile.dialect = profile.can_be_asked ? Dialect::stripe : Dialect::adyen;
  }
  return scenario;
}

// Timeouts are frequent, so that even a short run is sure to repeat a refund.
Scenario naive_scenario() {
  return {.acquirers = {{.name = "forgetful", .faults = {.answer_lost = 0.3}}},
          .script = [](World&) -> Epilogue { return [] { return Observations{}; }; },
          .naive = true};
}

}  // namespace simulator
