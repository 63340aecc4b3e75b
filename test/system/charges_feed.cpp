// The feed of changes under real connections.
#include <atomic>
#include <map>

#include "keys_fixture.h"
#include "support/buffers.h"

using namespace support;

namespace {

using Versions = std::map<std::string, std::vector<std::int64_t>>;

// The ids are the prefix followed by 1 to count.
void add_charges(Connection& client, const std::string& prefix, int count = 1) {
  client.run(
      "SELECT count(*) FROM generate_series(1, $2::int) n, idem_charge_create('s', $1::text || n, 100, "
      "'USD')",
      {prefix, count});
}

// Polls once and acknowledges what came.
Result consume(Connection& client, const std::string& consumer, int max_rows = 100) {
  Result changes = client.run("SELECT change_id, charge_id, version FROM idem_charge_changes($1, $2)",
                              {consumer, max_rows});
  if (changes.size() > 0) {
    client.run("SELECT idem_charge_changes_ack($1, $2)",
               {consumer, changes.text("change_id", changes.size() - 1)});
  }
  return changes;
}

std::string consumed_ids(Connection& client, const std::string& consumer) {
  const Result changes = consume(client, consumer);
  std::string ids;
  for (int row = 0; row < changes.size(); ++row) ids += (row > 0 ? " " : "") + changes.text("charge_id", row);
  return ids;
}

void add_versions(Versions& versions, const Result& rows) {
  for (int row = 0; row < rows.size(); ++row)
    versions[rows.text("charge_id", row)].push_back(rows.number("version", row));
}

// One transaction in five rolls back.
void write_refunds(Connection client, int writer, int charges) {
  for (int turn = 0; turn < 100; ++turn) {
    client.run("BEGIN");
    client.run("SELECT idem_charge_transition('s', $1, 'refund', $2, 1)",
               {"c" + std::to_string(1 + turn % charges), std::to_string(writer * 1000 + turn)});
    client.run(turn % 5 == writer ? "ROLLBACK" : "COMMIT");
  }
}

// One poll in four rolls back, and is forgotten. Each consumer has an isolation level of its own.
void follow(Connection client, int consumer, Versions& seen, const std::atomic<int>& writers_left) {
  const std::vector<std::string> levels{"READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"};
  for (int turn = 0; writers_left > 0; ++turn) {
    try {
      client.run("BEGIN ISOLATION LEVEL " + levels.at(consumer));
      const Result changes = consume(client, std::to_string(consumer), 3 + 4 * consumer);
      const bool keep = turn % 4 != 0;
      client.run(keep ? "COMMIT" : "ROLLBACK");
      if (keep) add_versions(seen, changes);
    } catch (const SqlError& error) {
      if (error.state() != "40001") throw;
      client.run("ROLLBACK");
    }
  }
}

// The buffers that it takes to deliver one new change. The first turn warms the caches.
std::int64_t buffers_of_a_poll(Connection& client, const std::string& prefix) {
  std::int64_t buffers = 0;
  for (const char* turn : {"a", "b", "c"}) {
    add_charges(client, prefix + turn);
    buffers = buffers_of(client, "SELECT * FROM idem_charge_changes('f')");
    BOOST_REQUIRE(consume(client, "f").size() == 1);
  }
  return buffers;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(charges_feed, QuietKeysFixture)

BOOST_AUTO_TEST_CASE(every_consumer_gets_every_change_in_order) {
  constexpr int writers = 4;
  constexpr int consumers = 3;
  constexpr int charges = 7;
  add_charges(observer, "c", charges);
  observer.run(
      "SELECT count(*) FROM idempotency.charges, unnest('{authorized, captured}'::text[]) fact, "
      "idem_charge_transition(scope, charge_id, fact, fact)");
  std::vector<Versions> seen(consumers);
  std::atomic<int> writers_left = writers;
  in_parallel(consumers + writers, [&](int index) {
    if (index < consumers) return follow(database.connect(), index, seen[index], writers_left);
    const std::shared_ptr<void> on_exit(nullptr, [&](void*) { --writers_left; });
    write_refunds(database.connect(), index - consumers, charges);
  });

  BOOST_TEST(observer.number("SELECT sum(refund_pending) FROM idempotency.charges") == writers * 80);
  Versions all;
  add_versions(
      all, observer.run("SELECT charge_id, generate_series(1, version) AS version FROM idempotency.charges"));
  for (int consumer = 0; consumer < consumers; ++consumer) {
    add_versions(seen[consumer], consume(observer, std::to_string(consumer), 1000));
    BOOST_TEST((seen[consumer] == all), "consumer " << consumer);
  }
}

BOOST_AUTO_TEST_CASE(an_open_writer_is_neither_waited_for_nor_skipped) {
  first.run("BEGIN");
  add_charges(first, "slow");
  add_charges(second, "quick");
  BOOST_TEST(consumed_ids(observer, "f") == "quick1");
  first.run("COMMIT");
  BOOST_TEST(consumed_ids(observer, "f") == "slow1");
}

BOOST_AUTO_TEST_CASE(an_open_consumer_blocks_nobody_and_loses_nothing) {
  observer.run("SET lock_timeout = '5s'");
  consume(observer, "old");
  add_charges(observer, "c");
  first.run("BEGIN");
  BOOST_TEST(consumed_ids(first, "slow") == "c1");
  BOOST_TEST(observer.value("SELECT outcome FROM idem_charge_transition('s', 'c1', 'authorize', 'a')") ==
             "applied");
  for (const char* consumer : {"old", "new"}) {
    BOOST_TEST(observer.state_of("SELECT idem_charge_changes($1)", {consumer}) == "00000", consumer);
  }
  first.run("ROLLBACK");
  for (const char* consumer : {"old", "new", "slow"}) BOOST_TEST(consumed_ids(observer, consumer) == "c1 c1");
}

BOOST_AUTO_TEST_CASE(two_workers_of_one_consumer_take_turns) {
  consume(observer, "f");
  add_charges(observer, "c", 2);
  first.run("BEGIN");
  const std::string change = first.value("SELECT change_id FROM idem_charge_changes('f', 1)");
  second.send("SELECT charge_id FROM idem_charge_changes('f')");
  require_waiting(second, "Lock");
  first.run("SELECT idem_charge_changes_ack('f', $1)", {change});
  first.run("COMMIT");
  BOOST_TEST(second.receive().table() == "c2");
}

// The plans are made while the table is known to be tiny, and nothing is vacuumed afterwards.
BOOST_AUTO_TEST_CASE(a_poll_costs_the_same_with_a_long_history) {
  add_charges(first, "seed");
  consume(first, "f");
  first.run("VACUUM ANALYZE");
  const std::int64_t at_first = buffers_of_a_poll(first, "early");
  for (int batch = 0; batch < 200; ++batch) {
    // A plan that reads the whole table would take minutes to reach the end.
    if (batch == 5) BOOST_REQUIRE(buffers_of_a_poll(first, "soon") <= at_first + 30);
    add_charges(first, std::to_string(batch) + "-", 100);
    BOOST_REQUIRE(consume(first, "f").size() == 100);
  }
  BOOST_TEST(buffers_of_a_poll(first, "late") <= at_first + 30);
}

// A backlog leaves dead index entries, which every poll passes over until a vacuum.
BOOST_AUTO_TEST_CASE(a_poll_costs_the_same_once_a_backlog_is_vacuumed) {
  const std::int64_t at_first = buffers_of_a_poll(first, "early");
  add_charges(first, "backlog", 20000);
  BOOST_REQUIRE(consume(first, "f", 20000).size() == 20000);
  first.run("VACUUM idempotency.charge_history");
  BOOST_TEST(buffers_of_a_poll(first, "late") <= at_first + 30);
}

BOOST_AUTO_TEST_CASE(numbering_a_backlog_costs_the_same_for_each_change) {
  buffers_of_a_poll(first, "early");
  add_charges(first, "backlog", 4000);
  BOOST_TEST(buffers_of(first, "SELECT * FROM idem_charge_changes('f', 4000)") < 4000 * 40);
}

BOOST_AUTO_TEST_SUITE_END()
