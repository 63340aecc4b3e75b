#include "attempts/call_queue.h"

#include "maintenance/launcher.h"
#include "pg/distribution.h"
#include "pg/transaction.h"

namespace idem::charges {
namespace {

constexpr std::int64_t most_rows = 10000;

pg::Statement move_row{R"(
  UPDATE idempotency.call_queue SET due_at = $4, in_flight_at = $5, retrying = $6
  WHERE scope = $1 AND charge_id = $2 AND ref = $3)"};

// The charge is locked too. Otherwise a poller that began an attempt before committing could deadlock with a
// caller who holds the charge and wants its queue row.
pg::Statement lock_due{
    R"(
  SELECT q.scope, q.charge_id, q.ref
  FROM idempotency.call_queue q,
       LATERAL (SELECT FROM idempotency.charges c WHERE c.scope = q.scope AND c.charge_id = q.charge_id
                FOR NO KEY UPDATE SKIP LOCKED) charge
  WHERE q.due_at <= $1 ORDER BY q.due_at LIMIT $2 FOR UPDATE OF q SKIP LOCKED)",
    // Citus can't lock across shards, so there each charge is locked in its turn.
    "SELECT scope, charge_id, ref FROM idempotency.call_queue WHERE due_at <= $1 ORDER BY due_at LIMIT $2"};

pg::Statement try_lock_charge{
    "SELECT FROM idempotency.charges WHERE scope = $1 AND charge_id = $2 FOR NO KEY UPDATE SKIP LOCKED"};

pg::Statement lease_row{R"(
  UPDATE idempotency.call_queue SET due_at = $5, in_flight_at = NULL
  WHERE scope = $1 AND charge_id = $2 AND ref = $3 AND due_at <= $4)"};

void enqueue(pg::Session& session, const ChargeId& id, std::string_view ref, const QueuePlace& place) {
  static pg::Statement insert{R"(
    INSERT INTO idempotency.call_queue (scope, charge_id, ref, due_at, in_flight_at, retrying, ref_hash)
    VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING)"};
  session.run(insert, id.scope, id.charge_id, ref, place.due_at, place.in_flight_at, place.retrying,
              short_hash(ref));
}

Datum due(pg::Call& call) {
  worker::begin_write("idem_attempts_due()");
  const std::int64_t limit = std::min(call.positive_count(0, "max_rows"), most_rows);
  pg::Session session;
  const pg::PinnedSettings pinned = pg::in_index_order();
  const Time now = pg::now();
  const pg::Rows rows = session.run(lock_due, now, limit);
  call.begin_rows();
  for (std::size_t row = 0; row < rows.size(); ++row) {
    ChargeId id;
    std::string_view ref;
    rows.read_into(row, id.scope, id.charge_id, ref);
    if (pg::is_distributed() && session.run(try_lock_charge, id.scope, id.charge_id).empty()) continue;
    if (!session.run(lease_row, id.scope, id.charge_id, ref, now, now + pg::settings().lease.get()).empty())
      call.add_row(id.scope, id.charge_id, ref);
  }
  return pg::Call::nothing();
}

}  // namespace

void queue(pg::Session& session, const ChargeId& id, std::string_view ref, const QueuePlace& place) {
  if (session.run(move_row, id.scope, id.charge_id, ref, place.due_at, place.in_flight_at, place.retrying)
          .empty()) {
    enqueue(session, id, ref, place);
  }
}

void change_queue(pg::Session& session, const ChargeId& id, const WorkChange& change, Time now) {
  for (const std::string& ref : change.opened) enqueue(session, id, ref, {now});
  for (const std::string& ref : change.closed) unqueue(session, id, ref);
}

void unqueue(pg::Session& session, const ChargeId& id, std::string_view ref) {
  static pg::Statement remove{
      "DELETE FROM idempotency.call_queue WHERE scope = $1 AND charge_id = $2 AND ref = $3"};
  session.run(remove, id.scope, id.charge_id, ref);
}

std::int64_t count_in_flight(pg::Session& session, std::string_view scope, std::string_view acquirer,
                             std::int64_t enough) {
#define COUNT_IN_FLIGHT(also)                                                                             \
  "SELECT count(*) FROM (SELECT FROM idempotency.call_queue WHERE in_flight_at = $1 AND due_at > $2" also \
  " LIMIT $3) writes"
  static pg::Statement count{COUNT_IN_FLIGHT(""), COUNT_IN_FLIGHT(" AND scope = $4")};
  return session.run(count, acquirer, pg::now(), enough, scope).scalar<std::int64_t>();
}

bool retry_queue_is_full(pg::Session& session, std::string_view scope) {
#define FIND_LAST(also) "SELECT FROM idempotency.call_queue WHERE retrying" also " OFFSET $1 LIMIT 1"
  static pg::Statement find_last{FIND_LAST(""), FIND_LAST(" AND scope = $2")};
  return !session.run(find_last, std::int64_t{pg::settings().max_retry_queue} - 1, scope).empty();
}

}  // namespace idem::charges

IDEM_FUNCTION(idem_attempts_due, idem::charges::due)
