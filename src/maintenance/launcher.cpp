// The launcher: one process a server, connected to no database, which sends a short-lived worker to each
// database in turn. A process that stayed connected would make DROP DATABASE and CREATE DATABASE ... TEMPLATE
// fail.
#include "maintenance/launcher.h"

#include <map>

#include "maintenance/shared_state.h"
#include "pg/distribution.h"
#include "pg/settings.h"
#include "pg/transaction.h"

namespace idem::maintenance {
namespace {

using namespace std::chrono_literals;

constexpr Duration time_between_launches = 1s;
constexpr Duration time_between_checks_on_a_visit = 100ms;
constexpr int restart_seconds = 5;
constexpr int invalid_database_connection_limit = -2;  // left by a DROP DATABASE that was interrupted

bool preloaded = false;

BackgroundWorker describe(const char* name, const char* function) {
  BackgroundWorker worker{};
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
  worker.bgw_restart_time = BGW_NEVER_RESTART;
  strlcpy(worker.bgw_name, name, sizeof worker.bgw_name);
  strlcpy(worker.bgw_type, name, sizeof worker.bgw_type);
  strlcpy(worker.bgw_library_name, "idempotency", sizeof worker.bgw_library_name);
  strlcpy(worker.bgw_function_name, function, sizeof worker.bgw_function_name);
  return worker;
}

BackgroundWorker describe_launcher() { return describe("idempotency launcher", "idem_launcher_main"); }

struct Database {
  Oid id;
  bool open_to_visits;
};

std::vector<Database> list_databases() {
  std::vector<Database> databases;
  pg::guarded([&] {
    StartTransactionCommand();
    Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
    TableScanDesc scan = table_beginscan_catalog(catalog, 0, nullptr);
    while (HeapTuple tuple = heap_getnext(scan, ForwardScanDirection)) {
      const auto* row = reinterpret_cast<Form_pg_database>(GETSTRUCT(tuple));
      databases.push_back({row->oid, row->datallowconn && !row->datistemplate &&
                                         row->datconnlimit != invalid_database_connection_limit});
    }
    table_endscan(scan);
    table_close(catalog, AccessShareLock);
    CommitTransactionCommand();
  });
  return databases;
}

// DROP, ALTER and CREATE ... TEMPLATE lock a database, then give its sessions five seconds to leave.
bool wanted_by_another(Oid database) {
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, database, 0);
  return pg::guarded([&] {
    if (LockAcquire(&tag, RowExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL) return true;
    LockRelease(&tag, RowExclusiveLock, true);
    return false;
  });
}

// Nothing if the visit could not start, and should be tried again.
std::optional<VisitReport> visit(Oid database) {
  if (wanted_by_another(database)) return {};
  BackgroundWorker worker = describe("idempotency worker", "idem_worker_main");
  worker.bgw_main_arg = ObjectIdGetDatum(database);
  worker.bgw_notify_pid = MyProcPid;

  // What stands if the worker fails: come back after one interval.
  shared_state().report = {.unfinished = false, .next_due = pg::now()};
  BackgroundWorkerHandle* handle = nullptr;
  const bool started = pg::guarded([&] { return RegisterDynamicBackgroundWorker(&worker, &handle); });
  static bool warned = false;
  if (!started && !warned) {
    pg::guarded([] {
      ereport(WARNING, errmsg("idempotency has no background worker slot for its maintenance"),
              errhint("Raise max_worker_processes, or schedule CALL idem_maintain()."));
    });
  }
  warned = !started;
  if (!started) return {};

  pid_t pid = 0;
  while (pg::guarded([&] { return GetBackgroundWorkerPid(handle, &pid); }) != BGWH_STOPPED) {
    if (wanted_by_another(database)) pg::guarded([&] { TerminateBackgroundWorker(handle); });
    pg::pause(time_between_checks_on_a_visit);
  }
  pfree(handle);
  return shared_state().report;
}

class Launcher {
 public:
  // Visits the databases that are due, and says when to look again.
  Time run_round(Duration interval) {
    Time wake_at = pg::now() + interval;
    // Read before the catalog, so that a slot missing from the catalog is a dropped database, not a new one.
    std::map<Oid, DatabaseState*> slots;
    for (DatabaseState& slot : shared_state().databases) {
      if (const Oid database = slot.database; database != InvalidOid) slots[database] = &slot;
    }

    std::map<Oid, VisitSchedule> schedules;
    for (const Database& database : list_databases()) {
      auto slot = slots.extract(database.id);
      if (!database.open_to_visits) continue;
      VisitSchedule& schedule = schedules[database.id] = schedules_[database.id];
      DatabaseState* state = slot ? slot.mapped() : nullptr;
      if (serve(database.id, state, schedule, interval)) {
        wake_at = std::min(wake_at, schedule.next_visit(interval, true));
      }
    }
    for (const auto& dropped : slots) dropped.second->database = InvalidOid;
    schedules_ = std::move(schedules);
    return wake_at;
  }

