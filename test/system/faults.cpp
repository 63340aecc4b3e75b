// A full disk, a cancelled statement and a killed worker leave everything consistent.
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <map>
#include <random>

#include "payments.h"

using namespace support;

namespace {

// Runs a command where `folder` is a small disk, which nobody else sees and which ends with the command's
// processes. Without root that takes a user namespace, and a second one to be oneself again.
std::string on_small_disk(const std::string& folder, const std::string& command) {
  const std::string self = std::to_string(geteuid());
  const bool root = geteuid() == 0;
  return std::string("unshare ") + (root ? "-m" : "-rm") +
         " sh -c 'mount -t tmpfs -o size=24m,mode=700,uid=" + (root ? "$(id -u nobody)" : "0") + " disk " +
         folder + " && " +
         (root ? "" : "unshare --map-user=" + self + " --map-group=" + std::to_string(getegid()) + " ") +
         command + "'";
}

boost::test_tools::assertion_result can_mount(boost::unit_test::test_unit_id /*test*/) {
  if (std::system((on_small_disk("/mnt", "true") + " 2>/dev/null").c_str()) == 0) return true;
  std::puts("skipped the full disk: this system allows no private mount");
  return false;
}

struct Server {
  Cluster server{{"idempotency.maintenance_interval = 0", "fsync = off"}};
  Connection client = server.connect();

  Server() { set_up_payments(client); }

  void reconnect_after_crash() {
    BOOST_REQUIRE(eventually([&] { return client.state_of("SELECT") != "00000"; }));
    BOOST_REQUIRE(eventually([&] {
      PQreset(client.handle());
      return client.state_of("SET client_min_messages = error") == "00000";
    }));
  }
};

// The worker stops in the middle of a batch, at the fifth of ten lines, until the lock is released.
struct StalledWorker : Server {
  static constexpr int payments = 10;
  int worker = 0;

  StalledWorker() {
    client.run(R"(
      CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
      AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
      CREATE TRIGGER stall AFTER INSERT ON idempotency.charge_history
      FOR EACH ROW WHEN (new.event = 'settled' AND new.charge_id = 'p5.') EXECUTE FUNCTION stall();
      SELECT pg_advisory_lock(1);
      SELECT idem_settlement_import('bank', 'reference,type,amount,currency,date'
        || string_agg(format(E'\ncp%s.,capture,1.00,USD,2027-01-04', n), '')) FROM generate_series(1, 10) n)");
    for (int number = 1; number <= payments; ++number) Payment(number).finish(client);
    add_expired_keys(client, 100);
    client.run("ALTER SYSTEM SET idempotency.maintenance_interval = 10");
    client.run("SELECT pg_reload_conf()");
    const std::string stalled = " FROM pg_stat_activity WHERE wait_event = 'advisory'";
    BOOST_REQUIRE(becomes_true(client, "SELECT backend_type = 'idempotency worker'" + stalled));
    worker = static_cast<int>(client.number("SELECT pid" + stalled));
  }

  void check_batch_undone() {
    BOOST_TEST(client.number("SELECT sum(settled) FROM idempotency.charges") == 0);
    BOOST_TEST(stored_keys(client) == payments, "key expiry is a job of its own, which had committed");
  }

