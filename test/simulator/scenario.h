// A scenario: the acquirers, the load, and a script that breaks things while it runs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "simulator/profile.h"

namespace simulator {

class World;

struct Observation {
  std::string text;
  // False fails the run. Times are only reported, since they depend on the machine.
  bool as_expected = true;
};
using Observations = std::vector<Observation>;
// What a script has to say once the workers have stopped.
using Epilogue = std::function<Observations()>;

struct Scenario {
  std::vector<Profile> acquirers;
  Epilogue (*script)(World&) = nullptr;
  Duration arrival_gap{};
  bool workers_die = false;
  bool naive = false;
  std::optional<int> max_retry_queue{};
  bool settles = false;
  // Then there are no workers or pollers.
  bool script_takes_orders = false;
};

Scenario chaos_scenario();
Scenario naive_scenario();
Scenario breaker_scenario();
Scenario slow_scenario();
Scenario overload_scenario();
Scenario approvals_scenario();

}  // namespace simulator
