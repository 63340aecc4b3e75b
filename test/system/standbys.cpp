// Physical standbys: what they answer, and what a failover keeps.
#include <atomic>

#include "payments.h"

using namespace support;

namespace {

struct Primary {
  Cluster primary{{"idempotency.maintenance_interval = 0", "autovacuum = off", "fsync = off"}};
  Connection admin = primary.connect();

  Primary() { set_up_payments(admin); }

  // Commits begin to wait only when the checkpointer has seen the setting. The postmaster takes a new
  // connection only after it has signalled everyone, and the first checkpoint may have been under way by
  // then.
  void require_standby(const std::string& name) {
    admin.run("ALTER SYSTEM SET synchronous_standby_names = '" + name + "'");
    admin.run("SELECT pg_reload_conf()");
    BOOST_REQUIRE(becomes_true(admin, "SELECT current_setting('synchronous_standby_names') = $1", {name}));
    primary.connect().run("CHECKPOINT; CHECKPOINT");
  }

  Connection session(const std::string& synchronous_commit) const {
    return Connection(primary.options() + " options=-csynchronous_commit=" + synchronous_commit);
  }

  // False if the statement that the client was sent gets its answer instead.
  bool waits_for_standby(const Connection& client) {
    bool waiting = false;
    eventually([&] {
      waiting = admin.value("SELECT wait_event FROM pg_stat_activity WHERE pid = $1",
                            {client.backend_pid()}) == "SyncRep";
      return waiting || (PQconsumeInput(client.handle()) != 0 && PQisBusy(client.handle()) == 0);
    });
    return waiting;
  }

  // Runs a statement that must wait for the absent standby through a driver's cancels, and gets its answer by
  // dropping the requirement.
  std::string force(Connection& client, const std::string& sql) {
    BOOST_TEST_INFO_SCOPE(sql);
    const std::string standby = admin.value("SHOW synchronous_standby_names");
    client.send(sql);
    for (int cancels = 0; cancels < 3; ++cancels) {
      BOOST_REQUIRE_MESSAGE(waits_for_standby(client), "it answered after " << cancels << " cancels");
      const std::unique_ptr<PGcancel, void (*)(PGcancel*)> cancel(PQgetCancel(client.handle()), PQfreeCancel);
      std::array<char, 256> error{};
      BOOST_REQUIRE(PQcancel(cancel.get(), error.data(), error.size()) == 1);
    }
    BOOST_TEST(waits_for_standby(client));
    require_standby("");
    std::string answer = client.receive().table();
    require_standby(standby);
    return answer;
  }

  void check_failover_under_load(const std::string& synchronous_commit) {
    constexpr int clients = 6;
    const Cluster standby(Cluster::StandbyOf{primary});
    require_standby("*");
    std::vector<std::vector<Payment>> logs(clients);
    std::atomic<int> count = 0;
    std::atomic<int> paying = clients;
    in_parallel(clients + 1, [&](int index) {
      if (index < clients) {
        const std::shared_ptr<void> leave(nullptr, [&](void*) { --paying; });
        return pay_until_cut_off(session(synchronous_commit), logs[index], count);
      }
      // However slow the server is. If it crashes, the clients stop.
      eventually([&] { return count > 100 || paying == 0; }, std::chrono::minutes{10});
      // With the standby behind, a commit that didn't wait for it is lost for certain.
      standby.control("kill");
      primary.control("kill");
    });
    standby.control("start");
    standby.control("promote");

    Connection client = standby.connect();
    for (auto& log : logs) {
      for (Payment& payment : log) {
        BOOST_REQUIRE_EQUAL(payment.lost_steps(client), "");
        payment.finish(client);
      }
    }
    BOOST_TEST(count > 100);
    check_paid_once(client, count);
  }

