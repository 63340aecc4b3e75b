// Extreme input, and what calls cost in memory and in pages read.
#include "keys_fixture.h"

using namespace support;

namespace {

struct Input {
  const char* sql;
  const char* state;
};

// Private resident memory, which counts C++ allocations too. It is sampled inside the statement, because the
// statement's end would free a leak.
std::int64_t kilobytes_gained(Connection& client, const std::string& call, int count) {
  return client.number(R"(
    SELECT max(kilobytes) - min(kilobytes) FROM (
      SELECT CASE WHEN n % ($1::int / 10) = 0 THEN
               substring(pg_read_file('/proc/self/status', 0, 8192) FROM 'RssAnon:\s*(\d+)')::bigint END AS kilobytes,
             )" + call + R"(
      FROM (SELECT generate_series(1, $1) AS n) numbers OFFSET 0) samples)",
                       {count});
}

std::int64_t pages_read(Connection& client, const std::string& sql) {
  return client.number(R"(
    SELECT (plan ->> 'Shared Hit Blocks')::int + (plan ->> 'Shared Read Blocks')::int
    FROM jsonb_extract_path($1, '0', 'Plan') plan)",
                       {client.value("EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) " + sql)});
}

std::string every_step(const std::string& key) {
  return "SELECT idem_extend('s', k, token), idem_complete('s', k, token), idem_lookup('s', k), "
         "idem_forget('s', k) FROM lower('" +
         key + "') k, idem_claim('s', k, '')";
}

