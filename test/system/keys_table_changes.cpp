// What operators do to idempotency.keys while it is in use.
#include <atomic>

#include "keys_fixture.h"

namespace {

using namespace support;

struct Fixture : KeysFixture {
  // Runs the changes, over and over, while clients claim, complete and replay keys that they share.
  void change_under_load(const std::vector<std::string>& changes) {
    observer.run("CREATE EXTENSION amcheck; CREATE TABLE work (key text)");
    std::atomic<bool> changing = true;
    std::atomic<int> calls = 0;
    in_parallel(5, [&](int index) {
      Connection client = database.connect();
      if (index > 0) {
        while (changing) use_key(client, std::to_string(calls++ / 3));
        return;
      }
      const std::shared_ptr<void> stop_clients(nullptr, [&](void*) { changing = false; });
      for (std::size_t turn = 0; turn < 4 * changes.size(); ++turn) {
        const int before = calls;
        if (!eventually([&] { return calls > before + 50; })) throw std::runtime_error("the clients stopped");
        client.run(changes[turn % changes.size()]);
      }
    });
    BOOST_TEST(observer.value("SELECT count(*) = count(DISTINCT key) AND count(*) > 50 FROM work") == "t");
    BOOST_TEST(observer.number("SELECT count(*) FROM work, idem_lookup('s', key) WHERE response = key") ==
               observer.number("SELECT count(*) FROM work"));
    BOOST_TEST(observer.number("SELECT count(*) FROM verify_heapam('idempotency.keys')") == 0);
    BOOST_TEST(observer.state_of(R"(SELECT bt_index_parent_check(indexrelid, true) FROM pg_index
                                    WHERE indrelid = 'idempotency.keys'::regclass)") == "00000");
  }

  static void use_key(Connection& client, const std::string& key) {
    const Result answer = claim(client, key);
    if (answer.text("outcome") == "replay" && answer.text("response") != key)
      throw std::runtime_error("wrong replay");
    if (answer.text("outcome") != "claimed") return;
    client.run("INSERT INTO work VALUES ($1)", {key});
    complete(client, key, answer.text("token"));
  }

  // The session has used the table before the change, so it has to notice.
  void after(const std::string& change) {
    use_key_once("before");
    observer.run(change);
  }
  void use_key_once(const std::string& key) { complete(first, key, claim(first, key).text("token")); }
};

const std::string audit = R"(
  CREATE TABLE audit (operation text);
  CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql
  AS 'BEGIN INSERT INTO public.audit VALUES (TG_OP); RETURN NULL; END';)";
const std::string add_trigger =
    "CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON idempotency.keys FOR EACH ROW EXECUTE FUNCTION "
    "audit()";

}  // namespace

BOOST_FIXTURE_TEST_SUITE(keys_table_changes, Fixture)

BOOST_AUTO_TEST_CASE(reindexing_under_load) {
  change_under_load({"REINDEX TABLE CONCURRENTLY idempotency.keys"});
}

BOOST_AUTO_TEST_CASE(vacuuming_under_load) {
  change_under_load({"VACUUM FULL idempotency.keys", "VACUUM FREEZE idempotency.keys"});
}

BOOST_AUTO_TEST_CASE(adding_indexes_under_load) {
  change_under_load(
      {"DROP INDEX CONCURRENTLY IF EXISTS idempotency.lowered",
       "DROP INDEX CONCURRENTLY IF EXISTS idempotency.by_status",
       "CREATE INDEX CONCURRENTLY by_status ON idempotency.keys (status, completed_at)",
       "CREATE INDEX ON idempotency.keys (response)",
       "CREATE INDEX CONCURRENTLY lowered ON idempotency.keys (lower(key)) WHERE status = 200"});
}

BOOST_AUTO_TEST_CASE(adding_a_trigger_under_load) {
  observer.run(audit);
  change_under_load({add_trigger, "DROP TRIGGER audit ON idempotency.keys"});
  BOOST_TEST(observer.number("SELECT count(*) FROM audit") > 0);
}

