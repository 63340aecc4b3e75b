// Each housekeeping job has transactions of its own, and waits for no charge.
#include "payments.h"

using namespace support;

namespace {

struct Housekeeping {
  Cluster server{{"idempotency.maintenance_interval = 0", "max_prepared_transactions = 1", "fsync = off"}};
  Connection client = server.connect();

  Housekeeping() { set_up_payments(client); }

  void start_worker() {
    client.run("ALTER SYSTEM SET idempotency.maintenance_interval = '50ms'");
    client.run("SELECT pg_reload_conf()");
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(worker_jobs, Housekeeping)

BOOST_AUTO_TEST_CASE(a_prepared_transaction_holds_up_only_its_own_charge) {
  for (int number = 1; number <= 3; ++number) Payment(number).run_until(client, "import");
  client.run(
      "BEGIN; SELECT idem_charge_transition('s', 'p1.', 'refund', 'r', 1); PREPARE TRANSACTION 'stuck'");
  client.run(
      R"(SELECT idem_settlement_import('bank', settlement_file('p1.') || E'\ncp2.,capture,1.00,USD,2027-01-04'),
                       idem_settlement_import('bank', settlement_file('p3.')))");
  const std::string settled =
      "(SELECT string_agg(charge_id, '' ORDER BY charge_id) FROM idempotency.charges WHERE settled > 0)";
  start_worker();
  BOOST_TEST(becomes_true(client, "SELECT " + settled + " = 'p2.p3.'"));
  BOOST_TEST(client.value("TABLE idempotency.discrepancies") == "");
  client.run("COMMIT PREPARED 'stuck'");
  BOOST_TEST(becomes_true(client, "SELECT " + settled + " = 'p1.p2.p3.'"));
}

BOOST_AUTO_TEST_CASE(a_job_that_is_locked_out_alerts_until_it_runs_again) {
  Connection locker = server.connect();
  locker.run("BEGIN; LOCK idempotency.trace_notes");
  client.run("ALTER DATABASE postgres SET idempotency.trace_id = '" + std::string(300, 'x') + "'");
  Payment(1).finish(client);
  add_expired_keys(client, 1);
  start_worker();
  BOOST_TEST(becomes_true(
      client,
      "SELECT array_agg(subject) = '{purge_notes}' FROM idempotency.alerts WHERE kind = 'job_failing'"));
  BOOST_TEST(stored_keys(client) == 1);
  BOOST_TEST(client.value("SELECT settled FROM idempotency.charges") == "100");
  locker.run("COMMIT");
  BOOST_TEST(
      becomes_true(client, "SELECT NOT bool_or(failing) AND count(last_error) = 1 FROM idempotency.jobs"));
}

BOOST_AUTO_TEST_CASE(idem_maintain_commits_each_job_before_the_next) {
  add_expired_keys(client, 1);
  Connection locker = server.connect();
  locker.run("BEGIN; LOCK idempotency.webhook_events");
  Connection cron = server.connect();
  cron.send("CALL idem_maintain()");
  BOOST_TEST(becomes_empty(client));
  locker.run("COMMIT");
  cron.receive();
}

BOOST_AUTO_TEST_SUITE_END()
