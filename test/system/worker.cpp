// The background worker, each test on a server of its own.
#include <array>

#include "keys_fixture.h"

using namespace support;

namespace {

const std::string often = "idempotency.maintenance_interval = '50ms'";
const std::string preload = "shared_preload_libraries = 'idempotency'";
const std::string launchers = " FROM pg_stat_activity WHERE backend_type = 'idempotency launcher'";

// Only time can show that something does not happen. This is ten intervals, and a slow machine still passes.
void let_intervals_pass() { std::this_thread::sleep_for(std::chrono::milliseconds{500}); }

bool has_one_launcher(Connection& client) { return becomes_true(client, "SELECT count(*) = 1" + launchers); }

void check_reclaims_everywhere(const Cluster& server) {
  const std::array<Database, 3> databases{Database(server.options()), Database(server.options()),
                                          Database(server.options(), "TEMPLATE template0 LOCALE 'C'")};
  for (const Database& database : databases) {
    Connection client = database.connect();
    claim(client, "live");
    // More than one batch, and one that falls due only after the database has gone idle.
    add_expired_keys(client, 10'500);
    add_keys(client, "soon", 1, "1 second");
  }
  for (const Database& database : databases) {
    Connection client = database.connect();
    BOOST_TEST(becomes_true(client, "SELECT array_agg(key) = '{live}' FROM idempotency.keys"));
  }
  BOOST_TEST(server.log().find("ERROR") == std::string::npos, server.log());
}

void check_one_launcher(const Cluster& server) {
  const Database database(server.options());
  Connection client = database.connect();
  const auto use_at_once = [&] {
    in_parallel(8, [&](int) { database.connect().run("SELECT idem_lookup('s', 'k')"); });
  };
  for (int life = 0; life < 2; ++life) {
    BOOST_REQUIRE(eventually([&] {
      use_at_once();
      return client.number("SELECT count(*)" + launchers) > 0;
    }));
    // Use goes on for longer than the least time between two launches.
    for (int turn = 0; turn < 3; ++turn) {
      use_at_once();
      let_intervals_pass();
    }
    BOOST_TEST(client.number("SELECT count(*)" + launchers) == 1);
    add_expired_keys(client, 1);
    BOOST_TEST(becomes_empty(client));
    BOOST_TEST(client.value("SELECT pg_terminate_backend(pid, 60000)" + launchers) == "t");
  }
}

struct Served {
  Cluster server{{often, "fsync = off"}};
  Connection admin = server.connect();
  Database database{server.options()};

  void require_worker_waiting(const std::string& kind) {
    BOOST_REQUIRE(becomes_true(admin, R"(
      SELECT count(*) = 1 FROM pg_stat_activity
      WHERE backend_type = 'idempotency worker' AND datname = $1 AND wait_event_type = $2)",
                               {database.name(), kind}));
  }

  // Makes every sweep run a statement that never ends by itself, with no client connected.
  void stall_sweeps(const std::string& statement) const {
    database.connect().run(R"(
      CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
      AS 'BEGIN IF current_database() <> ''copy'' THEN )" +
                           statement + R"(; END IF; RETURN NULL; END';
      CREATE TRIGGER stall BEFORE DELETE ON idempotency.keys EXECUTE FUNCTION stall();
      SELECT idem_once('s', 'k', '1 microsecond'))");
  }

  void check_gives_way(const std::string& kind) {
    require_worker_waiting(kind);
    BOOST_TEST(admin.state_of("CREATE DATABASE copy TEMPLATE " + database.name()) == "00000");
    require_worker_waiting(kind);
    BOOST_TEST(admin.state_of("DROP DATABASE " + database.name()) == "00000");
    Connection copy = server.connect("copy");
    BOOST_TEST(becomes_empty(copy));
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(worker)

BOOST_AUTO_TEST_CASE(first_use_starts_it_for_every_database) { check_reclaims_everywhere(Cluster({often})); }

BOOST_AUTO_TEST_CASE(preloaded_it_serves_every_database) {
  check_reclaims_everywhere(Cluster({often, preload}));
}

BOOST_AUTO_TEST_CASE(there_is_one_launcher_from_first_use) { check_one_launcher(Cluster({often})); }

BOOST_AUTO_TEST_CASE(there_is_one_launcher_when_preloaded) { check_one_launcher(Cluster({often, preload})); }

BOOST_AUTO_TEST_CASE(interval_zero_turns_it_off_until_a_reload) {
  const Cluster server({often});
  const Database database(server.options());
  Connection client = database.connect();
  const auto set_interval = [&](const std::string& interval) {
    client.run("ALTER SYSTEM SET idempotency.maintenance_interval = '" + interval + "'");
    client.run("SELECT pg_reload_conf()");
  };
  add_expired_keys(client, 1);
  BOOST_TEST(becomes_empty(client));

  set_interval("0");
  BOOST_TEST(eventually([&] {
    add_expired_keys(client, 1);
    let_intervals_pass();
    return stored_keys(client) == 1;
  }));
  set_interval("50ms");
  BOOST_TEST(becomes_empty(client));
}

BOOST_FIXTURE_TEST_CASE(after_a_restart_use_in_one_database_serves_the_others, Served) {
  const Database other(server.options());
  database.connect().run(R"(
    INSERT INTO idempotency.keys (created_at, expires_at, sweep_at, completed_at, attempt, scope, key)
    VALUES (now(), now(), now(), now(), 0, 's', 'k'))");
  server.control("stop");
  server.control("start");
  other.connect().run("SELECT idem_lookup('s', 'k')");
  Connection client = database.connect();
  BOOST_TEST(becomes_empty(client));
}

BOOST_FIXTURE_TEST_CASE(it_ignores_settings_meant_for_applications, Served) {
  Connection client = database.connect();
  admin.run("CREATE ROLE application");
  for (const std::string setting : {"default_transaction_read_only = on", "search_path = nowhere",
                                    "default_transaction_isolation = serializable", "role = application"}) {
    admin.run("ALTER DATABASE " + database.name() + " SET " + setting);
  }
  add_expired_keys(client, 1);
  BOOST_TEST(becomes_empty(client));
}

BOOST_FIXTURE_TEST_CASE(a_locked_table_does_not_starve_other_databases, Served) {
  Connection locker = database.connect();
  add_expired_keys(locker, 1);
  locker.run("BEGIN; LOCK idempotency.keys; SELECT idem_once('s', 'k', '1 microsecond')");
  require_worker_waiting("Lock");
  const Database other(server.options());
  Connection client = other.connect();
  add_expired_keys(client, 1);
  BOOST_TEST(becomes_empty(client));
  locker.run("COMMIT");
  BOOST_TEST(becomes_empty(locker));
}

BOOST_FIXTURE_TEST_CASE(visits_never_block_templates_or_drops, Served) {
  for (int turn = 0; turn < 5; ++turn) {
    database.connect().run("SELECT idem_once('s', 'k', '1 microsecond')");
    BOOST_TEST(admin.state_of("CREATE DATABASE copy TEMPLATE " + database.name()) == "00000");
    server.connect("copy").run("SELECT idem_once('s', 'j', '1 microsecond')");
    BOOST_TEST(admin.state_of("DROP DATABASE copy") == "00000");
  }
  BOOST_TEST(has_one_launcher(admin));
}

BOOST_FIXTURE_TEST_CASE(a_busy_visit_gives_way, Served) {
  stall_sweeps("PERFORM pg_sleep(600)");
  check_gives_way("Timeout");
}

// A shared catalog, so that the lock's holder is not itself connected to the database.
BOOST_FIXTURE_TEST_CASE(a_blocked_visit_gives_way, Served) {
  Connection locker = server.connect();
  locker.run("BEGIN; LOCK pg_replication_origin IN SHARE MODE");
  stall_sweeps("LOCK pg_replication_origin");
  check_gives_way("Lock");
}

BOOST_AUTO_TEST_CASE(it_runs_on_a_standby_only_after_promotion) {
  const Cluster primary({often, preload});
  primary.connect().run("CREATE EXTENSION idempotency");
  const Cluster standby(Cluster::StandbyOf{primary});
  Connection client = standby.connect();
  client.run("SELECT idem_lookup('s', 'k')");
  let_intervals_pass();
  BOOST_TEST(client.number("SELECT count(*) FROM pg_stat_activity WHERE backend_type ~ 'idempotency'") == 0);

  standby.control("promote");
  BOOST_TEST(has_one_launcher(client));
  add_expired_keys(client, 1);
  BOOST_TEST(becomes_empty(client));
}

BOOST_AUTO_TEST_CASE(calls_work_with_no_worker_slot) {
  const Cluster server({often, "max_worker_processes = 0"});
  const Database database(server.options());
  Connection client = database.connect();
  add_expired_keys(client, 1);
  BOOST_TEST(server.log().find("no background worker slot") != std::string::npos);
  client.run("CALL idem_maintain()");
  BOOST_TEST(stored_keys(client) == 0);
}

BOOST_AUTO_TEST_SUITE_END()
