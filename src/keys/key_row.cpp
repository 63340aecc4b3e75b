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

auto reader_of(const KeyRow& row) {
  return [&row]<class T>(column::Index index, T& field) { field = row.get<T>(index); };
}

}  // namespace

KeyRow make_row(const KeyId& id, const KeyRecord& record, const KeyContents& contents) {
  KeyRow row;
  const auto write = [&row](column::Index index, const auto& field) { row.set(index, field); };
  write(column::scope, id.scope);
  write(column::key, id.key);
  each_record_field(record, write);
  each_contents_field(contents, write);
  return row;
}

KeyRecord record_of(const KeyRow& row) {
  KeyRecord record;
  each_record_field(record, reader_of(row));
  return record;
}

KeyContents contents_of(const KeyRow& row) {
  KeyContents contents;
  each_contents_field(contents, reader_of(row));
  return contents;
}

}  // namespace idem::keys
