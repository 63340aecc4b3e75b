#include "keys/key_store.h"

namespace idem::keys {
namespace {

constexpr std::uint16_t key_lock_class = 0x1de0;

}  // namespace

// A "userlock", which no pg_advisory_lock call can collide with. On a distributed table rivals can't be seen,
// so a write may wait for one, and must not do that with a lock that the rival will need.
KeyLock::KeyLock(const KeyId& id, TableShape shape, bool wait) : needed_(!shape.distributed) {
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

KeyStore::KeyStore(Use use)
    : table_(use == Use::write ? RowExclusiveLock : AccessShareLock),
      fast_(table_.shape().as_installed && pg::settings().fast_path) {
  if (use == Use::write) pg::make_durable();
}

// A write goes to the latest version, so an old snapshot can go on showing an earlier one in its place.
StoredKey KeyStore::read(const KeyId& id) {
  if (IsolationUsesXactSnapshot() && table_.has_own_change(id)) {
    if (const std::optional<Sighting> seen = look(id)) return stored_key(seen->version, Rival::none);
  }
  return stored_key(on_path([&](auto& path) { return path.read(id); }), Rival::none);
}

// A SELECT is a last resort. Under SERIALIZABLE it locks an index page, and fails the claims of neighbouring
// keys.
std::optional<Sighting> KeyStore::look(const KeyId& id) {
  if (table_.shape().distributed) return Sighting{.version = GeneralPath::read_latest(id)};
  std::optional<Sighting> seen = table_.probe(id);
  if (seen && seen->version && table_.shape().row_security) seen->version = GeneralPath::read_latest(id);
  return seen;
}

StoredKey KeyStore::stored_key(const std::optional<KeyVersion>& version, Rival rival) {
  StoredKey key{.view = {.record = {}, .rival = rival, .now = pg::now()}, .contents = {}, .version = version};
  if (version) key.view.record = record_of(version->row);
  // Nothing of an expired key may reach its successor.
  if (state_of(key.view) != KeyState::absent) key.contents = contents_of(version.value().row);
  return key;
}

bool KeyStore::write(const KeyId& id, const StoredKey& key, const KeyDecision& decision) {
  if (decision.action == KeyAction::keep) return true;
  return on_path([&](auto& path) {
    if (decision.action == KeyAction::remove) return path.remove(key.version.value());
    const KeyRow row = make_row(id, decision.record, key.contents);
    return key.version ? path.update(*key.version, row) : path.insert(row);
  });
}

void KeyStore::require_in_snapshot(const StoredKey& key) {
  if (table_.in_transaction_snapshot(key.version.value())) return;
  throw Error(sqlstate::serialization_failure, "could not serialize access due to concurrent update",
              "The key changed after this transaction began. Run the transaction again.");
}

}  // namespace idem::keys
