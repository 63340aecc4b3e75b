// The feed of changes.
//
// Numbers handed out when a change is written would commit out of order, and a consumer's cursor would skip
// the late ones. So changes are written unnumbered, and whichever consumer polls next numbers those that have
// committed, under a lock. Writers share nothing, and an open transaction holds up no other charge's changes.
#include "pg/call.h"
#include "pg/session.h"
#include "pg/transaction.h"
#include "worker/launcher.h"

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
pg::Statement lock_numbering{R"(
  SELECT acknowledged FROM idempotency.feed_consumers
  WHERE consumer = '' AND EXISTS (SELECT FROM idempotency.charge_history WHERE change_id = 0)
  FOR UPDATE SKIP LOCKED)"};

pg::Statement read_unnumbered{
    "SELECT scope, charge_id, entry FROM idempotency.charge_history WHERE change_id = 0 ORDER BY at LIMIT "
    "$1"};

// One row at a time. A join that was planned while the table was tiny would read all of it ever after.
pg::Statement number_change{
    "UPDATE idempotency.charge_history SET change_id = $4 WHERE scope = $1 AND charge_id = $2 AND entry = "
    "$3"};

pg::Statement save_last_number{"UPDATE idempotency.feed_consumers SET acknowledged = $1 WHERE consumer = ''"};

pg::Statement read_changes{R"(
  SELECT change_id, scope, charge_id, version, at, event, ref, amount, state, authorized, captured, refunded,
         refund_pending, trace_id
  FROM idempotency.charge_history WHERE change_id > $1 ORDER BY change_id LIMIT $2)"};

pg::Statement acknowledge_change{R"(
  UPDATE idempotency.feed_consumers SET acknowledged = greatest(acknowledged, $2)
  WHERE consumer = $1 AND $2 > 0 AND EXISTS (SELECT FROM idempotency.charge_history WHERE change_id = $2))"};

std::int64_t lock_cursor(pg::Session& session, std::string_view consumer) {
  const pg::Rows cursor = session.run(lock_consumer, consumer);
  if (!cursor.empty()) return cursor.scalar<std::int64_t>();
  session.run(add_consumer, consumer);
  return session.run(lock_consumer, consumer).scalar<std::int64_t>();
}

void number(pg::Session& session, std::int64_t count) {
  const pg::Rows last = session.run(lock_numbering);
  if (last.empty()) return;
  // Starting from the clock, numbers that were rolled back are not given to other changes.
  std::int64_t change_id = std::max(last.scalar<std::int64_t>(), pg::now().time_since_epoch().count());
  const pg::Rows waiting = session.run(read_unnumbered, count);
  for (std::size_t row = 0; row < waiting.size(); ++row) {
    std::string_view scope, charge_id;
    std::int32_t entry = 0;
    waiting.read_into(row, scope, charge_id, entry);
    session.run(number_change, scope, charge_id, entry, ++change_id);
  }
  session.run(save_last_number, change_id);
}

Datum changes(pg::Call& call) {
  worker::begin_write("idem_charge_changes()");
  const std::string_view consumer = call.name(0, "consumer");
  const std::int64_t limit = std::min(call.positive_count(1, "max_rows"), most_rows);
  pg::Session session;
  const pg::PinnedSettings index_order({{"enable_sort", "off"}});
  const std::int64_t cursor = lock_cursor(session, consumer);
  number(session, limit);
  return call.rows(session.run(read_changes, cursor, limit));
}

Datum acknowledge(pg::Call& call) {
  worker::begin_write("idem_charge_changes_ack()");
  const std::string_view consumer = call.name(0, "consumer");
  const auto change_id = call.required<std::int64_t>(1, "change_id");
  if (!pg::Session().run(acknowledge_change, consumer, change_id).empty()) return pg::Call::nothing();
  throw Error(sqlstate::no_such_thing,
              concat("consumer \"", consumer, "\" is unknown, or there is no change ", change_id),
              "Acknowledge in the transaction that called idem_charge_changes, or after committing it.");
}

}  // namespace
}  // namespace idem::charges

IDEM_FUNCTION(idem_charge_changes, idem::charges::changes)
IDEM_FUNCTION(idem_charge_changes_ack, idem::charges::acknowledge)
