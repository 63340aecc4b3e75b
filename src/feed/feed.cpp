// The feed of changes.
//
// Numbers handed out when a change is written would commit out of order, and a consumer's cursor would skip
// the late ones. So changes are written unnumbered, and whichever consumer polls next numbers those that have
// committed, under a lock. Writers share nothing, and an open transaction holds up no other charge's changes.
#include "maintenance/launcher.h"
#include "pg/call.h"
#include "pg/distribution.h"
#include "pg/session.h"
#include "pg/transaction.h"

namespace idem::charges {
namespace {

constexpr std::int64_t most_rows = 100000;

// ON CONFLICT alone would wait for whoever is numbering.
pg::Statement add_consumer{R"(
  INSERT INTO idempotency.feed_consumers (consumer)
  SELECT name FROM (VALUES (''), ($1)) wanted (name)
  WHERE NOT EXISTS (SELECT FROM idempotency.feed_consumers WHERE consumer = name) ON CONFLICT DO NOTHING)"};

pg::Statement lock_consumer{
    "SELECT acknowledged FROM idempotency.feed_consumers WHERE consumer = $1 FOR UPDATE"};

// If another consumer is numbering, its numbers will be there for the next poll.
#define READ_NUMBERING \
  "SELECT acknowledged, numbered_until FROM idempotency.feed_consumers WHERE consumer = ''"
pg::Statement read_numbering{READ_NUMBERING};
pg::Statement try_lock_numbering{READ_NUMBERING " FOR UPDATE SKIP LOCKED"};

pg::Statement find_unnumbered{
    "SELECT FROM idempotency.charge_history WHERE change_id = 0 AND at <= $1 ORDER BY at LIMIT 1"};

pg::Statement read_unnumbered{
    "SELECT scope, charge_id, entry, at FROM idempotency.charge_history WHERE change_id = 0 ORDER BY at "
    "LIMIT $1"};

// One row at a time. A join that was planned while the table was tiny would read all of it ever after.
// The coalesce keeps the plan off the feed's index, where each row would pass over the whole backlog.
pg::Statement number_change{R"(
  UPDATE idempotency.charge_history SET change_id = $4
  WHERE scope = $1 AND charge_id = $2 AND entry = $3 AND coalesce(change_id, -1) = 0)"};

pg::Statement save_numbering{
    "UPDATE idempotency.feed_consumers SET acknowledged = $1, numbered_until = $2 WHERE consumer = ''"};

pg::Statement read_changes{R"(
  SELECT change_id, scope, charge_id, version, at, event, ref, amount, state, authorized, captured, refunded,
         refund_pending, trace_id, currency
  FROM idempotency.charge_history WHERE change_id > $1 AND change_id <= $2 ORDER BY change_id LIMIT $3)"};

pg::Statement find_change{"SELECT FROM idempotency.charge_history WHERE change_id = $1 AND change_id > 0"};

pg::Statement move_cursor{
    "UPDATE idempotency.feed_consumers SET acknowledged = greatest(acknowledged, $2) WHERE consumer = $1"};

struct Numbering {
  std::int64_t last_id = 0;
  std::optional<Time> until;  // no numbered change was written later
};

Numbering numbering_in(const pg::Rows& rows) {
  Numbering numbering;
  if (!rows.empty()) rows.read_into(0, numbering.last_id, numbering.until);
  return numbering;
}

std::int64_t lock_cursor(pg::Session& session, std::string_view consumer) {
  const pg::Rows cursor = session.run(lock_consumer, consumer);
  if (!cursor.empty()) return cursor.scalar<std::int64_t>();
  session.run(add_consumer, consumer);
  return session.run(lock_consumer, consumer).scalar<std::int64_t>();
}

// Returns the last number given out.
std::int64_t number(pg::Session& session, Numbering numbering, std::int64_t count) {
  // Starting from the clock, numbers that were rolled back are not given to other changes.
  std::int64_t change_id = std::max(numbering.last_id, pg::now().time_since_epoch().count());
  const pg::Rows waiting = session.run(read_unnumbered, count);
  for (std::size_t row = 0; row < waiting.size(); ++row) {
    std::string_view scope, charge_id;
    std::int32_t entry = 0;
    Time at;
    waiting.read_into(row, scope, charge_id, entry, at);
    session.run(number_change, scope, charge_id, entry, ++change_id);
    numbering.until = std::max(numbering.until.value_or(at), at);
  }
  session.run(save_numbering, change_id, numbering.until);
  return change_id;
}

// Numbers some changes if it can, and returns the last number that is safe to deliver.
std::int64_t advance(pg::Session& session, std::int64_t count) {
  const bool any = !session.run(find_unnumbered, pg::now() + longest_duration).empty();
  const pg::Rows locked = any ? session.run(try_lock_numbering) : pg::Rows();
  if (any && locked.empty()) session.run(add_consumer, std::string_view());  // in case its row was deleted
  const Numbering before = numbering_in(locked.empty() ? session.run(read_numbering) : locked);
  const std::int64_t last_id = locked.empty() ? before.last_id : number(session, before, count);
  // Citus commits on one node after another. Until an earlier numbering shows on all, later numbers must
  // wait.
  const bool may_have_gaps =
      pg::is_distributed() && before.until && !session.run(find_unnumbered, before.until).empty();
  return may_have_gaps ? 0 : last_id;
}

Datum changes(pg::Call& call) {
  maintenance::begin_coordinator_write("idem_charge_changes()");
  const std::string_view consumer = call.name(0, "consumer");
  const std::int64_t limit = std::min(call.positive_count(1, "max_rows"), most_rows);
  pg::make_durable();
  pg::Session session;
  const pg::PinnedSettings pinned = pg::in_index_order();
  const std::int64_t cursor = lock_cursor(session, consumer);
  return call.rows(session.run(read_changes, cursor, advance(session, limit), limit));
}

Datum acknowledge(pg::Call& call) {
  maintenance::begin_coordinator_write("idem_charge_changes_ack()");
  const std::string_view consumer = call.name(0, "consumer");
  const auto change_id = call.required<std::int64_t>(1, "change_id");
  pg::Session session;
  if (!session.run(find_change, change_id).empty() && !session.run(move_cursor, consumer, change_id).empty())
    return pg::Call::nothing();
  throw Error(sqlstate::no_such_thing,
              concat("consumer \"", consumer, "\" is unknown, or there is no change ", change_id),
              "Acknowledge in the transaction that called idem_charge_changes, or after committing it.");
}

}  // namespace
}  // namespace idem::charges

IDEM_FUNCTION(idem_charge_changes, idem::charges::changes)
IDEM_FUNCTION(idem_charge_changes_ack, idem::charges::acknowledge)
