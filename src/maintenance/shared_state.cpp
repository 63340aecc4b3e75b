#include "maintenance/shared_state.h"

#include <map>
#include <new>

#include "pg/datum.h"
#include "pg/transaction.h"

namespace idem::maintenance {
namespace {

// Calls the server unguarded. An error releases the lock and leaves the handle unset.
SharedState* attach() {
  // The library can be replaced while the server runs, and must not read another version's layout.
  const char* name = psprintf("idempotency %s %zu", IDEM_VERSION, sizeof(SharedState));
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  bool found = false;
  auto* handle = static_cast<dsm_handle*>(ShmemInitStruct(name, sizeof(dsm_handle), &found));
  if (!found) *handle = DSM_HANDLE_INVALID;

  dsm_segment* segment = nullptr;
  if (*handle == DSM_HANDLE_INVALID) {
    segment = dsm_create(sizeof(SharedState), 0);
    auto* shared = new (dsm_segment_address(segment)) SharedState{};
    for (BreakerSlot& slot : shared->breakers) SpinLockInit(&slot.lock);
    for (DatabaseState& slot : shared->databases) SpinLockInit(&slot.jobs_lock);
    dsm_pin_segment(segment);
    *handle = dsm_segment_handle(segment);
  } else {
    segment = dsm_attach(*handle);
    if (segment == nullptr) elog(ERROR, "could not attach to the idempotency extension's shared memory");
  }
  dsm_pin_mapping(segment);
  LWLockRelease(AddinShmemInitLock);
  return static_cast<SharedState*>(dsm_segment_address(segment));
}

DatabaseState* find_slot(SharedState& shared, Oid database) {
  auto* slot =
      std::ranges::find(shared.databases, database, [](auto& state) { return state.database.load(); });
  return slot == shared.databases.end() ? nullptr : slot;
}

// The lock keeps two backends of one database from taking a slot each.
DatabaseState* take_slot(SharedState& shared) {
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  DatabaseState* slot = find_slot(shared, MyDatabaseId);
  if (slot == nullptr && (slot = find_slot(shared, InvalidOid)) != nullptr) {
    slot->reset_counters();
    slot->reset_jobs();
    slot->being_installed = false;
    slot->database = MyDatabaseId;
  }
  LWLockRelease(AddinShmemInitLock);
  return slot;
}

}  // namespace

void DatabaseState::reset_counters() {
  for (auto& counter : counters) counter = 0;
  counting_since = pg::now();
}

void DatabaseState::reset_jobs() {
  const SpinLocked locked(jobs_lock);
  jobs = {};
}

SharedState& shared_state() {
  static SharedState* shared = nullptr;
  if (shared == nullptr) shared = pg::guarded(attach);
  return *shared;
}

DatabaseState& this_database() {
  static DatabaseState stand_in;
  static DatabaseState* slot = nullptr;
  if (slot == nullptr) slot = pg::guarded([&shared = shared_state()] { return take_slot(shared); });
  if (slot == nullptr) SpinLockInit(&(slot = &stand_in)->jobs_lock);
  return *slot;
}

BreakerSlot& breaker_slot(std::string_view acquirer) {
  // The schema's id too, so that a new installation starts with closed breakers.
  const Oid schema = pg::guarded([] { return get_namespace_oid("idempotency", false); });
  const std::uint64_t owner = pg::hash_of(acquirer, std::uint64_t{MyDatabaseId} << 32U | schema) | 1U;
  auto& slots = shared_state().breakers;
  for (std::size_t step = 0; step < slots.size(); ++step) {
    BreakerSlot& slot = slots.at(((owner >> 1U) + step) % slots.size());
    std::uint64_t found = slot.owner;
    if (found == 0) slot.owner.compare_exchange_strong(found, owner);
    if (found == 0 || found == owner) return slot;
  }
  static std::map<std::uint64_t, BreakerSlot> stand_ins;
  const auto [stand_in, is_new] = stand_ins.try_emplace(owner);
  if (is_new) SpinLockInit(&stand_in->second.lock);
  return stand_in->second;
}

}  // namespace idem::maintenance
