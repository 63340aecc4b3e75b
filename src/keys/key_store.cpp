#include "keys/key_store.h"

namespace idem::keys {
namespace {

constexpr std::uint16_t key_lock_class = 0x1de0;

std::uint64_t hash(std::string_view text, std::uint64_t seed) {
  return hash_bytes_extended(reinterpret_cast<const unsigned char*>(text.data()),
                             static_cast<int>(text.size()), seed);
}

}  // namespace

// A "userlock", which no pg_advisory_lock call can collide with.
KeyLock::KeyLock(const KeyId& id) {
  const std::uint64_t bits = hash(id.key, hash(id.scope, 0));
  SET_LOCKTAG_ADVISORY(tag_, MyDatabaseId, static_cast<uint32>(bits >> 32U), static_cast<uint32>(bits),
                       key_lock_class);
  tag_.locktag_type = LOCKTAG_USERLOCK;
  pg::guarded([&] { LockAcquire(&tag_, ExclusiveLock, false, false); });
}

KeyLock::~KeyLock() noexcept(false) {
  pg::tidy([&] { LockRelease(&tag_, ExclusiveLock, false); });
}

// A new key is inserted with no SELECT before it. Under SERIALIZABLE, that SELECT would lock the index page,
// and fail the claims of neighbouring keys.
std::optional<Sighting> KeyStore::look(const KeyId& id) {
  std::optional<Sighting> seen = table_.probe(id);
  if (seen && seen->version) seen->version = path().read_latest(id, *seen->version);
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
  pg::make_durable();
  if (decision.action == KeyAction::remove) return path().remove(key.version.value());
  const KeyRow row = make_row(id, decision.record, key.contents);
  return key.version ? path().update(*key.version, row) : path().insert(row);
}

void KeyStore::require_in_snapshot(const StoredKey& key) {
  if (table_.in_transaction_snapshot(key.version.value())) return;
  throw Error(sqlstate::serialization_failure, "could not serialize access due to concurrent update",
              "The key changed after this transaction began. Run the transaction again.");
}

}  // namespace idem::keys
