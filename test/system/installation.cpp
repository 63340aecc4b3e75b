// The library never misreads SQL objects that it was not written for. test/install has real updates.
#include "keys_fixture.h"

namespace {

using namespace support;

// What ALTER EXTENSION UPDATE does at the least. The version is an expression over the present one.
std::string become(const std::string& version) {
  return "UPDATE pg_extension SET extversion = " + version +
         " WHERE extname = 'idempotency'; CREATE FUNCTION step() RETURNS int RETURN 1; DROP FUNCTION step;";
}

const std::string become_older = become("'0.0.1'");

struct Fixture : KeysFixture {
  Fixture() {
    complete(first, "k", claim(first, "k").text("token"));
    first.run("SELECT idem_charge_create('s', 'c', 100, 'USD')");
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(installation, Fixture)

BOOST_AUTO_TEST_CASE(columns_that_changed_meaning_are_not_read) {
  observer.run(become_older + "UPDATE idempotency.keys SET created_at = expires_at, expires_at = created_at");
  for (Connection* client : {&first, &second}) {
    BOOST_CHECK_EXCEPTION(claim(*client, "k"), SqlError, [](const SqlError& error) {
      return error.state() == "55000" && std::string(error.what()).find("version 0.0.1") != std::string::npos;
    });
  }
}

BOOST_AUTO_TEST_CASE(every_function_refuses_another_version) {
  observer.run(become_older);
  const Result calls = observer.run(R"(
    SELECT format('SELECT %s.%I(%s)', pronamespace::regnamespace, proname, (
             SELECT string_agg(CASE WHEN type = 'text[]'::regtype THEN
                                 CASE WHEN provariadic <> 0 THEN 'VARIADIC ' ELSE '' END || 'ARRAY[''x'']'
                               WHEN typtype = 'p' OR type = 'text'::regtype THEN '''x''::text'
                               ELSE 'NULL::' || type::regtype END, ', ' ORDER BY place)
             FROM unnest(proargtypes) WITH ORDINALITY a (type, place) JOIN pg_type t ON t.oid = type)) AS call
    FROM pg_proc WHERE probin = '$libdir/idempotency' AND prorettype <> 'internal'::regtype)");
  BOOST_TEST(calls.size() > 30);
  for (int row = 0; row < calls.size(); ++row)
    BOOST_TEST(first.state_of(calls.text("call", row)) == "55000", calls.text("call", row));
}

BOOST_AUTO_TEST_CASE(a_version_that_differs_in_its_last_number_works) {
  observer.run(become("extversion || '9'"));
  BOOST_TEST(claim(first, "k").text("outcome") == "replay");
}

BOOST_AUTO_TEST_CASE(an_update_that_was_rolled_back_leaves_no_mark) {
  first.run("BEGIN;" + become_older);
  BOOST_TEST(first.state_of("SELECT idem_lookup('s', 'k')") == "55000");
  first.run("ROLLBACK");
  BOOST_TEST(claim(first, "k").text("outcome") == "replay");
}

BOOST_AUTO_TEST_CASE(a_call_that_waited_for_an_update_is_refused) {
  second.run("BEGIN; LOCK idempotency.keys;" + become("'99.0.0'"));
  first.send("SELECT idem_once('s', 'new')");
  require_waiting(first, "Lock");
  second.run("COMMIT");
  BOOST_TEST(received_state(first) == "55000");
  BOOST_TEST(stored_keys(observer) == 1);
}

BOOST_AUTO_TEST_CASE(a_changed_declaration_is_refused) {
  for (const auto& [declaration, call] : std::vector<std::pair<std::string, std::string>>{
           {"(bigint, text, interval) RETURNS boolean", "(1, 'k', NULL)"},
           {"(text, text, int) RETURNS boolean", "('s', 'k', 60)"},
           {"(text, text) RETURNS boolean", "('s', 'k')"},
           {"(text, text, interval) RETURNS text", "('s', 'k', NULL)"}}) {
    first.run("CREATE FUNCTION changed" + declaration + " LANGUAGE c AS '$libdir/idempotency', 'idem_once'");
    BOOST_TEST(first.state_of("SELECT changed" + call) == "55000", declaration);
    first.run("DROP FUNCTION changed");
  }
}

// Under another version the answer says what to run. Under this one, the server names what is missing.
BOOST_AUTO_TEST_CASE(a_missing_table_or_column_is_an_error) {
  struct Case {
    std::string change, call, state;
  };
  const std::string key = "SELECT idem_lookup('s', 'k')";
  const std::string charge = "SELECT idem_charge_lookup('s', 'c')";
  for (const Case& test :
       {Case{"keys RENAME TO gone", key, "42P01"}, Case{"keys DROP trace_id CASCADE", key, "55000"},
        Case{"charges RENAME TO gone", charge, "42P01"},
        Case{"charges RENAME currency TO gone", charge, "42703"}}) {
    for (const bool older : {false, true}) {
      first.run("BEGIN; SET LOCAL client_min_messages = warning; ALTER TABLE idempotency." + test.change +
                ";" + (older ? become_older : ""));
      const std::string state = first.state_of(test.call);
      BOOST_TEST((state == "55000" || (!older && state == test.state)), test.change << ": " << state);
      first.run("ROLLBACK");
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
