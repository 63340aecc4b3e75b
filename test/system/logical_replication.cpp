// Moving to another server with logical replication, by the steps in docs/operations.md.
#include "payments.h"

using namespace support;

namespace {

const std::string advance_sequences = R"(
  SELECT setval('idempotency.waiting_facts_id_seq', max(id)) FROM idempotency.waiting_facts;
  SELECT setval('idempotency.settlement_files_file_id_seq', max(file_id)) FROM idempotency.settlement_files)";

struct Pair {
  Cluster publisher{{"wal_level = logical", "idempotency.maintenance_interval = 0", "fsync = off"}};
  Cluster subscriber{{"shared_preload_libraries = idempotency", "idempotency.maintenance_interval = 10",
                      "wal_retrieve_retry_interval = 10", "fsync = off"}};
  Connection source = publisher.connect();
  Connection target = subscriber.connect();

  Pair() {
    set_up_payments(source);
    set_up_payments(target);
    target.run("TRUNCATE idempotency.acquirers, idempotency.webhook_endpoints, idempotency.webhook_secrets");
  }

  void subscribe() {
    source.run("CREATE PUBLICATION move FOR ALL TABLES");
    target.run("CREATE SUBSCRIPTION move CONNECTION '" + publisher.options() +
               " user=postgres' PUBLICATION move");
    BOOST_REQUIRE(becomes_true(target, "SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"));
  }

  // Some rows in every table, with a fact that waits, a file to reconcile, and a toasted value.
  void add_rows(int number) {
    Payment(number).finish(source);
    Payment(number + 1).run_until(source, "finish");
    source.run(std::regex_replace(R"(
      SELECT idem_trace_note('t', 'checked'), idem_charge_changes('shipping');
      INSERT INTO idempotency.webhook_schemes (name, header) VALUES ('#', 'Signature');
      INSERT INTO idempotency.settlement_formats (name) VALUES ('#');
      SELECT idem_settlement_import('bank', settlement_file('unknown#')), idem_reconcile();
      SELECT idem_checkpoint('s', '#', token, (SELECT jsonb_agg(md5(n::text)) FROM generate_series(1, 1000) n)),
             idem_complete('s', '#', token) FROM idem_claim('s', '#', '');
      SELECT idem_once('s', 'gone'), idem_forget('s', 'gone'))",
                                  std::regex("#"), std::to_string(number)));
  }

  void check_same_tables() {
    const Result tables = source.run("SELECT tablename FROM pg_tables WHERE schemaname = 'idempotency'");
    for (int row = 0; row < tables.size(); ++row) {
      const std::string query =
          "SELECT r::text FROM idempotency." + tables.text("tablename", row) + " r ORDER BY 1";
      const std::string rows = source.value(query);
      BOOST_TEST(rows != "", query);
      BOOST_REQUIRE_MESSAGE(eventually([&] { return target.value(query) == rows; }), query);
    }
  }

  void catch_up() {
    const std::string place = source.value("SELECT pg_current_wal_lsn()");
    BOOST_REQUIRE(becomes_true(source, "SELECT replay_lsn >= $1 FROM pg_stat_replication", {place}));
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(logical_replication, Pair)

BOOST_AUTO_TEST_CASE(every_table_is_copied_and_then_streamed) {
  add_rows(10);
  subscribe();
  check_same_tables();
  add_rows(20);
  check_same_tables();
  // A new sequence needs a line in the steps.
  BOOST_TEST(source.number("SELECT count(*) FROM pg_sequences WHERE schemaname = 'idempotency'") == 2);
}

// A history entry of its own would collide with the publisher's, and stop the subscription for good.
BOOST_AUTO_TEST_CASE(a_subscriber_leaves_housekeeping_to_the_publisher) {
  subscribe();
  Payment(1).finish(source);
  add_expired_keys(source, 1);
  catch_up();
  target.run("CALL idem_maintain()");
  BOOST_TEST(stored_keys(target) == 2);
  BOOST_REQUIRE_EQUAL(target.value("SELECT settled FROM idem_charge_lookup('s', 'p1.')"), "0");
  source.run("CALL idem_maintain()");
  BOOST_TEST(becomes_true(target, "SELECT settled = 100 FROM idem_charge_lookup('s', 'p1.')"));
  BOOST_TEST(stored_keys(target) == 1);
}

BOOST_AUTO_TEST_CASE(payments_go_on_from_any_step_after_a_switch_over) {
  std::vector<Payment> payments;
  subscribe();
  for (auto step = payment_steps.rbegin(); step != payment_steps.rend(); ++step)
    payments.emplace_back(static_cast<int>(payments.size())).run_until(source, step->name);
  catch_up();
  target.run("DROP SUBSCRIPTION move");
  BOOST_TEST(target.state_of("SELECT idem_settlement_import('bank', settlement_file('x'))") == "23505");
  target.run(advance_sequences);
  const std::string next_key = R"(
    SELECT idem_charge_create('s', 'next', 1, 'USD'), idem_charge_transition('s', 'next', 'authorize', 'a');
    SELECT provider_key FROM idem_charge_operations('s', 'next'))";
  target.run("BEGIN");
  BOOST_TEST(target.value(next_key) == source.value(next_key));
  target.run("ROLLBACK");

  for (auto payment = payments.rbegin(); payment != payments.rend(); ++payment) payment->finish(target);
  // Its own worker has taken over.
  BOOST_TEST(becomes_true(target, "SELECT bool_and(settled = 100) FROM idempotency.charges"));
  check_paid_once(target, payments.size());
}

BOOST_AUTO_TEST_SUITE_END()
