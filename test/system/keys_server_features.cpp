// Keys beside the server's features that the executor would look after for an ordinary statement.
#include "keys_fixture.h"

namespace {

using namespace support;

struct Server {
  Cluster server{{"max_prepared_transactions = 2", "wal_level = logical", "fsync = off",
                  "idempotency.maintenance_interval = 0", "autovacuum = off"}};
};

struct Fixture : Server, KeysFixture {
  Fixture() : KeysFixture(server.options()) {}

  static std::string state(Connection& client, const std::string& key) {
    return client.value("SELECT state FROM idem_lookup('s', $1)", {key});
  }

  // Leaves `first` with a snapshot that shows a version of the key 'k' which has since been replaced.
  std::string outdate_snapshot(const std::string& isolation) {
    first.run("TRUNCATE idempotency.keys");
    std::string token = claim(first, "k").text("token");
    first.run("BEGIN ISOLATION LEVEL " + isolation + "; SELECT 1");
    second.run("SELECT idem_extend('s', 'k', $1)", {token});
    return token;
  }

  // Text that no compression keeps out of the toast table.
  std::string large_text() {
    return observer.value("SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 1000)");
  }

  std::int64_t toasted_values() {
    const std::string table = observer.value(
        "SELECT reltoastrelid::regclass FROM pg_class WHERE oid = 'idempotency.keys'::regclass");
    return observer.number("SELECT count(DISTINCT chunk_id) FROM " + table);
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(keys_server_features, Fixture)

BOOST_AUTO_TEST_CASE(a_lookup_sees_its_own_transactions_writes_through_an_old_snapshot) {
  for (const std::string isolation : {"REPEATABLE READ", "SERIALIZABLE"}) {
    BOOST_TEST_INFO_SCOPE(isolation);
    complete(first, "k", outdate_snapshot(isolation));
    BOOST_TEST(state(first, "k") == "completed");
    first.run("COMMIT");

    outdate_snapshot(isolation);
    first.run("SAVEPOINT before; SELECT idem_forget('s', 'k')");
    BOOST_TEST(state(first, "k") == "");
    first.run("ROLLBACK TO before");
    BOOST_TEST(state(first, "k") == "in_progress");
    first.run("COMMIT");
  }
}

BOOST_AUTO_TEST_CASE(a_lookup_keeps_to_its_snapshot_otherwise) {
  const std::string token = outdate_snapshot("REPEATABLE READ");
  complete(second, "k", token);
  claim(first, "another");
  BOOST_TEST(state(first, "k") == "in_progress");
}

BOOST_AUTO_TEST_CASE(lookups_take_part_in_serializable_checks) {
  first.run("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT idem_lookup('s', 'a')");
  second.run("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT idem_lookup('s', 'b')");
  first.run("SELECT idem_once('s', 'b'); COMMIT");
  BOOST_TEST(second.state_of("SELECT idem_once('s', 'a'); COMMIT") == "40001");
}

BOOST_AUTO_TEST_CASE(toasted_values_are_kept_copied_and_freed) {
  const std::string large = large_text();
  const std::string token = claim(first, "k").text("token");
  first.run("SELECT idem_checkpoint('s', 'k', $1, to_jsonb($2::text))", {token, large});
  first.run("SELECT idem_release('s', 'k', $1)", {token});
  const Result successor = claim(first, "k");
  BOOST_TEST((successor.text("checkpoint") == '"' + large + '"'));
  first.run("SELECT idem_complete('s', 'k', $1, $2)", {successor.text("token"), large});
  // This response arrives as a pointer to the other row's.
  first.run("SELECT idem_complete('s', 'copy', $1, response) FROM idempotency.keys WHERE key = 'k'",
            {claim(first, "copy").text("token")});
  BOOST_TEST(toasted_values() == 3);
  first.run("SELECT idem_forget('s', 'k')");
  first.run("VACUUM idempotency.keys");
  BOOST_TEST(toasted_values() == 1);
  BOOST_TEST((claim(first, "copy").text("response") == large));
}

BOOST_AUTO_TEST_CASE(a_savepoint_undoes_each_kind_of_write) {
  first.run("BEGIN");
  const std::string token = claim(first, "k").text("token");
  first.run("SAVEPOINT claimed");
  first.run("SELECT idem_complete('s', 'k', $1, $2)", {token, large_text()});
  first.run("SELECT idem_forget('s', 'k'), idem_once('s', 'k'); ROLLBACK TO claimed");
  BOOST_TEST(state(first, "k") == "in_progress");
  complete(first, "k", token);
  first.run("COMMIT");
  BOOST_TEST(claim(second, "k").text("response") == "k");
  BOOST_TEST(toasted_values() == 0);
}

BOOST_AUTO_TEST_CASE(a_prepared_transaction_owns_its_keys_across_a_crash) {
  first.run("BEGIN; SELECT idem_once('s', 'kept'); PREPARE TRANSACTION 'kept'");
  first.run("BEGIN; SELECT idem_once('s', 'undone'); PREPARE TRANSACTION 'undone'");
  BOOST_TEST(claim(first, "kept").text("outcome") == "in_progress");
  server.control("halt");
  server.control("start");
  Connection client = database.connect();
  BOOST_TEST(claim(client, "kept").text("outcome") == "in_progress");
  BOOST_TEST(client.state_of("SET lock_timeout = 1; SELECT idem_once('s', 'kept')") == "55P03");
  client.run("COMMIT PREPARED 'kept'");
  client.run("ROLLBACK PREPARED 'undone'");
  BOOST_TEST(client.value("SELECT idem_once_many('s', '{kept, undone}')") == "undone");
}

BOOST_AUTO_TEST_CASE(a_cursor_takes_each_key_once_and_keeps_its_view) {
  first.run(R"(BEGIN; DECLARE earlier CURSOR FOR SELECT key FROM idempotency.keys;
    DECLARE taking CURSOR WITH HOLD FOR SELECT idem_once('s', (n / 2)::text) FROM generate_series(0, 3) n)");
  BOOST_TEST(first.value("FETCH taking") == "t");
  BOOST_TEST(first.run("FETCH ALL earlier").size() == 0);
  first.run("COMMIT");
  BOOST_TEST(first.value("FETCH ALL taking") == "f\nt\nf");
  BOOST_TEST(stored_keys(observer) == 2);
}

BOOST_AUTO_TEST_CASE(a_wrapper_that_claims_to_be_parallel_safe_cannot_write) {
  first.run(R"(
    CREATE FUNCTION take(key text) RETURNS boolean LANGUAGE plpgsql PARALLEL SAFE
    AS $$BEGIN RETURN idem_once('s', key); END$$;
    SELECT set_config(name, 'on', false) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query'))");
  BOOST_TEST(first.state_of("SELECT take('k')") == "25000");
  BOOST_TEST(stored_keys(observer) == 0);
}

BOOST_AUTO_TEST_CASE(logical_decoding_sees_every_write) {
  observer.run("SELECT pg_create_logical_replication_slot('changes', 'test_decoding', temporary => true)");
  complete(first, "k", claim(first, "k").text("token"));
  first.run("SELECT idem_forget('s', 'k')");
  BOOST_TEST(observer.value(R"(
    SELECT split_part(data, ': ', 2) FROM pg_logical_slot_get_changes('changes', NULL, NULL)
    WHERE data LIKE $$table idempotency.keys:%key[text]:'k'%$$)") == "INSERT\nUPDATE\nDELETE");
}

BOOST_AUTO_TEST_CASE(a_change_that_no_subscriber_could_apply_is_refused) {
  const std::string token = claim(first, "k").text("token");
  observer.run("ALTER TABLE idempotency.keys REPLICA IDENTITY NOTHING; CREATE PUBLICATION p FOR ALL TABLES");
  BOOST_TEST(first.state_of("SELECT idem_complete('s', 'k', $1)", {token}) == "55000");
  BOOST_TEST(first.state_of("SELECT idem_forget('s', 'k')") == "55000");
}

BOOST_AUTO_TEST_SUITE_END()
