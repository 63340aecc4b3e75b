// The sweeper. It only reclaims space: whether a key has expired is decided when it is read.
#include "pg/call.h"
#include "pg/session.h"
#include "pg/transaction.h"
#include "worker/launcher.h"
#include "worker/shared_state.h"

namespace idem::keys {
namespace {

constexpr std::int64_t batch_size = 10000;

// A row that is due but has not expired gets a later sweep time, unless it expires within the same second.
// Rows in use are skipped, so the sweeper never waits.
pg::Statement sweep_due{R"(
  WITH due AS MATERIALIZED (
    SELECT ctid AS place, expires_at <= $1 AS expired
    FROM idempotency.keys
    WHERE sweep_at <= $1 AND (expires_at <= $1 OR expires_at >= sweep_at + interval '1 second')
    ORDER BY sweep_at LIMIT $2
    FOR UPDATE SKIP LOCKED
  ), deleted AS (
    DELETE FROM idempotency.keys WHERE ctid = ANY (ARRAY(SELECT place FROM due WHERE expired)) RETURNING 1
  ), postponed AS (
    UPDATE idempotency.keys SET sweep_at = date_trunc('second', expires_at, 'UTC')
    WHERE ctid = ANY (ARRAY(SELECT place FROM due WHERE NOT expired))
  )
  SELECT (SELECT count(*) FROM due), (SELECT count(*) FROM deleted))"};

struct Sweep {
  std::int64_t deleted = 0;
  bool more_due = true;
};

// Survivors don't count towards max_keys, but have a bound of their own.
Sweep sweep(std::int64_t max_keys) {
  pg::Session session;
  // Any other plan reads all that is due for each batch.
  const pg::PinnedSettings index_order({{"enable_sort", "off"}, {"enable_indexscan", "on"}});
  Sweep result;
  const Time now = pg::now();
  for (std::int64_t spared = 0; result.more_due && result.deleted < max_keys && spared < batch_size;) {
    const std::int64_t limit = std::min(max_keys - result.deleted, batch_size);
    std::int64_t due = 0;
    std::int64_t deleted = 0;
    session.run(sweep_due, now, limit).read_into(0, due, deleted);
    result.deleted += deleted;
    result.more_due = due == limit;
    spared += due - deleted;
  }
  worker::count(worker::Counter::expired, result.deleted);
  return result;
}

Datum expire(pg::Call& call) {
  worker::begin_write("idem_expire()");
  return call.value(sweep(call.positive_count(0, "max_keys")).deleted);
}

// Maintenance is not use: it must not keep an idle database's visits coming.
Datum sweep_batch(pg::Call& call) {
  pg::require_writable("idem_maintain()");
  return call.value(sweep(batch_size).more_due);
}

}  // namespace
}  // namespace idem::keys

IDEM_FUNCTION(idem_expire, idem::keys::expire)
IDEM_FUNCTION(idem_sweep_keys, idem::keys::sweep_batch)
