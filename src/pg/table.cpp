#include "pg/table.h"

#include "pg/table_sql.h"
#include "pg/transaction.h"
#include "pg/versions.h"

namespace idem::pg {
namespace {

Error concurrent(std::string_view change) {
  return {sqlstate::serialization_failure, concat("could not serialize access due to concurrent ", change)};
}

// Whether a write or a lock took. It makes that visible to the rest of the transaction, as the end of a
// statement would.
bool took(TM_Result result, const Layout& layout) {
  guarded(CommandCounterIncrement);
  if (result == TM_Ok || result == TM_WouldBlock) return result == TM_Ok;
  if (result != TM_Updated && result != TM_Deleted)
    throw Error(sqlstate::internal,
                concat("unexpected result ", static_cast<int>(result), " from idempotency.", layout.table));
  if (IsolationUsesXactSnapshot() && !layout.optimistic) throw concurrent("update");
  return false;
}

}  // namespace

UntypedTable::UntypedTable(Layout& layout, Use use)
    : layout_(layout),
      lock_(use == Use::write ? RowExclusiveLock : AccessShareLock),
      table_(open_table(layout, lock_)),
      direct_(layout.shape.as_installed && settings().fast_path) {
  if (use == Use::write) make_durable();
  guarded(CommandCounterIncrement);
}

UntypedTable::~UntypedTable() noexcept(false) {
  tidy([&] {
    if (executor_ != nullptr) {
      ExecCloseIndices(target_);
      FreeExecutorState(executor_);
    }
    if (slot_ != nullptr) ExecDropSingleTupleTableSlot(slot_);
    if (primary_key_ != nullptr) index_close(primary_key_, NoLock);
    table_close(table_, NoLock);
  });
}

// The index is found on each call, because REINDEX CONCURRENTLY replaces it.
void UntypedTable::require_scannable() {
  if (primary_key_ != nullptr) return;
  const Oid index = guarded([&] { return primary_key_index(table_); });
  if (OidIsValid(index)) primary_key_ = guarded([&] { return index_open(index, lock_); });
  if (primary_key_ == nullptr || !is_on_the_key(primary_key_, layout_) ||
      table_->rd_tableam != GetHeapamTableAmRoutine())
    throw mismatched_installation();
}

TupleTableSlot* UntypedTable::slot() {
  if (slot_ == nullptr) slot_ = table_slot_create(table_, nullptr);
  return slot_;
}

void UntypedTable::each_version(Key key, Snapshot snapshot, const std::function<void()>& visit) {
  std::array<ScanKeyData, INDEX_MAX_KEYS> conditions;
  const int count = static_cast<int>(key.size());
  for (int index = 0; index < count; ++index) {
    TypeCacheEntry* type = lookup_type_cache(layout_.types[layout_.key[index]], TYPECACHE_EQ_OPR_FINFO);
    ScanKeyEntryInitializeWithInfo(&conditions[index], 0, static_cast<AttrNumber>(index + 1),
                                   BTEqualStrategyNumber, InvalidOid, primary_key_->rd_indcollation[index],
                                   &type->eq_opr_finfo, key[index]);
  }
  IndexScanDesc scan = begin_index_scan(table_, primary_key_, snapshot, count);
  index_rescan(scan, conditions.data(), count, nullptr, 0);
  while (index_getnext_slot(scan, ForwardScanDirection, slot())) visit();
  ExecClearTuple(slot_);
  index_endscan(scan);
}

RowVersion UntypedTable::copy_version() {
  HeapTuple tuple = ExecCopySlotHeapTuple(slot_);
  const std::vector<AttrNumber>& attributes = shape().attributes;
  const std::size_t width = attributes.size();
  // The user's own columns are read too, into the room after ours.
  RowVersion version = blank_version(width + RelationGetDescr(table_)->natts);
  heap_deform_tuple(tuple, RelationGetDescr(table_), version.datums + width, version.nulls + width);
  for (std::size_t index = 0; index < width; ++index) {
    version.datums[index] = version.datums[width + attributes[index] - 1];
    version.nulls[index] = version.nulls[width + attributes[index] - 1];
  }
  version.place = slot_->tts_tid;
  version.writer = HeapTupleHeaderGetRawXmin(tuple->t_data);
  return version;
}

std::vector<RowVersion> UntypedTable::find(Key key) {
  if (!direct_) return read_rows(layout_, Query::select, key);
  require_scannable();
  std::vector<RowVersion> found;
  const std::function<void()> keep = [&] { found.push_back(copy_version()); };
  guarded([&] {
    PushActiveSnapshot(GetTransactionSnapshot());
    each_version(key, GetActiveSnapshot(), keep);
    PopActiveSnapshot();
  });
  return found;
}

std::vector<RowVersion> UntypedTable::find_latest(Key key) {
  return read_rows(layout_, Query::select_latest, key);
}

std::optional<RowVersion> UntypedTable::lock(Key key, Wait wait) {
  std::vector<RowVersion> found =
      direct_ ? find(key) : read_rows(layout_, wait == Wait::yes ? Query::lock : Query::try_lock, key);
  if (!found.empty() && wait == Wait::no && shape().distributed) found = read_rows(layout_, Query::lock, key);
  if (found.empty()) return {};
  if (!direct_) return found.front();

  TM_FailureData failure{};
  const TM_Result result = guarded([&] {
    return table_tuple_lock(table_, &found.front().place, GetActiveSnapshot(), slot_,
                            GetCurrentCommandId(true), LockTupleNoKeyExclusive,
                            wait == Wait::yes ? LockWaitBlock : LockWaitSkip,
                            IsolationUsesXactSnapshot() ? 0 : TUPLE_LOCK_FLAG_FIND_LAST_VERSION, &failure);
  });
  if (!took(result, layout_)) return {};
  return failure.traversed ? guarded([&] { return copy_version(); }) : found.front();
}

// A NULL that the user has forbidden goes to the executor, for its error.
bool UntypedTable::can_store(Fields row) const {
  for (std::size_t index = 0; direct_ && index < layout_.types.size(); ++index) {
    if (row.nulls[index] &&
        TupleDescAttr(RelationGetDescr(table_), shape().attributes[index] - 1)->attnotnull)
      return false;
  }
  return direct_;
}

// Call guarded.
TupleTableSlot* UntypedTable::slot_with(Fields row) {
  ExecClearTuple(slot());
  for (std::size_t index = 0; const AttrNumber attribute : shape().attributes) {
    slot_->tts_values[attribute - 1] = row.datums[index];
    slot_->tts_isnull[attribute - 1] = row.nulls[index++];
  }
  return ExecStoreVirtualTuple(slot_);
}

// Call guarded. The indexes are found anew in each call: a remembered one is corrupted by REINDEX
// CONCURRENTLY.
ResultRelInfo* UntypedTable::open_indexes(bool speculative) {
  if (executor_ != nullptr && (speculative_ || !speculative)) return target_;
  if (executor_ != nullptr) ExecCloseIndices(target_);
  if (executor_ == nullptr) executor_ = CreateExecutorState();
  speculative_ = speculative;
  target_ = makeNode(ResultRelInfo);
  InitResultRelInfo(target_, table_, 0, nullptr, 0);
  ExecOpenIndices(target_, speculative);
  return target_;
}

// Only plain SQL that ignores the caller's lock can have taken the key. That is too rare to pay for
// speculative insertion every time, so the transaction is given up instead.
bool UntypedTable::insert(Fields row) {
  if (!can_store(row))
    return write_row(layout_, layout_.optimistic ? Query::insert_if_absent : Query::insert, row.datums,
                     row.nulls);
  const bool found_twin = guarded([&] {
    table_tuple_insert(table_, slot_with(row), GetCurrentCommandId(true), 0, nullptr);
    ResultRelInfo* target = open_indexes(false);
    return index_inserted_row(target, slot_, executor_);
  });
  if (found_twin) throw concurrent("insert");
  return took(TM_Ok, layout_);
}

// Speculative insertion, in the steps that the executor takes for ON CONFLICT.
bool UntypedTable::insert_if_absent(Fields row) {
  if (!can_store(row)) return write_row(layout_, Query::insert_if_absent, row.datums, row.nulls);
  ItemPointerData twin;
  const bool inserted = guarded([&] {
    ResultRelInfo* target = open_indexes(true);
    while (is_key_free(target, slot_with(row), executor_, &twin)) {
      const uint32 token = SpeculativeInsertionLockAcquire(GetCurrentTransactionId());
      table_tuple_insert_speculative(table_, slot_, GetCurrentCommandId(true), 0, nullptr, token);
      const bool lost_the_race = index_inserted_row(target, slot_, executor_);
      table_tuple_complete_speculative(table_, slot_, token, !lost_the_race);
      SpeculativeInsertionLockRelease(GetCurrentTransactionId());
      if (!lost_the_race) return true;
      CHECK_FOR_INTERRUPTS();
    }
    return false;
  });
  const bool is_unseen = !inserted && IsolationUsesXactSnapshot() && !guarded([&] {
    return table_tuple_fetch_row_version(table_, &twin, GetTransactionSnapshot(), slot_);
  });
  if (is_unseen) throw concurrent("update");
  return inserted && took(TM_Ok, layout_);
}

// Call guarded. An UPDATE sets only these columns, so that a user's trigger on another one stays quiet.
std::uint64_t UntypedTable::differences(const RowVersion& old, Fields row) const {
  std::uint64_t columns = 0;
  for (std::size_t index = 0; index < layout_.types.size(); ++index) {
    const auto* column = TupleDescAttr(RelationGetDescr(table_), layout_.shape.attributes[index] - 1);
    const bool same =
        old.nulls[index] || row.nulls[index]
            ? old.nulls[index] == row.nulls[index]
            : old.datums[index] == row.datums[index] ||
                  datum_image_eq(old.datums[index], row.datums[index], column->attbyval, column->attlen);
    if (!same) columns |= std::uint64_t{1} << index;
  }
  return columns;
}

// A user's trigger on another table may have updated the row that we locked. SQL finds it, and keeps that
// change.
bool UntypedTable::has_moved(RowVersion& old) {
  return !layout_.optimistic && (!ItemPointerIsValid(&old.place) || !guarded([&] {
    return table_tuple_fetch_row_version(table_, &old.place, SnapshotSelf, slot());
  }));
}

bool UntypedTable::update(RowVersion& old, Fields row) {
  if (!layout_.optimistic || !can_store(row)) old.changed |= guarded([&] { return differences(old, row); });
  if (!can_store(row) || has_moved(old)) return write_row(layout_, Query::update, row.datums, row.nulls, old);

  const TM_Result result = guarded([&] {
    CheckCmdReplicaIdentity(table_, CMD_UPDATE);
    const RowUpdate update = update_row(table_, old.place, slot_with(row));
    if (update.needs_indexing()) {
      ResultRelInfo* target = open_indexes(false);
      index_updated_row(target, slot_, executor_, update);
    }
    return update.result;
  });
  if (result == TM_Ok) old.place = slot_->tts_tid;
  return took(result, layout_);
}

bool UntypedTable::remove(const RowVersion& old) {
  if (!direct_) return write_row(layout_, Query::remove, old.datums, old.nulls, old);
  const TM_Result result = guarded([&] {
    CheckCmdReplicaIdentity(table_, CMD_DELETE);
    ItemPointerData place = old.place;
    TM_FailureData failure;
    return table_tuple_delete(table_, &place, GetCurrentCommandId(true), GetActiveSnapshot(), InvalidSnapshot,
                              true, &failure, false);
  });
  return took(result, layout_);
}

}  // namespace idem::pg
