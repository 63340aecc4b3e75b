// The database must be in UTF-8. Its clients need not be.
#include "payments.h"

using namespace support;

BOOST_FIXTURE_TEST_SUITE(encodings, KeysFixture)

BOOST_AUTO_TEST_CASE(a_database_in_another_encoding_is_refused) {
  for (const std::string encoding : {"LATIN1", "EUC_JP", "SQL_ASCII"}) {
    const std::string name = database.name() + "_other";
    const std::string create = "CREATE DATABASE " + name + " TEMPLATE template0 LOCALE 'C' ENCODING ";
    observer.run(create + encoding);
    BOOST_TEST(Connection("dbname=" + name).state_of("CREATE EXTENSION idempotency") == "0A000", encoding);
    observer.run("DROP DATABASE " + name + " WITH (FORCE)");
  }
}

BOOST_AUTO_TEST_CASE(a_client_in_another_encoding_has_the_same_keys_and_requests) {
  const std::string derive = "SELECT idem_key($1::text, jsonb_build_array($1::text))";
  const std::string claim = "SELECT * FROM idem_claim('s', $1, jsonb_build_array($1::text))";
  for (const auto& [encoding, text, utf8] :
       {std::array{"LATIN1", "caf\xe9", "café"}, {"EUC_JP", "\xc5\xec\xb5\xfe", "東京"}}) {
    PQsetClientEncoding(second.handle(), encoding);
    BOOST_TEST(second.value(derive, {text}) == first.value(derive, {utf8}));
    complete(first, utf8, first.run(claim, {utf8}).text("token"));
    BOOST_TEST(second.run(claim, {text}).text("response") == text);
  }
}

// Bytes that are no text must not reach a text column, where they would spoil every later dump.
BOOST_AUTO_TEST_CASE(a_webhook_is_kept_whatever_its_bytes) {
  set_up_payments(first);
  first.run(R"(INSERT INTO idempotency.webhook_endpoints (name, scheme) VALUES ('stripe', 'stripe');
               SELECT idem_webhook_rotate('stripe', 'key'))");
  const std::string receive = R"sql(
    SELECT outcome FROM decode(replace('{"id": "evt_#", "type": "payment_intent.payment_failed", "data": {"object":
      {"id": "pi_1", "currency": "usd", "last_payment_error": {"code": "#"}}}}', '#', $1), 'escape') body,
    concat(extract(epoch FROM now())::bigint) t,
    encode(hmac(convert_to(t || '.', 'UTF8') || body, 'key', 'sha256'), 'hex') mac,
    idem_webhook_receive('stripe', jsonb_build_object('Stripe-Signature', format('t=%s,v1=%s', t, mac)), body))sql";
  for (const auto& [text, outcome] : {std::array{"東京🙂", "deferred"},
                                      {R"(\\u0000)", "deferred"},
                                      {R"(\351)", "unhandled"},
                                      {R"(\000)", "unhandled"},
                                      {R"(\\ud800)", "unhandled"}}) {
    BOOST_TEST(first.value(receive, {text}) == outcome);
    BOOST_TEST(first.value(receive, {text}) == "duplicate");
  }
  BOOST_TEST(first.number(R"(
    SELECT count(convert_from(textsend(kept), 'UTF8'))
    FROM (SELECT e::text FROM idempotency.webhook_events e UNION ALL SELECT f::text FROM idempotency.waiting_facts f) t (kept))") ==
             7);
}

BOOST_AUTO_TEST_CASE(a_settlement_file_must_be_in_utf8) {
  set_up_payments(first);
  const std::string import = "SELECT idem_settlement_import('bank', convert_to(settlement_file('é'), $1))";
  BOOST_TEST(first.state_of(import, {"LATIN1"}) == "22P04");
  first.run(import, {"UTF8"});
  BOOST_TEST(first.value("SELECT reference FROM idempotency.settlement_lines") == "cé");
}

BOOST_AUTO_TEST_SUITE_END()