  static void pay_until_cut_off(Connection client, std::vector<Payment>& log, std::atomic<int>& count) {
    try {
      while (count < 10000) log.emplace_back(++count).finish(client);
    } catch (const SqlError&) {
      if (PQstatus(client.handle()) == CONNECTION_OK) throw;
    }
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(standbys, Primary)

BOOST_AUTO_TEST_CASE(every_lookup_gives_what_the_primary_gives) {
  Payment(1).finish(admin);
  Payment(2).run_until(admin, "finish");
  admin.run(R"(
    SET idempotency.review_deadline = '1ms';
    UPDATE idempotency.acquirers SET settlement_delay = '1 microsecond';
    SELECT idem_charge_transition('s', 'early', 'captured', 'c'), idem_webhook_receive('hook', '{}', capture_event('x'));
    SELECT idem_settlement_import('bank', settlement_file('unknown')), idem_reconcile())");
  const Cluster standby(Cluster::StandbyOf{primary});
  Connection reader = standby.connect();

  for (const std::string source :
       {"idem_lookup('s', 'p1.')", "idem_key(1)", "idem_charge_lookup('s', 'p1.')",
        "idem_charge_operations('s', 'p2.')", "idem_trace('p1.')",
        "idem_webhook_verify('adyen', '6b6579', '{}', capture_event('x'))", "idempotency.stuck_keys",
        "idempotency.reviews", "idempotency.discrepancies", "idempotency.unmatched_events",
        "idempotency.alerts", "idempotency.acquirer_stats"}) {
    const std::string query = "SELECT r::text FROM " + source + " r ORDER BY 1";
    BOOST_TEST(reader.value(query) != "", source);
    BOOST_TEST(reader.value(query) == admin.value(query));
  }
  BOOST_TEST(reader.value("SELECT idem_metrics() ~ 'idempotency_recent_calls{acquirer=\"bank\"'") == "t");
  const Result views = reader.run("SELECT viewname FROM pg_views WHERE schemaname = 'idempotency'");
  for (int row = 0; row < views.size(); ++row) {
    const std::string name = views.text("viewname", row);
    BOOST_TEST(reader.state_of("TABLE idempotency." + name) == "00000", name);
  }
}

// From the catalog, so that a new function is a write until it is listed as a lookup.
BOOST_AUTO_TEST_CASE(every_other_function_is_refused) {
  const Cluster standby(Cluster::StandbyOf{primary});
  Connection reader = standby.connect();
  const Result calls = reader.run(R"(
    SELECT format('%s %s(%s)', CASE prokind WHEN 'p' THEN 'CALL' ELSE 'SELECT' END, proname,
                  array_to_string(array_fill('NULL'::text, ARRAY[pronargs - pronargdefaults]), ', ')) AS call
    FROM pg_proc JOIN idempotency.admin_access ON name = proname WHERE proname LIKE 'idem\_%' AND proname <> ALL (
      '{idem_lookup, idem_key, idem_charge_lookup, idem_charge_operations, idem_trace, idem_metrics, idem_webhook_verify,
        idem_currency_exponent, idem_acquirer_history}')
    UNION ALL VALUES ($$SELECT idem_grant('pg_monitor')$$), ($$SELECT idem_revoke('pg_monitor')$$))");
  BOOST_TEST(calls.size() > 20);
  for (int row = 0; row < calls.size(); ++row)
    BOOST_TEST(reader.state_of(calls.text("call", row)) == "25006", calls.text("call", row));
}

BOOST_AUTO_TEST_CASE(a_synchronous_failover_loses_nothing_acknowledged) { check_failover_under_load("on"); }

BOOST_AUTO_TEST_CASE(nor_with_synchronous_commit_off) { check_failover_under_load("off"); }

// The first commit is visible on the primary alone. Its repeat writes nothing, but promises as much.
BOOST_AUTO_TEST_CASE(no_step_or_repeat_of_it_is_answered_without_the_standby) {
  require_standby("absent");
  int number = 0;
  for (const std::string level : {"on", "remote_write", "remote_apply", "off"}) {
    BOOST_TEST_INFO_SCOPE(level);
    Connection client = session(level);
    for (Payment payment(++number); !payment.done();) {
      force(client, payment.next_call());
      payment.acknowledge(force(client, payment.next_call()));
    }
    BOOST_TEST(force(client, "SELECT idem_once('s', '" + level + "')") == "t");
    BOOST_TEST(force(client, "SELECT idem_once('s', '" + level + "')") == "f");
    BOOST_TEST(force(client, "SELECT event FROM idem_charge_changes('shipping', 1)") == "created");
  }
}

BOOST_AUTO_TEST_CASE(a_waiting_repeat_is_answered_when_the_standby_returns) {
  const Cluster standby(Cluster::StandbyOf{primary});
  require_standby("*");
  standby.control("stop");
  Connection client = session("on");
  force(client, "SELECT idem_once('s', 'k')");
  client.send("SELECT idem_once('s', 'k')");
  BOOST_TEST(waits_for_standby(client));
  standby.control("start");
  BOOST_TEST(client.receive().table() == "f");
  primary.control("kill");
  standby.control("promote");
  BOOST_TEST(standby.connect().value("SELECT idem_once('s', 'k')") == "f");
}

BOOST_AUTO_TEST_CASE(local_commits_and_lookups_do_not_wait) {
  require_standby("absent");
  Connection local = session("local");
  local.send("SELECT idem_once('s', 'k')");
  BOOST_REQUIRE(!waits_for_standby(local));
  Connection reader = session("on");
  reader.send("SELECT state FROM idem_lookup('s', 'k')");
  BOOST_REQUIRE(!waits_for_standby(reader));
  BOOST_TEST(reader.receive().table() == "completed");
}

BOOST_AUTO_TEST_CASE(a_command_that_an_asynchronous_failover_lost_gets_the_same_key) {
  const Cluster standby(Cluster::StandbyOf{primary});
  standby.control("stop");
  Payment payment(1);
  payment.finish(admin);
  const std::string provider_key =
      "SELECT provider_key FROM idempotency.charge_history WHERE event = 'authorize'";
  const std::string first_key = admin.value(provider_key);
  primary.control("kill");
  standby.control("start");
  standby.control("promote");

  Connection client = standby.connect();
  BOOST_TEST(payment.lost_steps(client) == "claim create command begin webhook finish import complete ");
  Payment retry(1);
  BOOST_TEST(client.value(retry.run_until(client, "begin").next_call()) == "send");
  BOOST_TEST(client.value(provider_key) == first_key);
  // If nobody retries, the acquirer's file has a line that no charge explains.
  client.run("SELECT idem_settlement_import('bank', settlement_file('p1.'))");
  BOOST_TEST(client.value("SELECT * FROM idem_reconcile()") == "missing_internally|1");
}

BOOST_AUTO_TEST_SUITE_END()
