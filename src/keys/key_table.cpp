#include "keys/key_table.h"

#include "pg/versions.h"

namespace idem::keys {
namespace {

// Only the sweeper postpones a sweep.
bool is_postponed_sweep(const KeyRow& before, const KeyRow& after) {
  return before.get<Time>(column::created_at) == after.get<Time>(column::created_at) &&
         before.get<Time>(column::expires_at) == after.get<Time>(column::expires_at) &&
         before.get<Time>(column::sweep_at) < after.get<Time>(column::sweep_at);
}

// Call guarded. True if this transaction made, replaced or deleted the version that a scan has just found.
bool is_own_change(TupleTableSlot* slot) {
  const auto* found = reinterpret_cast<BufferHeapTupleTableSlot*>(slot);
  HeapTupleHeader header = found->base.tuple->t_data;
  LockBuffer(found->buffer, BUFFER_LOCK_SHARE);
  const bool own = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header)) ||
                   (!HeapTupleHeaderIsOnlyLocked(header) &&
                    TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(header)));
  LockBuffer(found->buffer, BUFFER_LOCK_UNLOCK);
  return own;
}

}  // namespace

KeyTable::KeyTable(LOCKMODE lock) {
  const OpenTable opened = open_key_table(lock);
  table_ = opened.relation;
  shape_ = opened.shape;
  pg::guarded([&] {
    // Found on each call, because REINDEX CONCURRENTLY replaces it.
    const Oid index = pg::primary_key_index(table_);
    if (OidIsValid(index)) primary_key_ = index_open(index, lock);
    slot_ = table_slot_create(table_, nullptr);
    CommandCounterIncrement();
  });
  if (primary_key_ == nullptr || !is_on_scope_and_key(primary_key_)) throw pg::mismatched_installation();
}

KeyTable::~KeyTable() noexcept(false) {
  pg::tidy([&] {
    ExecDropSingleTupleTableSlot(slot_);
    index_close(primary_key_, NoLock);
    table_close(table_, NoLock);
  });
}

// Call guarded. Puts each version of the key that the snapshot sees into slot_.
template <class Visit>
void KeyTable::each_version(const KeyId& id, Snapshot snapshot, Visit visit) {
  static FmgrInfo equals{};
  if (equals.fn_addr == nullptr) fmgr_info_cxt(F_TEXTEQ, &equals, TopMemoryContext);
  std::array<ScanKeyData, 2> conditions;
  AttrNumber number = 0;
  for (const std::string_view text : {id.scope, id.key}) {
    ScanKeyEntryInitializeWithInfo(&conditions[number], 0, static_cast<AttrNumber>(number + 1),
                                   BTEqualStrategyNumber, InvalidOid, primary_key_->rd_indcollation[number],
                                   &equals, pg::copy_bytes(text));
    ++number;
  }
  IndexScanDesc scan = pg::begin_index_scan(table_, primary_key_, snapshot, conditions.size());
  index_rescan(scan, conditions.data(), conditions.size(), nullptr, 0);
  while (index_getnext_slot(scan, ForwardScanDirection, slot_)) visit();
  ExecClearTuple(slot_);
  index_endscan(scan);
}

// Call guarded.
KeyVersion KeyTable::copy_version() {
  HeapTuple tuple = ExecCopySlotHeapTuple(slot_);
  KeyVersion version{.row = {}, .place = slot_->tts_tid, .writer = HeapTupleHeaderGetRawXmin(tuple->t_data)};
  // The user's own columns come last, and are left out.
  const int width = RelationGetDescr(table_)->natts;
  auto* datums = static_cast<Datum*>(palloc(width * (sizeof(Datum) + sizeof(bool))));
  auto* nulls = reinterpret_cast<bool*>(datums + width);
  heap_deform_tuple(tuple, RelationGetDescr(table_), datums, nulls);
  std::copy_n(datums, column::count, version.row.datums.begin());
  std::copy_n(nulls, column::count, version.row.nulls.begin());
  return version;
}

// A dirty scan alone can miss a row that is being updated. So this scans every version, and judges each
// twice: by an MVCC snapshot for what is committed, and by a dirty one for who is changing it.
std::optional<Sighting> KeyTable::probe(const KeyId& id) {
  Sighting seen;
  std::optional<KeyVersion> uncommitted;
  bool settled = true;
  pg::guarded([&] {
    PushActiveSnapshot(GetLatestSnapshot());
    each_version(id, SnapshotAny, [&] {
      SnapshotData dirty;
      InitDirtySnapshot(dirty);
      const bool committed = table_tuple_satisfies_snapshot(table_, slot_, GetActiveSnapshot());
      const bool live = table_tuple_satisfies_snapshot(table_, slot_, &dirty);
      if (committed) seen.version = copy_version();
      if (live && TransactionIdIsValid(dirty.xmin)) {
        uncommitted = copy_version();
        seen.rival_transaction = dirty.xmin;
        return;
      }
      if (live && TransactionIdIsValid(dirty.xmax)) seen.rival_transaction = dirty.xmax;
      settled = settled && live == committed;
    });
    PopActiveSnapshot();
  });
  if (!settled) return {};
  if (uncommitted) {
    const bool postponed = seen.version && is_postponed_sweep(seen.version->row, uncommitted->row);
    seen.rival = postponed ? Rival::sweeper : Rival::owner;
  } else if (TransactionIdIsValid(seen.rival_transaction)) {
    seen.rival = Rival::remover;
  }
  return seen;
}

std::optional<KeyVersion> KeyTable::read(const KeyId& id) {
  std::optional<KeyVersion> found;
  pg::guarded([&] {
    PushActiveSnapshot(GetTransactionSnapshot());
    each_version(id, GetActiveSnapshot(), [&] { keep_newer(found, copy_version()); });
    PopActiveSnapshot();
  });
  return found;
}

bool KeyTable::has_own_change(const KeyId& id) {
  bool own = false;
  pg::guarded([&] {
    if (!TransactionIdIsValid(GetTopTransactionIdIfAny())) return;
    each_version(id, SnapshotAny, [&] { own = own || is_own_change(slot_); });
  });
  return own;
}

bool KeyTable::in_transaction_snapshot(const KeyVersion& version) {
  if (!IsolationUsesXactSnapshot() || shape_.distributed || version.is_own()) return true;
  return pg::guarded([&] {
    ItemPointerData place = version.place;
    const bool visible = table_tuple_fetch_row_version(table_, &place, GetTransactionSnapshot(), slot_);
    ExecClearTuple(slot_);
    return visible;
  });
}

}  // namespace idem::keys