 private:
  // False if there was no visit.
  static bool serve(Oid database, DatabaseState* state, VisitSchedule& schedule, Duration interval) {
    if (state != nullptr && state->being_installed) return false;
    const bool used = state != nullptr && state->used;
    if (schedule.next_visit(interval, used) > pg::now()) return false;
    if (used) state->used = false;
    const std::optional<VisitReport> report = visit(database);
    schedule.visited(pg::now(), used || !report, report.value_or(VisitReport{}));
    return true;
  }

  std::map<Oid, VisitSchedule> schedules_;
};

void run_launcher() {
  pg::guarded([] {
    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    pqsignal(SIGTERM, die);
    BackgroundWorkerUnblockSignals();
    BackgroundWorkerInitializeConnection(nullptr, nullptr, 0);
  });
  int vacant = 0;
  if (!shared_state().launcher_pid.compare_exchange_strong(vacant, MyProcPid)) return;
  pg::guarded([] { before_shmem_exit([](int, Datum) { shared_state().launcher_pid = 0; }, 0); });

  for (Launcher launcher;;) {
    if (ConfigReloadPending != 0) {
      ConfigReloadPending = 0;
      pg::guarded([] { ProcessConfigFile(PGC_SIGHUP); });
    }
    const Duration interval = pg::settings().maintenance_interval.get();
    const Time wake_at = interval == Duration::zero() ? pg::now() + 1h : launcher.run_round(interval);
    // A visit may have used up the latch that came with a reload.
    if (ConfigReloadPending == 0) pg::pause(wake_at - pg::now());
  }
}

// The server never restarts this launcher: the next use does. Both together would make two.
void launch_on_first_use() {
  SharedState& shared = shared_state();
  if (preloaded || shared.launcher_pid != 0 || IsBinaryUpgrade || !IsUnderPostmaster) return;
  const Time now = pg::now();
  Time last = shared.last_launch;
  if (std::chrono::abs(now - last) < time_between_launches) return;
  if (!shared.last_launch.compare_exchange_strong(last, now)) return;
  BackgroundWorker launcher = describe_launcher();
  pg::guarded([&] {
    if (RegisterDynamicBackgroundWorker(&launcher, nullptr)) return;
    static bool logged = false;
    if (!logged) {
      ereport(LOG, errmsg("idempotency has no background worker slot for its launcher"),
              errhint("Raise max_worker_processes, or schedule CALL idem_maintain()."));
    }
    logged = true;
  });
}

}  // namespace

void launch_at_boot() {
  preloaded = true;
  if (IsBinaryUpgrade) return;
  BackgroundWorker launcher = describe_launcher();
  launcher.bgw_restart_time = restart_seconds;
  RegisterBackgroundWorker(&launcher);
}

void note_use() {
  if (RecoveryInProgress()) return;
  // Reading first keeps the cache line shared.
  DatabaseState& state = this_database();
  if (!state.used) state.used = true;
  if (state.being_installed) state.being_installed = false;
  launch_on_first_use();
}

void begin_write(const char* function) {
  pg::require_writable(function);
  note_use();
}

void begin_coordinator_write(const char* function) {
  begin_write(function);
  pg::require_coordinator(function);
}

}  // namespace idem::maintenance

extern "C" PGDLLEXPORT void idem_launcher_main(Datum /*unused*/) {
  idem::pg::enter(idem::maintenance::run_launcher);
}