  void check_next_worker_finishes() {
    client.run("SELECT pg_advisory_unlock_all(), idem_lookup('s', 'k')");
    BOOST_TEST(becomes_true(client, "SELECT bool_and(reconciled) FROM idempotency.settlement_files"));
    BOOST_TEST(stored_keys(client) == payments);
    check_paid_once(client, payments);
  }
};

// Takes the next step, unless it fails with that SQLSTATE.
bool try_step(Payment& payment, Connection& client, const std::string& state) {
  try {
    payment.step(client);
    return true;
  } catch (const SqlError& error) {
    if (error.state() != state) throw;
    return false;
  }
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(faults, Server)

BOOST_AUTO_TEST_CASE(tables_on_a_full_disk, *boost::unit_test::precondition(can_mount)) {
  const std::string disk = server.socket_folder() + "/disk";
  server.control("stop");
  shell("mkdir " + disk + " && " +
        on_small_disk(disk, "\"" PROJECT_ROOT "/test/support/cluster.sh\" start $(basename " +
                                server.socket_folder() + ")"));
  Connection admin = server.connect();
  admin.run("CREATE TABLESPACE small LOCATION '" + disk + "'");
  const Database database(server.options(), "TABLESPACE small");
  client = database.connect();
  set_up_payments(client);
  const auto write_filler = [&](int lines) {
    return admin.state_of("COPY (SELECT repeat('x', 1000) FROM generate_series(1, " + std::to_string(lines) +
                          ")) TO '" + disk + "/filler'");
  };

  // Each table and index runs out of room at some point, in whichever step writes to it.
  constexpr int payments = 100;
  std::map<std::string, int> failures;
  BOOST_REQUIRE_EQUAL(write_filler(30000), "53100");
  for (int number = 0; number < payments; ++number) {
    for (Payment payment(number); !payment.done();) {
      const std::string step = payment.next_step();
      if (try_step(payment, client, "53100")) continue;
      ++failures[step];
      write_filler(0);
      payment.step(client);
      write_filler(30000);
    }
  }
  write_filler(0);
  for (const std::string step : {"claim", "create", "command", "begin", "webhook", "finish", "import"})
    BOOST_TEST(failures[step] > 0, step);
  check_paid_once(client, payments);
}

// A backend that can't write the log takes the server down. A limit on file size does that as a full disk
// would.
BOOST_AUTO_TEST_CASE(a_log_that_cannot_be_written) {
  std::vector<Payment> payments;
  for (const std::string step : {"claim", "begin", "webhook", "finish"}) {
    Payment& payment = payments.emplace_back(static_cast<int>(payments.size())).run_until(client, step);
    client.run("COPY (SELECT WHERE false) TO PROGRAM 'prlimit --fsize=1000000 --pid " +
               std::to_string(client.backend_pid()) + "'");
    // The WAL writer may happen to write one commit for it.
    BOOST_CHECK_THROW(payment.finish(client), SqlError);
    reconnect_after_crash();
    BOOST_TEST(payment.lost_steps(client) == "");
    payment.finish(client);
  }
  BOOST_TEST(server.log().find("File too large") != std::string::npos);
  check_paid_once(client, payments.size());
}

BOOST_AUTO_TEST_CASE(statements_cancelled_at_random) {
  std::map<std::string, int> cancels;
  const auto enough = [&] {
    return std::ranges::all_of(payment_steps,
                               [&](const PaymentStep& step) { return cancels[step.name] >= 20; });
  };
  int payments = 0;
  const int backend = client.backend_pid();
  {
    const std::jthread canceller([&](const std::stop_token& stop) {
      std::random_device random;
      while (!stop.stop_requested()) {
        // Now and then a long pause, so that every step gets through on a slow machine too.
        std::this_thread::sleep_for(
            std::chrono::microseconds{random() % (random() % 1000 == 0 ? 200'000 : 1500)});
        kill(backend, SIGINT);  // what pg_cancel_backend sends
      }
    });
    while (!enough() && payments < 50'000) {
      for (Payment payment(++payments); !payment.done();) {
        if (!try_step(payment, client, "57014")) ++cancels[payment.next_step()];
      }
    }
  }
  BOOST_TEST(enough());
  Connection fresh = server.connect();
  BOOST_TEST(fresh.number("SELECT count(*) FROM pg_locks WHERE pid = $1", {backend}) == 0);
  check_paid_once(fresh, payments);
}

BOOST_FIXTURE_TEST_CASE(a_worker_terminated_in_a_batch, StalledWorker) {
  BOOST_TEST(client.value("SELECT pg_terminate_backend($1, 60000)", {worker}) == "t");
  check_batch_undone();
  check_next_worker_finishes();
}

BOOST_FIXTURE_TEST_CASE(a_worker_killed_in_a_batch, StalledWorker) {
  BOOST_REQUIRE(kill(worker, SIGKILL) == 0);
  reconnect_after_crash();
  check_batch_undone();
  check_next_worker_finishes();
}

BOOST_AUTO_TEST_SUITE_END()
