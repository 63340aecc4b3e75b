// The access methods check nothing for themselves. Read-only transactions, recovery and parallel mode are
// refused by each entry point, and anything else that the executor would do by the table's shape.
#include "keys/key_path.h"
#include "pg/versions.h"

namespace idem::keys {
namespace {

// Call guarded. Makes the write visible to the rest of the transaction, as the end of a statement would.
bool finish(TM_Result result) {
  if (result != TM_Ok && result != TM_Updated && result != TM_Deleted) {
    elog(ERROR, "unexpected result %d from writing a key", result);
  }
  CommandCounterIncrement();
  return result == TM_Ok;
}

}  // namespace

FastPath::~FastPath() noexcept(false) {
  if (executor_ == nullptr) return;
  pg::tidy([&] {
    ExecCloseIndices(target_);
    FreeExecutorState(executor_);
  });
}

// Call guarded.
TupleTableSlot* FastPath::slot_with(const KeyRow& row) {
  TupleTableSlot* slot = ExecClearTuple(table_.slot());
  std::ranges::copy(row.datums, slot->tts_values);
  std::ranges::copy(row.nulls, slot->tts_isnull);
  return ExecStoreVirtualTuple(slot);
}

// Call guarded. The indexes are found anew in each call: a remembered one is corrupted by REINDEX
// CONCURRENTLY.
ResultRelInfo* FastPath::open_indexes() {
  if (executor_ != nullptr) return target_;
  executor_ = CreateExecutorState();
  target_ = makeNode(ResultRelInfo);
  InitResultRelInfo(target_, table_.relation(), 0, nullptr, 0);
  ExecOpenIndices(target_, false);
  return target_;
}

bool FastPath::insert(const KeyRow& row) {
  const bool conflict = pg::guarded([&] {
    TupleTableSlot* slot = slot_with(row);
    table_tuple_insert(table_.relation(), slot, GetCurrentCommandId(true), 0, nullptr);
    ResultRelInfo* target = open_indexes();
    const bool found_twin = pg::index_inserted_row(target, slot, executor_);
    finish(TM_Ok);
    return found_twin;
  });
  // Only plain SQL that ignores the key's lock can get in since the probe. That is too rare to pay for
  // speculative insertion on every claim, so the transaction is given up instead.
  if (conflict)
    throw Error(sqlstate::serialization_failure, "could not serialize access due to concurrent insert");
  return true;
}

bool FastPath::update(const KeyVersion& old, const KeyRow& row) {
  return pg::guarded([&] {
    CheckCmdReplicaIdentity(table_.relation(), CMD_UPDATE);
    TupleTableSlot* slot = slot_with(row);
    const pg::RowUpdate update = pg::update_row(table_.relation(), old.place, slot);
    if (update.needs_indexing()) {
      ResultRelInfo* target = open_indexes();
      pg::index_updated_row(target, slot, executor_, update);
    }
    return finish(update.result);
  });
}

bool FastPath::remove(const KeyVersion& old) {
  return pg::guarded([&] {
    CheckCmdReplicaIdentity(table_.relation(), CMD_DELETE);
    ItemPointerData place = old.place;
    TM_FailureData failure;
    return finish(table_tuple_delete(table_.relation(), &place, GetCurrentCommandId(true),
                                     GetActiveSnapshot(), InvalidSnapshot, true, &failure, false));
  });
}

}  // namespace idem::keys
