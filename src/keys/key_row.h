// One row of idempotency.keys.
#pragma once

#include "core/keys/key_rules.h"
#include "pg/call.h"
#include "pg/row.h"

namespace idem::keys {

struct KeyId {
  std::string_view scope;
  std::string_view key;
};

// The first two arguments of nearly every function.
inline KeyId key_id_of(const pg::Call& call) { return {call.name(0, "scope"), call.name(1, "key")}; }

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

struct KeyRow {
  KeyId id;
  KeyRecord record;
  KeyContents contents;

  static constexpr const char* table = "keys";
  static constexpr std::array key{"scope", "key"};
  static constexpr bool optimistic = true;
  static auto columns(auto& row) {
    using pg::Column, pg::MicrosecondsColumn;
    auto& [id, record, contents] = row;
    return std::tuple(
        Column{"scope", id.scope}, Column{"key", id.key}, Column{"created_at", record.created_at},
        Column{"expires_at", record.expires_at}, Column{"sweep_at", record.sweep_at},
        Column{"completed_at", record.completed_at}, Column{"lease_until", record.lease_until},
        MicrosecondsColumn{"lease_microseconds", record.lease},
        MicrosecondsColumn{"ttl_microseconds", record.ttl}, Column{"token", record.token},
        Column{"downstream_key", record.downstream_key}, Column{"attempt", record.attempt},
        Column{"fingerprint", record.fingerprint}, Column{"status", contents.response.status},
        Column{"response", contents.response.text}, Column{"response_bytes", contents.response.bytes},
        Column{"headers", contents.response.headers}, Column{"checkpoint", contents.checkpoint},
        Column{"trace_id", contents.trace_id});
  }
};

}  // namespace idem::keys
