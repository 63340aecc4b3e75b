#include "keys/key_store.h"

namespace idem::keys {
namespace {

constexpr std::uint16_t key_lock_class = 0x1de0;

}  // namespace

// A "userlock", which no pg_advisory_lock call can collide with. On a distributed table rivals can't be seen,
// so a write may wait for one, and must not do that with a lock that the rival will need.
KeyLock::KeyLock(const KeyId& id, const pg::TableShape& shape, bool wait) : needed_(!shape.distributed) {
  if (!needed_) return;
  const std::uint64_t bits = pg::hash_of(id.key, pg::hash_of(id.scope, 0));
  SET_LOCKTAG_ADVISORY(tag_, MyDatabaseId, static_cast<uint32>(bits >> 32U), static_cast<uint32>(bits),
                       key_lock_class);
  tag_.locktag_type = LOCKTAG_USERLOCK;
  held_ =
      pg::guarded([&] { return LockAcquire(&tag_, ExclusiveLock, false, !wait); }) != LOCKACQUIRE_NOT_AVAIL;
}

KeyLock::~KeyLock() noexcept(false) {
  if (held_) pg::tidy([&] { LockRelease(&tag_, ExclusiveLock, false); });
}

StoredKey KeyStore::stored_key(const std::optional<pg::RowVersion>& version, Rival rival) {
  StoredKey key{.view = {.record = {}, .rival = rival, .now = pg::now()}, .contents = {}, .version = version};
  if (!version) return key;
  const KeyRow row = KeyTable::row_of(*version);
  key.view.record = row.record;
  // Nothing of an expired key may reach its successor.
  if (state_of(key.view) != KeyState::absent) key.contents = row.contents;
  return key;
}

// False if the row has changed, though the key's lock is held and no rival was seen.
bool KeyStore::write(const KeyId& id, StoredKey& key, const KeyDecision& decision) {
  if (decision.action == KeyAction::keep) return true;
  if (decision.action == KeyAction::remove) return table_.remove(key.version.value());
  const KeyRow row{id, decision.record, key.contents};
  return key.version ? table_.update(*key.version, row) : table_.insert(row);
}

void KeyStore::require_in_snapshot(const StoredKey& key) {
  if (table_.in_transaction_snapshot(key.version.value())) return;
  throw Error(sqlstate::serialization_failure, "could not serialize access due to concurrent update",
              "The key changed after this transaction began. Run the transaction again.");
}

}  // namespace idem::keys
