// Every difference between the supported PostgreSQL versions. These may ereport: call them guarded.
#pragma once

#include "pg/server.h"

#if PG_VERSION_NUM < 140000
#error "idempotency needs PostgreSQL 14 or later"
#endif

namespace idem::pg {

inline void reserve_setting_prefix(const char* prefix) {
#if PG_VERSION_NUM >= 150000
  MarkGUCPrefixReserved(prefix);
#else
  EmitWarningsOnPlaceholders(prefix);
#endif
}

inline XLogRecPtr flushed_wal_end() {
#if PG_VERSION_NUM >= 150000
  return GetFlushRecPtr(nullptr);
#else
  return GetFlushRecPtr();
#endif
}

inline IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int key_count) {
#if PG_VERSION_NUM >= 180000
  return index_beginscan(table, index, snapshot, nullptr, key_count, 0);
#else
  return index_beginscan(table, index, snapshot, key_count, 0);
#endif
}

inline Oid primary_key_index(Relation table) {
#if PG_VERSION_NUM >= 180000
  return RelationGetPrimaryKeyIndex(table, false);
#else
  return RelationGetPrimaryKeyIndex(table);
#endif
}

// True if a unique index already holds the row's key. It neither waits nor raises for that.
inline bool index_inserted_row(ResultRelInfo* target, TupleTableSlot* slot, EState* executor) {
  bool conflict = false;
#if PG_VERSION_NUM >= 160000
  ExecInsertIndexTuples(target, slot, executor, false, true, &conflict, NIL, false);
#else
  ExecInsertIndexTuples(target, slot, executor, false, true, &conflict, NIL);
#endif
  return conflict;
}

// Waits for an uncommitted twin. If there is a committed one, `twin` is its place.
inline bool is_key_free(ResultRelInfo* target, TupleTableSlot* slot, EState* executor, ItemPointer twin) {
#if PG_VERSION_NUM >= 180000
  ItemPointerData itself;
  ItemPointerSetInvalid(&itself);
  return ExecCheckIndexConstraints(target, slot, executor, twin, &itself, NIL);
#else
  return ExecCheckIndexConstraints(target, slot, executor, twin, NIL);
#endif
}

struct RowUpdate {
  TM_Result result;
#if PG_VERSION_NUM >= 160000
  TU_UpdateIndexes indexes;
#else
  bool indexes;
#endif
  [[nodiscard]] bool needs_indexing() const { return result == TM_Ok && indexes != decltype(indexes){}; }
};

inline RowUpdate update_row(Relation table, ItemPointerData place, TupleTableSlot* slot) {
  RowUpdate update{};
  TM_FailureData failure;
  LockTupleMode mode{};
  update.result = table_tuple_update(table, &place, slot, GetCurrentCommandId(true), GetActiveSnapshot(),
                                     InvalidSnapshot, true, &failure, &mode, &update.indexes);
  return update;
}

inline void index_updated_row(ResultRelInfo* target, TupleTableSlot* slot, EState* executor,
                              [[maybe_unused]] RowUpdate update) {
#if PG_VERSION_NUM >= 160000
  ExecInsertIndexTuples(target, slot, executor, true, false, nullptr, NIL, update.indexes == TU_Summarizing);
#else
  ExecInsertIndexTuples(target, slot, executor, true, false, nullptr, NIL);
#endif
}

// What timestamptz's input makes of a date, without raising on a bad one.
inline std::optional<TimestampTz> parse_timestamp(const char* text) {
  std::array<char, MAXDATELEN + MAXDATEFIELDS> buffer{};
  std::array<char*, MAXDATEFIELDS> fields{};
  std::array<int, MAXDATEFIELDS> types{};
  int count = 0;
  if (ParseDateTime(text, buffer.data(), buffer.size(), fields.data(), types.data(), MAXDATEFIELDS, &count) !=
      0)
    return {};
  int kind = 0;
  pg_tm parts{};
  fsec_t fraction = 0;
  int zone = 0;
#if PG_VERSION_NUM >= 160000
  DateTimeErrorExtra extra;
  const int error =
      DecodeDateTime(fields.data(), types.data(), count, &kind, &parts, &fraction, &zone, &extra);
#else
  // Here an unknown zone name with a slash in it raises.
  for (int index = 1; index < count; ++index) {
    const char* field = fields.at(index);
    if (types.at(index) == DTK_DATE && std::isalpha(static_cast<unsigned char>(field[0])) != 0 &&
        pg_tzset(field) == nullptr)
      return {};
  }
  const int error = DecodeDateTime(fields.data(), types.data(), count, &kind, &parts, &fraction, &zone);
#endif
  TimestampTz result = 0;
  if (error != 0 || kind != DTK_DATE || tm2timestamp(&parts, fraction, &zone, &result) != 0) return {};
  return result;
}

}  // namespace idem::pg
