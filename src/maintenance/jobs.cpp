// What idempotency.jobs shows. It is in shared memory, so that a visit with nothing to do writes nothing.
#include "maintenance/shared_state.h"
#include "pg/call.h"
#include "pg/transaction.h"

namespace idem::maintenance {
namespace {

JobState& job_of(const pg::Call& call) {
  return this_database().jobs.at(call.required<std::int32_t>(0, "place"));
}

// True if the error should be logged: a job whose every row fails alike must not flood the log.
bool record(JobState& job, std::string_view error, Time now, Duration failing_for) {
  const SpinLocked locked(this_database().jobs_lock);
  job.last_run_at = now;
  if (error.empty()) return false;
  const bool is_news = error != job.error.data() || now > job.last_logged_at + std::chrono::minutes{1};
  if (is_news) job.last_logged_at = now;
  job.last_error_at = now;
  job.failing_until = std::max(job.failing_until, now + failing_for);
  job.error[error.copy(job.error.data(), error.size())] = '\0';
  return is_news;
}

Datum note_job(pg::Call& call) {
  pg::require_writable("idem_maintain()");
  JobState& job = job_of(call);
  const std::string error = call.optional<std::string>(1).value_or("");
  const int kept = pg_mbcliplen(error.data(), static_cast<int>(error.size()), sizeof job.error - 1);
  if (record(job, error.substr(0, kept), pg::now(), call.required<Duration>(2, "failing_for")))
    pg::guarded(
        [&] { ereport(WARNING, errmsg("a housekeeping job of idempotency failed: %s", error.c_str())); });
  return pg::Call::nothing();
}

Datum job_state(pg::Call& call) {
  const JobState job = [&shared = job_of(call)] {
    const SpinLocked locked(this_database().jobs_lock);
    return shared;
  }();
  const auto if_ever = [](Time time) { return time == Time{} ? std::nullopt : std::optional(time); };
  return call.row(if_ever(job.last_run_at),
                  job.failing_until != Time{} && job.failing_until >= job.last_run_at,
                  pg::null_if_empty(job.error.data()), if_ever(job.last_error_at));
}

Datum can_commit(pg::Call& call) { return call.value(SPI_inside_nonatomic_context() && !IsSubTransaction()); }

}  // namespace
}  // namespace idem::maintenance

IDEM_FUNCTION(idem_note_job, idem::maintenance::note_job)
IDEM_FUNCTION(idem_job_state, idem::maintenance::job_state)
IDEM_FUNCTION(idem_can_commit, idem::maintenance::can_commit)
