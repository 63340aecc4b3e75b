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

}  // namespace idem::pg