BOOST_AUTO_TEST_CASE(a_trigger_sees_every_write) {
  after(audit + add_trigger);
  use_key_once("k");
  first.run("SELECT idem_forget('s', 'k')");
  BOOST_TEST(observer.value("TABLE audit") == "INSERT\nUPDATE\nDELETE");
}

BOOST_AUTO_TEST_CASE(a_rule_is_applied) {
  after(audit +
        "CREATE RULE audit AS ON DELETE TO idempotency.keys DO ALSO INSERT INTO audit VALUES (old.key)");
  first.run("SELECT idem_forget('s', 'before')");
  BOOST_TEST(observer.value("TABLE audit") == "before");
}

// Row security binds the function's owner, unless that is a superuser.
BOOST_AUTO_TEST_CASE(a_policy_hides_its_rows) {
  after(R"(ALTER FUNCTION idem_lookup OWNER TO pg_read_all_data;
           ALTER TABLE idempotency.keys ENABLE ROW LEVEL SECURITY;
           CREATE POLICY hide ON idempotency.keys USING (key <> 'before'))");
  use_key_once("k");
  BOOST_TEST(first.value("SELECT key FROM unnest('{before, k}'::text[]) key, idem_lookup('s', key)") == "k");
}

BOOST_AUTO_TEST_CASE(an_index_never_runs_code_through_the_callers_search_path) {
  observer.run(R"(CREATE FUNCTION pinned(key text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
    BEGIN ASSERT current_setting('search_path') NOT LIKE 'callers%'; RETURN true; END$$)");
  first.run("SET search_path = callers, public");
  for (const std::string definition : {"(pinned(key))", "(key) WHERE pinned(key)"}) {
    observer.run("CREATE INDEX added ON idempotency.keys " + definition);
    BOOST_TEST(first.state_of("SELECT idem_once('s', $1)", {definition}) == "00000");
    observer.run("DROP INDEX idempotency.added");
  }
}

BOOST_AUTO_TEST_CASE(a_check_constraint_is_enforced) {
  after("ALTER TABLE idempotency.keys ADD CHECK (key <> 'bad')");
  BOOST_TEST(first.state_of("SELECT idem_once('s', 'bad')") == "23514");
}

BOOST_AUTO_TEST_CASE(a_not_null_constraint_is_enforced) {
  after("ALTER TABLE idempotency.keys ALTER fingerprint SET NOT NULL");
  BOOST_TEST(first.state_of("SELECT idem_once('s', 'k')") == "23502");
}

BOOST_AUTO_TEST_CASE(an_added_column_keeps_its_value) {
  after("ALTER TABLE idempotency.keys ADD region text DEFAULT 'eu'");
  use_key_once("k");
  BOOST_TEST(observer.value("SELECT region, response FROM idempotency.keys WHERE key = 'k'") == "eu|k");
}

BOOST_AUTO_TEST_CASE(a_changed_column_is_refused_and_never_misread) {
  after("ALTER TABLE idempotency.keys ALTER token TYPE text");
  BOOST_TEST(first.state_of("SELECT idem_lookup('s', 'before')") == "55000");
}

BOOST_AUTO_TEST_CASE(a_row_inserted_by_plain_sql_is_a_rival_like_any_other) {
  second.run(
      R"(BEGIN; INSERT INTO idempotency.keys (scope, key, created_at, expires_at, sweep_at, completed_at, attempt)
                VALUES ('s', 'k', now(), 'infinity', 'infinity', now(), 1))");
  BOOST_TEST(claim(first, "k").text("outcome") == "in_progress");
  second.run("COMMIT");
  BOOST_TEST(first.value("SELECT idem_once('s', 'k')") == "f");
}

// Otherwise both runs of the suite could be testing the same path.
BOOST_AUTO_TEST_CASE(the_setting_picks_the_path) {
  const std::string plans =
      "SELECT count(*) FROM pg_backend_memory_contexts WHERE ident LIKE 'INSERT INTO idem%'";
  first.run("SET idempotency.fast_path = on; SELECT idem_once('s', 'a')");
  BOOST_TEST(first.number(plans) == 0);
  first.run("SET idempotency.fast_path = off; SELECT idem_once('s', 'b')");
  BOOST_TEST(first.number(plans) > 0);
}

BOOST_AUTO_TEST_SUITE_END()
