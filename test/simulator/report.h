// The final report.
#pragma once

#include "simulator/world.h"

namespace simulator {

// Audits a run that has stopped, and prints the result. True if it passed.
bool report(World& world, const Observations& observations, Duration elapsed);

}  // namespace simulator
