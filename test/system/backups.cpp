// A dump brings back every row and grant.
#include "keys_fixture.h"

namespace {

using namespace support;

const std::string some_of_everything = R"(
  SELECT idem_grant('shop_app'), idem_once('queue', 'message');
  SELECT idem_complete('alice', 'k', token, '\x00ff'::bytea) FROM idem_claim('alice', 'k', 'request', trace_id => 't');
  INSERT INTO idempotency.acquirers (name, currencies) VALUES ('bank', '{USD}');
  SELECT idem_charge_create('shop', 'c', 100, 'USD'), idem_trace_note('t', 'checked');
  SELECT idem_charge_transition('shop', 'c', 'authorize', 'a');
  SELECT idem_attempt_begin('shop', 'c', 'a');
  SELECT idem_charge_transition('shop', 'early', 'captured', 'c');
  SELECT idem_charge_changes('shipping');
  INSERT INTO idempotency.webhook_schemes (name, header) VALUES ('github', 'X-Edited');
  INSERT INTO idempotency.webhook_endpoints (name, scheme) VALUES ('hook', 'adyen');
  SELECT idem_webhook_rotate('hook', '00112233445566778899AABBCCDDEEFF');
  SELECT idem_webhook_receive('hook', '{}', '{"notificationItems": [{"NotificationRequestItem": {
    "eventCode": "CAPTURE", "success": "true", "pspReference": "CAP1", "originalReference": "PAY1",
    "merchantAccountCode": "Shop", "amount": {"value": 1000, "currency": "EUR"},
    "additionalData": {"hmacSignature": "mhSMYw/2wNbnFNFY+t28nFNyMah9oi+wSzUBmkobTXo="}}}]}');
  INSERT INTO idempotency.settlement_formats (name) VALUES ('own');
  SELECT idem_settlement_import('bank', E'reference,type,amount,currency,date\nx,capture,1,USD,2027-01-04');
  SELECT idem_reconcile();)";

// Every table and sequence, found from the catalog, so that a new one can't be left out.
std::string contents_of(Connection& client) {
  const Result relations = client.run(R"(
    SELECT oid::regclass AS name, CASE relkind WHEN 'S' THEN 'last_value' ELSE 'r' END AS value FROM pg_class
    WHERE relnamespace = 'idempotency'::regnamespace AND relkind IN ('r', 'S') ORDER BY relname)");
  std::string contents;
  for (int row = 0; row < relations.size(); ++row) {
    const std::string name = relations.text("name", row);
    const std::string rows =
        client.value("SELECT " + relations.text("value", row) + "::text FROM " + name + " r ORDER BY 1");
    BOOST_TEST(!rows.empty(), name << " is empty");
    contents.append(name).append("\n").append(rows).append("\n");
  }
  return contents;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(backups)

BOOST_AUTO_TEST_CASE(every_kind_of_dump_restores_everything) {
  const Cluster server({"idempotency.maintenance_interval = 0"});
  server.connect().run("CREATE ROLE shop_app");
  const Database original(server.options());
  Connection source = original.connect();
  source.run(some_of_everything);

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
    BOOST_TEST(contents_of(restored) == contents_of(source));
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
