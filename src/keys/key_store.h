// Applies a rule to a key: lock, look, decide, write.
//
// The primary key decides who owns a key. But an INSERT that meets an uncommitted twin waits for it, and a
// duplicate must be able to answer at once. So every call holds a lock on the key's hash while it looks for
// a rival and writes. It never keeps that lock past the call, or while it waits for a rival's write.
// An answer that writes nothing doesn't queue for the lock, or replays of one key would take turns.
#pragma once

#include "keys/key_table.h"
#include "pg/session.h"
#include "pg/transaction.h"

namespace idem::keys {

class KeyLock : pg::Scoped {
 public:
  KeyLock(const KeyId& id, const pg::TableShape& shape, bool wait);
  ~KeyLock() noexcept(false);

  [[nodiscard]] bool allows_writing() const { return held_ || !needed_; }

 private:
  LOCKTAG tag_{};
  bool needed_;
  bool held_ = false;
};

struct StoredKey {
  KeyView view;
  KeyContents contents;
  std::optional<pg::RowVersion> version;
};

class KeyStore {
 public:
  explicit KeyStore(pg::Use use) : table_(use) {}

  StoredKey read(const KeyId& id) { return stored_key(table_.read(id), Rival::none); }

  // Calls `rule(StoredKey&)` until its decision has taken effect, and returns that decision. The rule may
  // change the key's contents, which are written with the decision's record.
  template <class Rule>
  auto apply(const KeyId& id, Rule rule) {
    bool wait_for_lock = false;
    for (int round = 0; round < most_rounds; ++round) {
      pg::check_cancel();
      TransactionId rival = InvalidTransactionId;
      {
        const KeyLock lock(id, table_.shape(), wait_for_lock);
        const std::optional<Sighting> seen = table_.look(id);
        if (!seen) continue;
        StoredKey key = stored_key(seen->version, seen->rival);
        auto decision = rule(key);
        if (decision.action == KeyAction::await_rival) {
          rival = seen->rival_transaction;
        } else if (decision.action != KeyAction::keep && !lock.allows_writing()) {
          wait_for_lock = true;
        } else if (write(id, key, decision)) {
          return decision;
        }
      }
      if (TransactionIdIsValid(rival)) pg::await_transaction(rival);
    }
    throw Error(sqlstate::serialization_failure,
                concat("the key changed ", most_rounds, " times during one call"),
                "Try again. If it persists, look for a trigger or unique index added to idempotency.keys.");
  }

  // For an answer that says another transaction's work is there to be read: raises 40001 if this
  // transaction's snapshot is too old to see it, as INSERT ... ON CONFLICT does.
  void require_in_snapshot(const StoredKey& key);

 private:
  static constexpr int most_rounds = 10000;

  static StoredKey stored_key(const std::optional<pg::RowVersion>& version, Rival rival);
  bool write(const KeyId& id, StoredKey& key, const KeyDecision& decision);

  KeyTable table_;
};

}  // namespace idem::keys
