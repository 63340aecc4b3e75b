#include "keys/key_table.h"

namespace idem::keys {
namespace {

// Only the sweeper postpones a sweep.
bool is_postponed_sweep(const KeyRecord& before, const KeyRecord& after) {
  return before.created_at == after.created_at && before.expires_at == after.expires_at &&
         before.sweep_at < after.sweep_at;
}

// An old snapshot can show a version that has since been replaced, beside the transaction's own.
std::optional<pg::RowVersion> newest_of(const std::vector<pg::RowVersion>& versions) {
  if (versions.empty()) return {};
  const auto own = std::ranges::find_if(versions.begin(), versions.end() - 1, is_own);
  return *own;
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

// A dirty scan alone can miss a row that is being updated. So this scans every version, and judges each
// twice: by an MVCC snapshot for what is committed, and by a dirty one for who is changing it.
// It takes no predicate lock.
std::optional<Sighting> KeyTable::probe(Key key) {
  require_scannable();
  Sighting seen;
  std::optional<pg::RowVersion> uncommitted;
  bool settled = true;
  const auto judge = [&] {
    SnapshotData dirty;
    InitDirtySnapshot(dirty);
    const bool committed = table_tuple_satisfies_snapshot(relation(), slot(), GetActiveSnapshot());
    const bool live = table_tuple_satisfies_snapshot(relation(), slot(), &dirty);
    if (committed) seen.version = copy_version();
    if (live && TransactionIdIsValid(dirty.xmin)) {
      uncommitted = copy_version();
      seen.rival_transaction = dirty.xmin;
      return;
    }
    if (live && TransactionIdIsValid(dirty.xmax)) seen.rival_transaction = dirty.xmax;
    settled = settled && live == committed;
  };
  const std::function<void()> visit = std::cref(judge);
  pg::guarded([&] {
    PushActiveSnapshot(GetLatestSnapshot());
    each_version(key, SnapshotAny, visit);
    PopActiveSnapshot();
  });
  if (!settled) return {};
  if (uncommitted) {
    const bool postponed =
        seen.version && is_postponed_sweep(row_of(*seen.version).record, row_of(*uncommitted).record);
    seen.rival = postponed ? Rival::sweeper : Rival::owner;
  } else if (TransactionIdIsValid(seen.rival_transaction)) {
    seen.rival = Rival::remover;
  }
  return seen;
}

// A SELECT is a last resort. Under SERIALIZABLE it locks an index page, and fails the claims of neighbouring
// keys.
std::optional<Sighting> KeyTable::look(const KeyId& id) {
  const auto key = pg::key_of(id.scope, id.key);
  if (shape().distributed) return Sighting{.version = newest_of(find_latest(key))};
  std::optional<Sighting> seen = probe(key);
  if (seen && seen->version && shape().row_security) seen->version = newest_of(find_latest(key));
  return seen;
}

// A write goes to the latest version, so an old snapshot can go on showing an earlier one in its place.
std::optional<pg::RowVersion> KeyTable::read(const KeyId& id) {
  const auto key = pg::key_of(id.scope, id.key);
  if (IsolationUsesXactSnapshot() && has_own_change(key)) {
    if (const std::optional<Sighting> seen = look(id)) return seen->version;
  }
  return newest_of(find(key));
}

// True if this transaction has written or deleted the key.
bool KeyTable::has_own_change(Key key) {
  if (!TransactionIdIsValid(GetTopTransactionIdIfAny())) return false;
  require_scannable();
  bool own = false;
  const std::function<void()> visit = [&] { own = own || is_own_change(slot()); };
  pg::guarded([&] { each_version(key, SnapshotAny, visit); });
  return own;
}

bool KeyTable::in_transaction_snapshot(const pg::RowVersion& version) {
  if (!IsolationUsesXactSnapshot() || shape().distributed || is_own(version)) return true;
  return pg::guarded([&] {
    ItemPointerData place = version.place;
    const bool visible = table_tuple_fetch_row_version(relation(), &place, GetTransactionSnapshot(), slot());
    ExecClearTuple(slot());
    return visible;
  });
}

}  // namespace idem::keys
