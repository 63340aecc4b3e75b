#include "attempts/call_queue.h"

#include "maintenance/launcher.h"
#include "pg/distribution.h"
#include "pg/transaction.h"

namespace idem::charges {
namespace {

constexpr std::int64_t most_rows = 10000;

struct QueueRow {
  ChargeId id;
  std::string_view ref;
  pg::Bytea ref_hash{};
  QueuePlace place;

  static constexpr const char* table = "call_queue";
  static constexpr std::array key{"scope", "charge_id", "ref_hash"};
  static auto columns(auto& row) {
    return std::tuple(Column{"scope", row.id.scope}, Column{"charge_id", row.id.charge_id},
                      Column{"ref", row.ref}, Column{"ref_hash", row.ref_hash},
                      Column{"due_at", row.place.due_at}, Column{"in_flight_at", row.place.in_flight_at},
                      Column{"retrying", row.place.retrying});
  }
};

using Queue = pg::Table<QueueRow>;

// The lock keeps plain SQL, such as an operator's, from changing the row before it is written.
std::optional<pg::RowVersion> lock_row(Queue& table, const ChargeId& id, pg::Bytea ref_hash) {
  return table.lock(pg::key_of(id.scope, id.charge_id, ref_hash), pg::Wait::yes);
}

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

Datum due(pg::Call& call) {
  maintenance::begin_write("idem_attempts_due()");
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

Datum queue_is_full(pg::Call& call) {
  pg::Session session;
  return call.value(retry_queue_is_full(session, call.name(0, "scope")));
}

}  // namespace

void queue(const ChargeId& id, std::string_view ref, const QueuePlace& place) {
  const QueueRow row{id, ref, short_hash(ref), place};
  Queue table(pg::Use::write);
  std::optional<pg::RowVersion> old = lock_row(table, id, row.ref_hash);
  old ? table.update(*old, row) : table.insert_if_absent(row);
}

void change_queue(const ChargeId& id, const WorkChange& change, Time now) {
  for (const std::string& ref : change.opened)
    Queue(pg::Use::write).insert_if_absent({id, ref, short_hash(ref), {now}});
  for (const std::string& ref : change.closed) unqueue(id, ref);
}

void unqueue(const ChargeId& id, std::string_view ref) {
  Queue table(pg::Use::write);
  if (const std::optional<pg::RowVersion> old = lock_row(table, id, short_hash(ref))) table.remove(*old);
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
IDEM_FUNCTION(idem_retry_queue_is_full, idem::charges::queue_is_full)
