// idempotency.keys, open for one call, and what SQL can't tell about it: who is changing a key right now.
#pragma once

#include "keys/key_row.h"
#include "keys/table_shape.h"
#include "pg/distribution.h"

namespace idem::keys {

struct KeyVersion {
  KeyRow row;
  ItemPointerData place{};
  TransactionId writer = InvalidTransactionId;

  // On Citus the writer may be another node's transaction, whose number means nothing here.
  [[nodiscard]] bool is_own() const {
    return !pg::is_distributed() && TransactionIdIsCurrentTransactionId(writer);
  }
};

// An old snapshot can show a version that has since been replaced, beside the transaction's own.
inline void keep_newer(std::optional<KeyVersion>& kept, const KeyVersion& other) {
  if (!kept || !kept->is_own()) kept = other;
}

struct Sighting {
  std::optional<KeyVersion> version;  // the latest committed one, or the caller's own
  Rival rival = Rival::none;
  TransactionId rival_transaction = InvalidTransactionId;
};

class KeyTable : pg::Scoped {
 public:
  // The lock lasts until the transaction ends, as a statement's would.
  explicit KeyTable(LOCKMODE lock);
  ~KeyTable() noexcept(false);

  [[nodiscard]] Relation relation() const { return table_; }
  [[nodiscard]] TableShape shape() const { return shape_; }
  [[nodiscard]] TupleTableSlot* slot() const { return slot_; }

  // As a SELECT in this transaction would see it.
  std::optional<KeyVersion> read(const KeyId& id);

  // Never waits, and takes no predicate lock. Nothing if a rival committed meanwhile: look again.
  std::optional<Sighting> probe(const KeyId& id);

  // True if this transaction has written or deleted the key.
  bool has_own_change(const KeyId& id);

  // False for a version that was committed after a REPEATABLE READ or SERIALIZABLE transaction's snapshot.
  bool in_transaction_snapshot(const KeyVersion& version);

 private:
  template <class Visit>
  void each_version(const KeyId& id, Snapshot snapshot, Visit visit);
  KeyVersion copy_version();

  Relation table_ = nullptr;
  TableShape shape_;
  Relation primary_key_ = nullptr;
  TupleTableSlot* slot_ = nullptr;
};

}  // namespace idem::keys
