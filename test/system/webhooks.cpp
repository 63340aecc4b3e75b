// Webhooks and the server's log.
#include "keys_fixture.h"

using namespace support;

BOOST_FIXTURE_TEST_SUITE(webhooks, QuietKeysFixture)

BOOST_AUTO_TEST_CASE(no_error_or_log_shows_a_secret) {
  const auto fails_quietly = [&](const std::string& sql) {
    BOOST_CHECK_EXCEPTION(first.run(sql), SqlError, [](const SqlError& error) {
      return std::string(error.what()).find("hunter2") == std::string::npos;
    });
  };
  first.run(
      "INSERT INTO idempotency.webhook_endpoints (name, scheme) VALUES ('e', 'stripe'), ('a', 'adyen')");
  first.run("SELECT idem_webhook_rotate('e', 'whsec_hunter2')");
  for (const std::string call :
       {"rotate('a', 'hunter2')", "rotate('e', 'sk_hunter2')", "rotate('missing', 'hunter2')",
        "rotate('hunter2', 'e')", "rotate('e', 'hunter2', '-1 day')", "rotate('e', repeat('hunter2', 999))",
        "verify('hunter2', 'stripe', '{}', '')", "verify('adyen', 'hunter2', '{}', '')",
        "verify('stripe', 'hunter2', '{}', '{}'::jsonb)"}) {
    fails_quietly("SELECT idem_webhook_" + call);
  }
  // This error is the server's own, from a statement inside the call.
  second.run("BEGIN; SELECT idem_webhook_rotate('e', 'whsec_hunter2b')");
  first.run("SET lock_timeout = '1ms'");
  fails_quietly("SELECT idem_webhook_rotate('e', 'whsec_hunter2c')");
  first.run("SET default_transaction_read_only = on");
  fails_quietly("SELECT idem_webhook_rotate('e', 'whsec_hunter2d')");
  fails_quietly("SELECT 1 / 0 AS other_statements_are_logged");

  const std::string log = server.log();
  BOOST_TEST(log.find("other_statements_are_logged") != std::string::npos);
  BOOST_TEST(log.find("hunter2") == std::string::npos, log);
}

BOOST_AUTO_TEST_SUITE_END()
