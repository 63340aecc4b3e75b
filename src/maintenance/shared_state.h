// Memory that all of the server's processes share: each database's counters, breakers, and the launcher's
// state.
//
// It must work without preloading, so only a handle is taken from the slack in the server's main shared
// memory. The rest is a dynamic segment that lasts until the server stops.
#pragma once

#include <atomic>

#include "core/attempts/breaker.h"
#include "core/maintenance/visit_schedule.h"
#include "pg/boundary.h"

namespace idem::maintenance {

// The first five are in the order of ClaimOutcome.
enum class Counter {
  claimed,
  taken_over,
  replay,
  in_progress,
  mismatch,
  once_first,
  once_repeat,
  expired,
  webhook_verified,
  webhook_unverified,
  count
};

// What runs under it must be brief, and must not call the server.
class SpinLocked : pg::Scoped {
 public:
  explicit SpinLocked(slock_t& lock) : lock_(lock) { SpinLockAcquire(&lock_); }
  ~SpinLocked() { SpinLockRelease(&lock_); }

 private:
  slock_t& lock_;
};

struct JobState {
  Time last_run_at, last_error_at, last_logged_at;
  Time failing_until;  // a run that ends after this, with no error, ends the alert
  std::array<char, 200> error;
};

struct alignas(PG_CACHE_LINE_SIZE) DatabaseState {
  std::atomic<Oid> database;
  std::atomic<bool> used;  // since the worker's last visit
  // From CREATE EXTENSION until the first use. A restore may be loading the tables, in any order.
  std::atomic<bool> being_installed;
  std::atomic<Time> counting_since;
  std::array<std::atomic<std::int64_t>, static_cast<std::size_t>(Counter::count)> counters;
  slock_t jobs_lock;
  std::array<JobState, 12> jobs;  // by their place in idempotency.job_list

  std::atomic<std::int64_t>& operator[](Counter counter) {
    return counters.at(static_cast<std::size_t>(counter));
  }
  void reset_counters();
  void reset_jobs();
};

// In memory, because a row would make all of an acquirer's traffic queue for its lock.
struct alignas(PG_CACHE_LINE_SIZE) BreakerSlot {
  std::atomic<std::uint64_t> owner;  // a hash of the database and the acquirer's name, or 0
  slock_t lock;
  Breaker breaker;
};

struct SharedState {
  std::atomic<int> launcher_pid;
  std::atomic<Time> last_launch;
  VisitReport report;  // written by the one visiting worker, read by the launcher once that has gone
  std::array<DatabaseState, 4096> databases;
  std::array<BreakerSlot, 4096> breakers;
};

static_assert(std::atomic<Time>::is_always_lock_free, "only lock-free atomics work between processes");

SharedState& shared_state();

// Past 4,096 databases, a private stand-in: they are still swept, but not counted.
DatabaseState& this_database();

// Past 4,096 acquirers on one server, a private stand-in.
BreakerSlot& breaker_slot(std::string_view acquirer);

// `work` runs under a spinlock.
template <class Work>
auto with_breaker(std::string_view acquirer, Work work) {
  BreakerSlot& slot = breaker_slot(acquirer);
  const SpinLocked locked(slot.lock);
  return work(slot.breaker);
}

inline void count(Counter counter, std::int64_t amount = 1) {
  this_database()[counter].fetch_add(amount, std::memory_order_relaxed);
}

}  // namespace idem::maintenance
