#pragma once

#include "support/connection.h"

namespace support {

// Runs a query, and gives the number of shared buffers that it touched.
inline std::int64_t buffers_of(Connection& client, const std::string& sql) {
  return client.number(
      "SELECT (p->>'Shared Hit Blocks')::int + (p->>'Shared Read Blocks')::int "
      "FROM jsonb_extract_path($1::jsonb, '0', 'Plan') p",
      {client.value("EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) " + sql)});
}

}  // namespace support
