// idem_once and idem_once_many: keys that are complete as soon as their transaction commits.
#include <numeric>

#include "keys/key_store.h"
#include "maintenance/launcher.h"
#include "maintenance/shared_state.h"

namespace idem::keys {
namespace {

bool take_once(KeyStore& store, const KeyId& id, Duration ttl) {
  const KeyDecision decision = store.apply(id, [&](StoredKey& key) {
    const KeyDecision proposed = decide_once(key.view, ttl);
    if (proposed.action == KeyAction::keep) store.require_in_snapshot(key);
    return proposed;
  });
  const bool first = decision.action == KeyAction::create;
  maintenance::count(first ? maintenance::Counter::once_first : maintenance::Counter::once_repeat);
  return first;
}

Duration ttl_of(const pg::Call& call) {
  return call.positive_duration(2, "ttl", pg::settings().once_ttl.get());
}

Datum once(pg::Call& call) {
  maintenance::begin_write("idem_once()");
  const KeyId id = key_id_of(call);
  const Duration ttl = ttl_of(call);
  KeyStore store(pg::Use::write);
  return call.value(take_once(store, id, ttl));
}

std::vector<std::string_view> keys_of(const pg::Call& call) {
  std::vector<std::string_view> keys;
  for (const auto& key : pg::text_elements(call.required<pg::TextArray>(1, "keys"))) {
    pg::check_cancel();
    if (!key) throw pg::null_argument("a key in keys");
    pg::require_name(*key, "a key in keys");
    keys.push_back(*key);
  }
  return keys;
}

Datum once_many(pg::Call& call) {
  maintenance::begin_write("idem_once_many()");
  const std::string_view scope = call.name(0, "scope");
  const Duration ttl = ttl_of(call);
  const std::vector<std::string_view> keys = keys_of(call);

  // Every caller takes its keys in one order, so overlapping batches can't deadlock.
  std::vector<std::size_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](std::size_t left, std::size_t right) {
    pg::check_cancel();
    return keys[left] < keys[right];
  });
  const auto same_key = [&](std::size_t left, std::size_t right) { return keys[left] == keys[right]; };
  order.erase(std::unique(order.begin(), order.end(), same_key), order.end());

  std::vector<bool> is_new(keys.size());
  // Opening the store is worth sharing, but what it allocates must not pile up.
  constexpr std::size_t keys_per_store = 128;
  for (std::size_t first = 0; first < order.size(); first += keys_per_store) {
    const pg::ScratchMemory memory;
    KeyStore store(pg::Use::write);
    for (const std::size_t index :
         std::span(order).subspan(first, std::min(keys_per_store, order.size() - first))) {
      is_new[index] = take_once(store, {scope, keys[index]}, ttl);
    }
  }

  call.begin_rows();
  for (std::size_t index = 0; index < keys.size(); ++index) {
    if (is_new[index]) call.add_row(keys[index]);
  }
  return pg::Call::nothing();
}

}  // namespace
}  // namespace idem::keys

IDEM_FUNCTION(idem_once, idem::keys::once)
IDEM_FUNCTION(idem_once_many, idem::keys::once_many)
