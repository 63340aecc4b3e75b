// One row of idempotency.keys, in the order of its columns.
#pragma once

#include "core/keys/key_rules.h"
#include "pg/call.h"

namespace idem::keys {

struct KeyId {
  std::string_view scope;
  std::string_view key;
};

// The first two arguments of nearly every function.
inline KeyId key_id_of(const pg::Call& call) { return {call.name(0, "scope"), call.name(1, "key")}; }

namespace column {
enum Index : std::size_t {
  created_at,
  expires_at,
  sweep_at,
  completed_at,
  lease_until,
  lease,
  ttl,
  token,
  downstream_key,
  attempt,
  status,
  scope,
  key,
  fingerprint,
  trace_id,
  response,
  response_bytes,
  headers,
  checkpoint,
  count
};

inline constexpr std::array<Oid, count> types =
    pg::types_of<Time, Time, Time, Time, Time, std::int64_t, std::int64_t, Token, Uuid, std::int32_t,
                 std::int32_t, pg::Text, pg::Text, Digest, pg::Text, pg::Text, pg::Bytea, pg::Json, pg::Json>;
}  // namespace column

struct Response {
  std::optional<std::int32_t> status;
  std::optional<pg::Text> text;
  std::optional<pg::Bytea> bytes;
  std::optional<pg::Json> headers;
};

// What a key carries for its callers. The rules never look at it.
struct KeyContents {
  Response response;
  std::optional<pg::Json> checkpoint;
  std::optional<pg::Text> trace_id;
};

using KeyRow = pg::Values<column::count>;

KeyRow make_row(const KeyId& id, const KeyRecord& record, const KeyContents& contents);
KeyRecord record_of(const KeyRow& row);
KeyContents contents_of(const KeyRow& row);

}  // namespace idem::keys
