// Nothing that a caller defines reaches the extension's statements, in any function or view.
#include "payments.h"

using namespace support;

namespace {

// A namesake that fails, for every function, operator, type and relation that the extension could mean.
const std::string define_namesakes = R"sql(
  CREATE SCHEMA own;
  GRANT USAGE ON SCHEMA own TO PUBLIC;
  SET check_function_bodies = off;
  DO $$
  DECLARE
    homes CONSTANT oid[] := '{pg_catalog, idempotency}'::regnamespace[];
    definition text;
  BEGIN
    FOREACH definition IN ARRAY ARRAY(
      SELECT format('CREATE FUNCTION own.%I(%s) RETURNS boolean LANGUAGE plpgsql AS %L', proname,
                    oidvectortypes(proargtypes), format('BEGIN RAISE %L; END', 'called own.' || proname))
      FROM pg_proc WHERE pronamespace = ANY (homes) AND NOT 'internal'::regtype = ANY (proargtypes)
    ) || ARRAY(
      SELECT format('CREATE OPERATOR own.%s (FUNCTION = own.%I, %s RIGHTARG = %s)', oprname, proname,
                    'LEFTARG = ' || nullif(oprleft, 0)::regtype || ',', oprright::regtype)
      FROM pg_operator JOIN pg_proc p ON p.oid = oprcode WHERE oprnamespace = ANY (homes)
    ) || ARRAY(
      SELECT DISTINCT format('CREATE TEMP VIEW %I AS SELECT', typname)
      FROM pg_type WHERE typnamespace = ANY (homes) AND typname !~ '^_'
    ) LOOP
      BEGIN
        EXECUTE definition;
      EXCEPTION WHEN feature_not_supported OR undefined_function THEN NULL;  -- an argument that PL/pgSQL can't take
      END;
    END LOOP;
  END $$)sql";

// The rest of the functions. Their arguments are literals, which no search_path affects.
const std::vector<std::string> other_calls{
    "idem_lookup('s', 'p1.')",
    R"(idem_extend('s', 'k', token), idem_checkpoint('s', 'k', token, '1'), idem_release('s', 'k', token)
       FROM idem_claim('s', 'k', '{}'))",
    "idem_once('s', 'brief', '1 microsecond'), idem_once_many('s', '{m}')",
    "idem_key(1, 1.5, ROW(1), '{}'), idem_key('a')",
    "idem_expire(), idem_forget('s', 'm'), idem_forget_scope('none')",
    "idem_charge_lookup('s', 'p1.'), idem_charge_operations('s', 'p1.')",
    "idem_charge_create('s', 'c', 100, 'USD'), idem_charge_transition('s', 'c', 'authorize', 'a')",
    "idem_attempts_due()",
    "idem_charge_transition('s', 'c', 'authorized', 'a'), idem_charge_transition('s', 'c', 'captured', 'c')",
    "idem_charge_transition('s', 'c', 'capture_failed', 'c')",
    "idem_review_resolve('s', 'c', review_id, 'note', 'captured') FROM idempotency.reviews",
    "idem_webhook_verify('github', 'key', '{}', 'body')",
    "idem_webhook_rotate('hook', '6b6579')",
    "idem_settlement_import('bank', settlement_file('unknown')), idem_reconcile('bank')",
    "idem_trace_note('p1.', 'checked'), idem_trace('p1.')",
    "idem_charge_changes_ack('shipping', change_id) FROM idem_charge_changes('shipping')",
    "idem_metrics(), idem_currency_exponent('USD'), idem_acquirer_history()"};

struct Caller {
  Cluster server{{"idempotency.maintenance_interval = 0", "fsync = off"}};
  Connection client = server.connect();
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(search_path, Caller)

BOOST_AUTO_TEST_CASE(namesakes_change_nothing) {
  set_up_payments(client);
  const Result views = client.run(R"(
    SELECT viewname FROM pg_views JOIN idempotency.admin_access ON name = viewname WHERE schemaname = 'idempotency')");
  client.run("CREATE ROLE caller; SET track_functions = 'all'; LOAD 'idempotency'");
  client.run(define_namesakes);
  // Plans that were made under a harmless search_path would prove nothing.
  client.run("DISCARD PLANS; SET search_path = pg_temp, own, pg_catalog, public");
  for (const std::string trap :
       {"SELECT 1 = 1", "SELECT now()", "SELECT 'a'::text", "SELECT name FROM pg_settings"})
    BOOST_TEST(client.state_of(trap) != "00000", trap);

  client.run("SELECT idem_grant('caller', 'admin'); SET ROLE caller");
  Payment(1).finish(client);
  for (const std::string& call : other_calls) BOOST_TEST(client.run("SELECT " + call).size() > 0, call);
  for (int row = 0; row < views.size(); ++row) client.run("TABLE idempotency." + views.text("viewname", row));
  BOOST_TEST(client.value("SELECT captured, settled FROM idem_charge_lookup('s', 'p1.')") == "100|100");
  client.run("RESET ROLE; SET idempotency.charge_retention = '1ms'; SET ROLE caller");
  BOOST_TEST(eventually([&] {
    client.run("CALL idem_maintain()");
    return client.value("SELECT kind FROM idem_trace('p1.')") == "purged";
  }));
  client.run("RESET ROLE; SELECT idem_revoke('caller'); RESET search_path; DISCARD TEMP");

  // A new function needs a call above.
  BOOST_TEST(becomes_true(client, R"(
    SELECT bool_and(pg_stat_get_function_calls(oid) IS NOT NULL)
    FROM pg_proc JOIN idempotency.admin_access ON name = proname WHERE proname LIKE 'idem\_%')"));
}

BOOST_AUTO_TEST_SUITE_END()
