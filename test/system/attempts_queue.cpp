// The queue of calls under real connections.
#include "keys_fixture.h"
#include "support/buffers.h"

using namespace support;

namespace {

struct QueueFixture : QuietKeysFixture {
  QueueFixture() { observer.run("INSERT INTO idempotency.acquirers (name) VALUES ('A')"); }
};

// The ids are the prefix followed by 1 to count.
void authorize(Connection& client, const std::string& prefix, int count) {
  for (const std::string call :
       {"create('s', $1::text || n, 100, 'USD')", "transition('s', $1::text || n, 'authorize', 'a')"}) {
    client.run("SELECT count(*) FROM generate_series(1, $2::int) n, idem_charge_" + call, {prefix, count});
  }
}

std::int64_t approve_queued(Connection& client) {
  return client.number(
      "SELECT count(*) FROM (SELECT * FROM idempotency.call_queue ORDER BY charge_id OFFSET 0) q, "
      "idem_attempt_begin(q.scope, q.charge_id, q.ref) b, "
      "idem_attempt_finish(q.scope, q.charge_id, q.ref, b.attempt, 'approved')");
}

// The first polls warm the caches.
std::int64_t buffers_of_a_poll(Connection& client, const std::string& prefix) {
  std::int64_t buffers = 0;
  for (const char* turn : {"a", "b", "c"}) {
    authorize(client, prefix + turn, 1);
    buffers = buffers_of(client, "SELECT * FROM idem_attempts_due()");
    BOOST_REQUIRE(approve_queued(client) == 1);
  }
  return buffers;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(attempts_queue, QueueFixture)

BOOST_AUTO_TEST_CASE(pollers_never_get_the_same_row) {
  constexpr int pollers = 6;
  authorize(observer, "c", 600);
  observer.run("CREATE TABLE handed_out (charge_id text)");
  in_parallel(pollers, [&](int) {
    Connection client = database.connect();
    client.run("SET idempotency.lease = '1h'");
    for (int poll = 0; poll < 40; ++poll)
      client.run("INSERT INTO handed_out SELECT charge_id FROM idem_attempts_due(5)");
  });
  BOOST_TEST(observer.value("SELECT count(*), count(DISTINCT charge_id) FROM handed_out") == "600|600");
}

// The plans are made while the tables are known to be tiny, and nothing is vacuumed afterwards.
BOOST_AUTO_TEST_CASE(a_poll_costs_the_same_after_many_finished_operations) {
  first.run("VACUUM ANALYZE");
  const std::int64_t at_first = buffers_of_a_poll(first, "early");
  for (int batch = 0; batch < 50; ++batch) {
    authorize(first, std::to_string(batch) + "-", 100);
    BOOST_REQUIRE(first.run("SELECT * FROM idem_attempts_due()").size() == 100);
    BOOST_REQUIRE(approve_queued(first) == 100);
  }
  BOOST_TEST(buffers_of_a_poll(first, "late") <= at_first + 30);
}

BOOST_AUTO_TEST_SUITE_END()
