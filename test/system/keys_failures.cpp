// Clients and servers that go away, and standbys.
#include <atomic>

#include "keys_fixture.h"

using namespace support;

namespace {

// Never flushes WAL unasked while a test runs, so a commit that didn't wait is lost for certain.
std::vector<std::string> lazy_server(const std::string& synchronous_commit) {
  return {"synchronous_commit = " + synchronous_commit, "wal_writer_delay = 10s", "autovacuum = off",
          "idempotency.maintenance_interval = 0"};
}

Connection install(const Cluster& server) {
  Connection client = server.connect();
  client.run("CREATE EXTENSION idempotency");
  client.run("CHECKPOINT");
  return client;
}

Connection crash_and_recover(const Cluster& server) {
  server.control("kill");
  server.control("start");
  return server.connect();
}

struct Acknowledged {
  std::string key;
  std::string downstream_key;
  bool completed = false;
};

// Completes every other key that it claims, until the server dies.
void pay_until_cut_off(Connection& client, std::vector<Acknowledged>& log, std::atomic<int>& count) {
  try {
    for (int turn = 0; turn < 100000; ++turn) {
      const std::string key = std::to_string(++count);
      const Result answer = claim(client, key);
      log.push_back({key, answer.text("downstream_key")});
      if (turn % 2 == 0) continue;
      complete(client, key, answer.text("token"));
      log.back().completed = true;
    }
  } catch (const SqlError&) {
    if (PQstatus(client.handle()) == CONNECTION_OK) throw;
  }
}

bool survived(Connection& client, const Acknowledged& entry) {
  const Result found = client.run("SELECT * FROM idem_lookup('s', $1)", {entry.key});
  return found.size() == 1 && found.text("downstream_key") == entry.downstream_key &&
         (!entry.completed || found.optional("response") == entry.key);
}

void check_kill_under_load(const std::string& synchronous_commit) {
  constexpr int clients = 8;
  const Cluster server(lazy_server(synchronous_commit));
  install(server);
  std::vector<std::vector<Acknowledged>> logs(clients);
  std::vector<Connection> connections;
  connections.reserve(clients);
  for (int index = 0; index < clients; ++index) connections.push_back(server.connect());
  std::atomic<int> count = 0;
  in_parallel(clients + 1, [&](int index) {
    if (index < clients) return pay_until_cut_off(connections[index], logs[index], count);
    eventually([&] { return count > 1000; });
    server.control("kill");
  });
  server.control("start");

  Connection client = server.connect();
  int lost = 0;
  for (const auto& log : logs) {
    for (const Acknowledged& entry : log) lost += survived(client, entry) ? 0 : 1;
  }
  BOOST_TEST(count > 1000);
  BOOST_TEST(lost == 0);
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(keys_clients, KeysFixture)

BOOST_AUTO_TEST_CASE(each_step_may_use_another_connection) {
  const auto fresh = [&](const std::string& sql, const Parameters& parameters = {}) {
    return database.connect().value(sql, parameters);
  };
  const std::string token = fresh("SELECT token FROM idem_claim('s', 'k', 'request')");
  fresh("SELECT idem_extend('s', 'k', $1)", {token});
  fresh("SELECT idem_checkpoint('s', 'k', $1, '1')", {token});
  // A token must still work once its row is frozen and has moved.
  fresh("VACUUM (FULL, FREEZE) idempotency.keys");
  fresh("SELECT idem_complete('s', 'k', $1, 'done')", {token});
  BOOST_TEST(fresh("SELECT outcome, response FROM idem_claim('s', 'k', 'request')") == "replay|done");
}

BOOST_AUTO_TEST_CASE(a_client_that_vanishes_before_commit_leaves_no_trace) {
  {
    Connection doomed = database.connect();
    doomed.run("BEGIN");
    complete(doomed, "k", claim(doomed, "k").text("token"));
  }
  BOOST_TEST(claim(second, "k", "60").text("outcome") == "claimed");
}

BOOST_AUTO_TEST_CASE(a_client_killed_after_commit_is_taken_over_and_fenced) {
  const Result lost = first.run("SELECT * FROM idem_claim('s', 'k', 'request', lease => '100 ms')");
  observer.run("SELECT pg_terminate_backend($1)", {first.backend_pid()});
  const Result successor = claim(second, "k", "60");
  BOOST_TEST(successor.text("outcome") == "taken_over");
  BOOST_TEST(successor.text("downstream_key") == lost.text("downstream_key"));
  BOOST_TEST(observer.state_of("SELECT idem_complete('s', 'k', $1)", {lost.text("token")}) == "ID001");
}

BOOST_AUTO_TEST_CASE(a_backend_terminated_inside_a_call_harms_no_other) {
  const std::string token = claim(first, "k").text("token");
  first.run("BEGIN; SELECT FROM idempotency.keys FOR UPDATE");
  second.send("SELECT idem_complete('s', 'k', $1, 'never')", {token});
  require_waiting(second, "Lock");
  BOOST_TEST(observer.value("SELECT pg_terminate_backend($1, 60000)", {second.backend_pid()}) == "t");
  BOOST_TEST(received_state(second) == "57P01");
  first.run("COMMIT");
  complete(first, "k", token);
  BOOST_TEST(claim(first, "k").text("response") == "k");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(keys_durability)

BOOST_AUTO_TEST_CASE(a_kill_under_load_loses_nothing_acknowledged) { check_kill_under_load("on"); }

BOOST_AUTO_TEST_CASE(nor_with_synchronous_commit_off) { check_kill_under_load("off"); }

// Under load one commit flushes another's WAL. Here each is the last before the crash.
BOOST_AUTO_TEST_CASE(the_last_commit_before_a_kill_survives) {
  const Cluster server(lazy_server("off"));
  Connection client = install(server);
  const std::string state = "SELECT state FROM idem_lookup('s', $1)";

  const std::string token = claim(client, "k").text("token");
  client = crash_and_recover(server);
  BOOST_REQUIRE_EQUAL(client.value(state, {"k"}), "in_progress");

  complete(client, "k", token);
  client = crash_and_recover(server);
  BOOST_TEST(client.value(state, {"k"}) == "completed");

  client.run("BEGIN; SELECT idem_once('s', 'j'); SET LOCAL synchronous_commit = off; COMMIT");
  client = crash_and_recover(server);
  BOOST_TEST(client.value(state, {"j"}) == "completed");
}

BOOST_AUTO_TEST_CASE(a_standby_answers_lookups_and_refuses_the_rest) {
  const Cluster primary;
  Connection writer = install(primary);
  const std::string token = claim(writer, "k").text("token");
  complete(writer, "done", claim(writer, "done").text("token"));
  const Cluster standby(Cluster::StandbyOf{primary});
  Connection reader = standby.connect();

  BOOST_TEST(reader.value("SELECT state, response FROM idem_lookup('s', 'done')") == "completed|done");
  BOOST_TEST(reader.value("SELECT idem_key(1)") == writer.value("SELECT idem_key(1)"));
  for (const std::string call :
       {"idem_claim('s', 'new', '')", "idem_claim('s', 'done', 'request')", "idem_complete('s', 'k', 't')",
        "idem_release('s', 'k', 't')", "idem_extend('s', 'k', 't')", "idem_checkpoint('s', 'k', 't', '1')",
        "idem_once('s', 'done')", "idem_once_many('s', '{}')", "idem_forget('s', 'none')",
        "idem_forget_scope('s')", "idem_expire()"}) {
    BOOST_TEST(reader.state_of("SELECT " + call) == "25006", call);
  }
  BOOST_TEST(reader.state_of("CALL idem_maintain()") == "25006");

  standby.control("promote");
  complete(reader, "k", token);
  BOOST_TEST(claim(reader, "k").text("outcome") == "replay");
}

BOOST_AUTO_TEST_SUITE_END()