// Over 1,500 pages. The scope is the one in use, so that an index scan on the scope alone would show too.
void add_large_table(Connection& client) {
  client.run(R"(
    INSERT INTO idempotency.keys (created_at, expires_at, sweep_at, completed_at, attempt, scope, key)
    SELECT now(), now() + '1 day', now() + '1 day', now(), 0, 's', 'live' || n FROM generate_series(1, 150000) n)");
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(keys_resources, QuietKeysFixture)

BOOST_AUTO_TEST_CASE(extreme_payloads_are_answered_or_refused) {
  const std::vector<Input> inputs{
      {"repeat('x', 16777216)", "00000"},
      {"repeat('x', 16777217)", "54000"},
      {"repeat('x', 16777217)::bytea", "54000"},
      {"repeat('[', 16000000)", "00000"},
      {R"(repeat('{"a":', 3000000))", "00000"},
      {"repeat('[', 8000000) || repeat(']', 8000000)", "54000"},
      {R"(repeat('{"a":', 2000000) || '1' || repeat('}', 2000000))", "54000"},
      {"(repeat('[', 5000) || repeat(']', 5000))::jsonb", "54000"},
      {R"(repeat('{"b":0,"a":', 1000) || to_json(repeat('x', 16000000)) || repeat('}', 1000))", "00000"},
      {"'[' || repeat('0,', 4000000) || '0]'", "00000"},
      {R"('{' || repeat('"a":0,', 1000000) || '"a":0}')", "00000"},
      {"(SELECT jsonb_object_agg(n, n) FROM generate_series(1, 100000) n)", "00000"},
      {"repeat('9', 16000000)", "00000"},
      {"'[1e' || repeat('9', 16000000) || ']'", "00000"},
      {"('[' || repeat('1e131071,', 100000) || '0]')::jsonb", "54000"},
      {R"('\x5b22ff00225d'::bytea)", "00000"}};
  for (const Input& input : inputs) {
    BOOST_TEST_INFO_SCOPE(input.sql);
    const std::string payload = input.sql;
    BOOST_TEST(first.state_of("SELECT idem_claim('s', $1, " + payload + ")", {payload}) == input.state);
  }
  // A crash would have ended this session too.
  BOOST_TEST(stored_keys(observer) == 10);
}

BOOST_AUTO_TEST_CASE(extreme_arguments_are_answered_or_refused) {
  const std::vector<Input> inputs{
      {"idem_once(repeat('x', 50000000), 'k')", "22001"},
      {"idem_once(wide, wide) FROM (SELECT string_agg(chr(65536 + n * 4001), '') wide "
       "FROM generate_series(1, 255) n) characters",
       "00000"},
      {"idem_once_many('s', array_fill('k'::text, '{10,10,10,10,10,10}'))", "00000"},
      {"idem_complete('s', 'k', repeat('f', 50000000))", "ID001"},
      {"idem_checkpoint('s', 'k', 't', (repeat('[', 5000) || repeat(']', 5000))::jsonb)", "54000"},
      {"idem_key(VARIADIC array_fill('x'::text, '{200000}'))", "00000"},
      {"idem_key((repeat('[', 5000) || repeat(']', 5000))::json)", "54000"},
      {"idem_claim('s', 'j', '', ttl => '178000000 years')", "22023"},
      {"idem_expire(2147483647)", "00000"}};
  for (const Input& input : inputs) {
    BOOST_TEST_INFO_SCOPE(input.sql);
    BOOST_TEST(first.state_of(std::string("SELECT ") + input.sql) == input.state);
  }
  BOOST_TEST(stored_keys(observer) == 2);
}

// The table grows only once the call is under way, and stops well short of the batch only if it is cancelled.
BOOST_AUTO_TEST_CASE(a_long_batch_can_be_cancelled) {
  const std::string size = "SELECT pg_relation_size('idempotency.keys')";
  first.send("SELECT count(*) FROM idem_once_many('s', ARRAY(SELECT generate_series(1, 1000000)::text))");
  BOOST_REQUIRE(becomes_true(observer, size + " > 0"));
  cancel(first);
  BOOST_TEST(received_state(first) == "57014");
  BOOST_TEST(observer.number(size) < 50'000'000);
  BOOST_TEST(stored_keys(first) == 0);
}

// The request is too deep only at its very end, so a call that ran on would raise 54000 instead.
BOOST_AUTO_TEST_CASE(a_long_fingerprint_can_be_cancelled) {
  first.run("SET idempotency.max_payload_size = '256MB'");
  first.run(R"(
    CREATE TABLE big AS
    SELECT '[' || repeat('{"b":1,"a":2},', 5000000) || repeat('[', 1000) || repeat(']', 1001) AS request)");
  const std::string call = "SELECT idem_claim('s', 'k', request) FROM big";
  BOOST_TEST(first.state_of(call) == "54000");
  first.run("SET statement_timeout = '50ms'");
  BOOST_TEST(first.state_of(call) == "57014");
}

BOOST_AUTO_TEST_CASE(memory_is_flat_over_a_million_claims) {
  BOOST_TEST(kilobytes_gained(first, "idem_claim('s', (n / 4)::text, '{\"a\": [1]}')", 1'000'000) < 2048);
  BOOST_TEST(stored_keys(first) == 250'001);
}

BOOST_AUTO_TEST_CASE(memory_is_flat_for_the_other_calls) {
  for (const std::string call :
       {"idem_once('s', n::text)", "idem_once_many('t', ARRAY[n::text])",
        "(SELECT state FROM idem_lookup('s', n::text))", "idem_expire(n)",
        "(SELECT length(idem_key(n, now(), jsonb_build_array(n))) WHERE random() >= 0)"}) {
    BOOST_TEST_INFO_SCOPE(call);
    BOOST_TEST(kilobytes_gained(first, call, 50'000) < 512);
  }
}

BOOST_AUTO_TEST_CASE(plans_kept_from_a_tiny_table_do_not_scan_a_large_one) {
  claim(first, "only");
  first.run("VACUUM ANALYZE idempotency.keys");
  for (int turn = 0; turn < 10; ++turn) first.run(every_step("tiny") + "; SELECT idem_expire()");
  add_large_table(second);
  BOOST_TEST(pages_read(first, every_step("large")) < 200);
  add_expired_keys(second, 1);
  BOOST_TEST(pages_read(first, "SELECT idem_expire()") < 200);
}

BOOST_AUTO_TEST_CASE(a_sweep_reads_in_proportion_to_what_is_due) {
  add_large_table(first);
  first.run("ANALYZE idempotency.keys");
  first.run("SELECT idem_expire()");
  BOOST_TEST(pages_read(first, "SELECT idem_expire()") < 20);
  add_expired_keys(first, 50);
  BOOST_TEST(pages_read(first, "SELECT idem_expire()") < 500);
  BOOST_TEST(stored_keys(first) == 150'000);

  // Nor does a small batch pay for a large backlog.
  add_expired_keys(first, 50'000);
  BOOST_TEST(pages_read(first, "SELECT idem_expire(10)") < 200);
  BOOST_TEST(stored_keys(first) == 199'990);
}

BOOST_AUTO_TEST_SUITE_END()
