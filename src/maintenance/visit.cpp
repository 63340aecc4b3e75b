// One visit: a process that connects to a database, runs the jobs that idem_maintain() runs, and leaves.
#include "maintenance/shared_state.h"
#include "pg/session.h"
#include "pg/transaction.h"

namespace idem::maintenance {
namespace {

using namespace std::chrono_literals;

// Then the other databases get their turn.
constexpr Duration longest_visit = 1s;

// The database's own settings are meant for its applications.
void connect(Oid database) {
  pqsignal(SIGTERM, die);
  BackgroundWorkerUnblockSignals();
  for (const auto& [name, value] : {std::pair{"default_transaction_isolation", "read committed"},
                                    {"default_transaction_read_only", "off"},
                                    {"lock_timeout", "1s"},
                                    {"synchronous_commit", "local"}}) {
    SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
  }
  BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
}

class Transaction : pg::Scoped {
 public:
  Transaction() {
    pg::guarded([] {
      SetCurrentStatementStartTimestamp();
      StartTransactionCommand();
      PushActiveSnapshot(GetTransactionSnapshot());
    });
  }
  ~Transaction() noexcept(false) {
    pg::tidy([] {
      PopActiveSnapshot();
      CommitTransactionCommand();
    });
  }
};

class ActingAs : pg::Scoped {
 public:
  explicit ActingAs(Oid role) {
    GetUserIdAndSecContext(&previous_role_, &previous_context_);
    SetUserIdAndSecContext(role, previous_context_ | SECURITY_LOCAL_USERID_CHANGE);
  }
  ~ActingAs() { SetUserIdAndSecContext(previous_role_, previous_context_); }

 private:
  Oid previous_role_ = InvalidOid;
  int previous_context_ = 0;
};

// Runs `work(Session&)` as the extension's owner, in a transaction of its own. Does nothing with no
// extension.
void as_owner(auto work) {
  static pg::Statement find_owner{"SELECT extowner::bigint FROM pg_extension WHERE extname = 'idempotency'"};
  const Transaction transaction;
  if (!OidIsValid(pg::guarded([] { return get_extension_oid("idempotency", true); }))) return;
  pg::Session session;
  const pg::Rows owner = session.run(find_owner);
  if (owner.empty()) return;
  const ActingAs role(static_cast<Oid>(owner.scalar<std::int64_t>()));
  work(session);
}

bool has_more_to_do(const std::string& job) {
  static pg::Statement run{"SELECT idempotency.run_job($1, own_transaction => true)"};
  bool more = false;
  as_owner([&](pg::Session& session) {
    pg::guarded([&] { pgstat_report_activity(STATE_RUNNING, job.c_str()); });
    more = session.run(run, job).scalar<bool>();
  });
  return more;
}

// The jobs take turns, so each runs at least once however much another has to do.
void run_visit(Oid database) {
  static pg::Statement list_jobs{"SELECT ARRAY(SELECT job FROM idempotency.jobs)"};
  static pg::Statement next_due{"SELECT idempotency.next_maintenance()"};
  pg::guarded([&] { connect(database); });
  const Time leave_at = pg::now() + longest_visit;
  std::vector<std::string> due;
  as_owner([&](pg::Session& session) { due = session.run(list_jobs).scalar<std::vector<std::string>>(); });
  do {
    std::erase_if(due, std::not_fn(has_more_to_do));
  } while (!due.empty() && pg::now() < leave_at);
  VisitReport report{.unfinished = !due.empty(), .next_due = {}};
  if (due.empty())
    as_owner(
        [&](pg::Session& session) { report.next_due = session.run(next_due).scalar<std::optional<Time>>(); });
  shared_state().report = report;
}

}  // namespace
}  // namespace idem::maintenance

extern "C" PGDLLEXPORT void idem_worker_main(Datum database) {
  idem::pg::enter([&] { idem::maintenance::run_visit(DatumGetObjectId(database)); });
}
