// Whether Citus keeps this database's rows on other nodes. docs/scaling.md says what differs then.
#pragma once

#include "pg/boundary.h"

namespace idem::pg {

// For when the library is loaded. Without Citus it does nothing.
void watch_citus_planner();

// Cached until idempotency.keys changes.
bool is_distributed();

bool is_worker_node();

// For functions that use the tables which stay on the coordinator. A worker node has empty copies of those.
void require_coordinator(std::string_view function);

}  // namespace idem::pg
