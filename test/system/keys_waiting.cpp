// Waits, how they end, and the server's errors on their way through C++.
#include "keys_fixture.h"

using namespace support;

namespace {

const std::string patient_claim =
    "SELECT outcome, response FROM idem_claim('s', 'k', 'request', wait => '60s')";
const std::string once = "SELECT idem_once('s', 'k')";

struct Waiting : QuietKeysFixture {
  // Shorter than the wait, so that a claim that only wakes at its deadline fails.
  Waiting() { second.run("SET statement_timeout = '30s'"); }

  void start_waiting() {
    second.send(patient_claim);
    require_waiting(second, "Extension");
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(keys_waiting, Waiting)

BOOST_AUTO_TEST_CASE(wakes_when_a_committed_owner_completes) {
  const std::string token = claim(first, "k").text("token");
  start_waiting();
  complete(first, "k", token);
  BOOST_TEST(second.receive().table() == "replay|k");
}

BOOST_AUTO_TEST_CASE(wakes_when_an_uncommitted_owner_commits) {
  first.run("BEGIN");
  complete(first, "k", claim(first, "k").text("token"));
  start_waiting();
  first.run("COMMIT");
  BOOST_TEST(second.receive().table() == "replay|k");
}

BOOST_AUTO_TEST_CASE(wakes_when_the_owner_rolls_back_to_a_savepoint) {
  first.run("BEGIN; SAVEPOINT before");
  claim(first, "k");
  start_waiting();
  first.run("ROLLBACK TO before");
  BOOST_TEST(second.receive().table() == "claimed|");
}

BOOST_AUTO_TEST_CASE(wakes_when_the_owner_rolls_back) {
  first.run("BEGIN");
  claim(first, "k");
  start_waiting();
  first.run("ROLLBACK");
  BOOST_TEST(second.receive().table() == "claimed|");
}

BOOST_AUTO_TEST_CASE(wakes_when_the_owner_releases) {
  const std::string token = claim(first, "k").text("token");
  start_waiting();
  first.run("SELECT idem_release('s', 'k', $1)", {token});
  BOOST_TEST(second.receive().table() == "taken_over|");
}

BOOST_AUTO_TEST_CASE(is_bounded_whether_or_not_the_owner_has_committed) {
  first.run("BEGIN");
  claim(first, "k");
  BOOST_TEST(claim(second, "k", "50 ms").text("outcome") == "in_progress");
  first.run("COMMIT");
  BOOST_TEST(claim(second, "k", "50 ms").text("outcome") == "in_progress");
}

BOOST_AUTO_TEST_CASE(does_not_hold_up_other_duplicates) {
  first.run("BEGIN");
  claim(first, "k");
  second.send(once);
  require_waiting(second, "Lock");
  observer.run("SET statement_timeout = '20s'");
  BOOST_TEST(claim(observer, "k").text("outcome") == "in_progress");
  first.run("ROLLBACK");
  BOOST_TEST(second.receive().table() == "t");
}

BOOST_AUTO_TEST_CASE(can_be_cancelled) {
  const std::string token = claim(first, "k").text("token");
  start_waiting();
  cancel(second);
  BOOST_TEST(received_state(second) == "57014");
  complete(first, "k", token);
  BOOST_TEST(second.value(patient_claim) == "replay|k");
}

BOOST_AUTO_TEST_CASE(obeys_statement_timeout) {
  first.run("BEGIN; " + once);
  second.run("SET statement_timeout = '50ms'");
  BOOST_TEST(second.state_of(patient_claim) == "57014");
  BOOST_TEST(second.state_of(once) == "57014");
}

BOOST_AUTO_TEST_CASE(obeys_lock_timeout) {
  second.run("SET lock_timeout = '20ms'");
  first.run("BEGIN; " + once);
  BOOST_TEST(second.state_of(once) == "55P03");
  first.run("LOCK idempotency.keys");
  for (const std::string call : {"idem_claim('s', 'j', '')", "idem_lookup('s', 'j')", "idem_expire()"}) {
    BOOST_TEST(second.state_of("SELECT " + call) == "55P03", call);
  }
}

BOOST_AUTO_TEST_CASE(a_deadlock_is_reported_as_one) {
  first.run("BEGIN; SET LOCAL deadlock_timeout = '1h'; SELECT idem_once('s', 'j')");
  second.run("BEGIN; SET LOCAL deadlock_timeout = '10ms'; " + once);
  first.send(once);
  require_waiting(first, "Lock");
  BOOST_TEST(second.state_of("SELECT idem_once('s', 'j')") == "40P01");
  BOOST_TEST(first.receive().table() == "t");
}

// The row lock makes the error come from the deepest point: in the write, with everything else held.
BOOST_AUTO_TEST_CASE(a_caught_error_leaves_no_lock_or_setting_behind) {
  const std::string token = claim(first, "k").text("token");
  first.run("BEGIN; SELECT FROM idempotency.keys FOR UPDATE");
  const std::string settings =
      "SELECT name, setting FROM pg_settings WHERE name !~ '^idempotency' ORDER BY 1";
  second.run("BEGIN; SET LOCAL lock_timeout = '20ms'; SAVEPOINT before");
  const std::string before = second.value(settings);
  BOOST_TEST(second.state_of("SELECT idem_complete('s', 'k', $1)", {token}) == "55P03");
  second.run("ROLLBACK TO before");
  BOOST_TEST(second.value(settings) == before);
  BOOST_TEST(observer.number("SELECT count(*) FROM pg_locks WHERE locktype IN ('userlock', 'advisory')") ==
             0);
  first.run("COMMIT");
  complete(second, "k", token);
  second.run("COMMIT");
  BOOST_TEST(first.value(patient_claim) == "replay|k");
}

BOOST_AUTO_TEST_CASE(a_claim_outlasts_a_sweep_of_its_expired_key) {
  add_expired_keys(first, 1);
  BOOST_TEST(first.number("BEGIN; SELECT idem_expire()") == 1);
  second.send("SELECT outcome FROM idem_claim('s', 'old1', 'request', wait => '60s')");
  BOOST_REQUIRE(becomes_true(
      observer, "SELECT wait_event_type IN ('Lock', 'Extension') FROM pg_stat_activity WHERE pid = $1",
      {second.backend_pid()}));
  first.run("COMMIT");
  BOOST_TEST(second.receive().table() == "claimed");
}

// The duplicate arrives while the other transaction has only deleted the key, and is still there when that
// transaction becomes its owner.
BOOST_AUTO_TEST_CASE(is_bounded_when_a_sweeper_becomes_the_owner) {
  add_expired_keys(first, 1);
  first.run("BEGIN; SELECT idem_expire()");
  second.run("SET statement_timeout = '5s'");
  second.send("SELECT outcome FROM idem_claim('s', 'old1', 'request')");
  BOOST_REQUIRE(
      becomes_true(observer,
                   "SELECT query ~ 'idem_claim' AND wait_event_type IN ('Lock', 'Extension', 'Client') "
                   "FROM pg_stat_activity WHERE pid = $1",
                   {second.backend_pid()}));
  BOOST_TEST(claim(first, "old1").text("outcome") == "claimed");
  BOOST_TEST(second.receive().table() == "in_progress");
}

BOOST_AUTO_TEST_CASE(a_sweep_skips_a_key_that_is_being_claimed) {
  add_expired_keys(first, 2);
  first.run("BEGIN");
  claim(first, "old1");
  BOOST_TEST(second.number("SELECT idem_expire()") == 1);
}

BOOST_AUTO_TEST_SUITE_END()
