// idempotency.keys, open for one call, and what SQL can't tell about it: who is changing a key right now.
#pragma once

#include "keys/key_row.h"
#include "pg/distribution.h"
#include "pg/table.h"

namespace idem::keys {

// On Citus the writer may be another node's transaction, whose number means nothing here.
inline bool is_own(const pg::RowVersion& version) {
  return !pg::is_distributed() && TransactionIdIsCurrentTransactionId(version.writer);
}

struct Sighting {
  std::optional<pg::RowVersion> version;  // the latest committed one, or the caller's own
  Rival rival = Rival::none;
  TransactionId rival_transaction = InvalidTransactionId;
};

class KeyTable : public pg::Table<KeyRow> {
 public:
  using Table::Table;

  // As a SELECT in this transaction would see it.
  std::optional<pg::RowVersion> read(const KeyId& id);

  // Never waits. Nothing if a rival committed meanwhile: look again.
  std::optional<Sighting> look(const KeyId& id);

  // False for a version that was committed after a REPEATABLE READ or SERIALIZABLE transaction's snapshot.
  bool in_transaction_snapshot(const pg::RowVersion& version);

 private:
  std::optional<Sighting> probe(Key key);
  bool has_own_change(Key key);
};

}  // namespace idem::keys
