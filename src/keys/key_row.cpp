#include "keys/key_row.h"

namespace idem::keys {
namespace {

// Each pairing of a field with its column is written once, for both directions.
template <class Record>
void each_record_field(Record& record, auto visit) {
  visit(column::created_at, record.created_at);
  visit(column::expires_at, record.expires_at);
  visit(column::sweep_at, record.sweep_at);
  visit(column::completed_at, record.completed_at);
  visit(column::lease_until, record.lease_until);
  visit(column::lease, record.lease);
  visit(column::ttl, record.ttl);
  visit(column::token, record.token);
  visit(column::downstream_key, record.downstream_key);
  visit(column::attempt, record.attempt);
  visit(column::fingerprint, record.fingerprint);
}

template <class Contents>
void each_contents_field(Contents& contents, auto visit) {
  visit(column::status, contents.response.status);
  visit(column::response, contents.response.text);
  visit(column::response_bytes, contents.response.bytes);
  visit(column::headers, contents.response.headers);
  visit(column::checkpoint, contents.checkpoint);
  visit(column::trace_id, contents.trace_id);
}

// Durations are stored as microseconds, at half the size of an interval.
struct Reader {
  const KeyRow& row;

  template <class T>
  void operator()(column::Index index, T& field) const {
    field = row.get<T>(index);
  }
  void operator()(column::Index index, std::optional<Duration>& field) const {
    if (const auto count = row.get<std::optional<std::int64_t>>(index)) field = Duration{*count};
  }
};

struct Writer {
  KeyRow& row;

  void operator()(column::Index index, const auto& field) const { row.set(index, field); }
  void operator()(column::Index index, const std::optional<Duration>& field) const {
    row.set(index, field ? std::optional<std::int64_t>(field->count()) : std::nullopt);
  }
};

}  // namespace

KeyRow make_row(const KeyId& id, const KeyRecord& record, const KeyContents& contents) {
  KeyRow row;
  const Writer write{row};
  write(column::scope, id.scope);
  write(column::key, id.key);
  each_record_field(record, write);
  each_contents_field(contents, write);
  return row;
}

KeyRecord record_of(const KeyRow& row) {
  KeyRecord record;
  each_record_field(record, Reader{row});
  return record;
}

KeyContents contents_of(const KeyRow& row) {
  KeyContents contents;
  each_contents_field(contents, Reader{row});
  return contents;
}

}  // namespace idem::keys
