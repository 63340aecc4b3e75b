// A real pg_cron in the worker's place. It has its own server, because version 1.4 hangs DROP DATABASE.
#include <fstream>

#include "keys_fixture.h"

using namespace support;

namespace {

boost::test_tools::assertion_result has_pg_cron(boost::unit_test::test_unit_id /*test*/) {
  boost::test_tools::assertion_result found =
      std::getenv("IDEM_SANDBOX") != nullptr &&
      Connection().number("SELECT count(*) FROM pg_available_extensions WHERE name = 'pg_cron'") == 1;
  found.message() << "this server has no pg_cron";
  return found;
}

Connection restart(const Cluster& server) {
  server.control("stop");
  server.control("start");
  return server.connect();
}

std::string job_in_the_manual() {
  std::ifstream page(PROJECT_ROOT "/docs/reconciliation.md");
  std::string line;
  while (std::getline(page, line) && line != "```cron") continue;
  std::getline(page, line, '`');
  return line;
}

void check_cron_maintains(const std::string& use_background_workers) {
  const Cluster server({"shared_preload_libraries = 'pg_cron'", "idempotency.maintenance_interval = 0",
                        "cron.use_background_workers = " + use_background_workers});
  // Its default, localhost, would be somebody else's server.
  server.connect().run("ALTER SYSTEM SET cron.host = '" + server.socket_folder() + "'");
  Connection client = restart(server);
  BOOST_REQUIRE_EQUAL(client.value("SHOW cron.host"), server.socket_folder());

  client.run("CREATE EXTENSION pg_cron; CREATE EXTENSION idempotency");
  add_expired_keys(client, 10'500);  // more than a batch, so that the procedure has to commit
  claim(client, "live");
  client.run("INSERT INTO idempotency.acquirers (name) VALUES ('bank')");
  client.run("SELECT idem_settlement_import('bank', $1)",
             {"reference,type,amount,currency,date\na,capture,1,USD,2027-01-04"});
  client.run(job_in_the_manual());
  // Any other schedule could mean a minute's wait.
  client.run("SELECT cron.alter_job(jobid, '@reboot') FROM cron.job");
  client = restart(server);

  BOOST_REQUIRE(
      becomes_true(client, "SELECT bool_or(status IN ('succeeded', 'failed')) FROM cron.job_run_details"));
  BOOST_TEST(client.value("SELECT return_message FROM cron.job_run_details WHERE status = 'failed'") == "");
  BOOST_TEST(client.value("SELECT string_agg(key, ',') = 'live' FROM idempotency.keys") == "t");
  BOOST_TEST(client.value("SELECT kind FROM idempotency.discrepancies") == "missing_internally");
}

}  // namespace

BOOST_AUTO_TEST_SUITE(worker_cron, *boost::unit_test::precondition(has_pg_cron))

BOOST_AUTO_TEST_CASE(maintains_through_a_connection) { check_cron_maintains("off"); }

BOOST_AUTO_TEST_CASE(maintains_through_a_background_worker) { check_cron_maintains("on"); }

BOOST_AUTO_TEST_SUITE_END()
