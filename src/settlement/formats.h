#pragma once

#include "core/settlement/settlement_file.h"
#include "pg/session.h"

namespace idem::settlement {

// Throws an error that lists the formats if there is no such one. It points into the session.
SettlementFormat read_format(pg::Session& session, std::string_view name);

}  // namespace idem::settlement
