// A dump brings back every row and grant.
#include "keys_fixture.h"

namespace {

using namespace support;

std::string psql(const std::string& options) { return "psql -XqAt -v ON_ERROR_STOP=1 -d '" + options + "' "; }

std::string contents_of(const std::string& options) {
  return shell(psql(options) + "-f '" PROJECT_ROOT "/test/support/contents.sql' | " + psql(options));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(backups)

BOOST_AUTO_TEST_CASE(every_kind_of_dump_restores_everything) {
  const Cluster server({"idempotency.maintenance_interval = 0"});
  const Database original(server.options());
  shell(psql(original.options()) + "-f '" PROJECT_ROOT "/test/support/everything.sql'");
  const std::string contents = contents_of(original.options());
  BOOST_TEST(contents.find("is empty") == std::string::npos, contents);
  BOOST_TEST(contents.find("idempotency.keys") != std::string::npos);

  const std::string dump = "pg_dump -d '" + original.options() + "' ";
  const std::string target = " -d '" + server.options("restored") + "' ";
  const std::string folder = server.socket_folder() + "/dump";
  const std::vector<std::string> commands{
      dump + "| psql -Xq -v ON_ERROR_STOP=1" + target, dump + "-Fc | pg_restore -e" + target,
      dump + "-Fd -j2 -f " + folder + " && pg_restore -e -j2" + target + folder};
  for (const std::string& command : commands) {
    server.connect().run("CREATE DATABASE restored");
    shell(command);
    Connection restored = server.connect("restored");
    BOOST_TEST(contents_of(server.options("restored")) == contents);
    BOOST_TEST(
        restored.value("SET ROLE shop_app; SELECT response_bytes FROM idem_claim('alice', 'k', 'request')") ==
        "\\x00ff");
    BOOST_TEST(restored.state_of("SELECT idem_forget('alice', 'k')") == "42501");
    server.connect().run("DROP DATABASE restored WITH (FORCE)");
  }
}

BOOST_AUTO_TEST_CASE(the_worker_leaves_a_restore_alone_until_the_first_use) {
  const Cluster server({"shared_preload_libraries = idempotency", "idempotency.maintenance_interval = 10"});
  const Database restoring(server.options());
  const Database busy(server.options());
  Connection loader = restoring.connect();
  loader.run(
      R"(INSERT INTO idempotency.keys (scope, key, created_at, expires_at, sweep_at, completed_at, attempt)
                VALUES ('s', 'old', now(), now(), now(), now(), 1))");
  // Enough rounds that even an idle database would have had its visit.
  Connection client = busy.connect();
  for (int round = 0; round < 100; ++round) {
    add_expired_keys(client, 1);
    BOOST_REQUIRE(becomes_empty(client));
  }
  BOOST_TEST(stored_keys(loader) == 1);
  loader.run("SELECT idem_lookup('s', 'old')");
  BOOST_TEST(becomes_empty(loader));
}

BOOST_AUTO_TEST_SUITE_END()
