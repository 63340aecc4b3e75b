// The end of the day: the acquirers' files are imported and reconciled.
#pragma once

#include "simulator/auditor.h"
#include "simulator/world.h"

namespace simulator {

struct Settlement {
  Counts found;  // the expected discrepancies that are listed, by kind
  Findings findings;
};

// Orders with an operation in review are not judged: the database can't know what their lines should say.
Settlement settle(World& world, const Records& records);

}  // namespace simulator
