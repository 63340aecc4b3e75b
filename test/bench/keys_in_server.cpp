// The cost of one call inside the server, with no commit or round trip of its own.
#include "keys.h"

namespace bench {
namespace {

// Runs `call` for each row of `inputs`, after `set_up`, and gives microseconds a call.
double time_calls(Connection& connection, const std::string& set_up, const std::string& call) {
  connection.run(set_up);
  const long calls = connection.number("SELECT count(*) FROM inputs");
  const double seconds = seconds_of(
      [&] { expect(connection.value("SELECT count(*) FROM inputs i, " + call), std::to_string(calls)); });
  return seconds * 1e6 / static_cast<double>(calls);
}

// In `set_up` and `call`, @ stands for a contender's prefix.
void compare_calls(Connection& connection, const std::string& title, const std::string& set_up,
                   const std::string& call) {
  const auto contender = [&](const std::string& name, const Functions& functions,
                             const std::string& fast_path) {
    const auto own = [&](std::string sql) {
      for (std::size_t at = 0; (at = sql.find('@')) != std::string::npos;)
        sql.replace(at, 1, functions.prefix);
      return sql;
    };
    const std::string reset =
        "SET idempotency.fast_path = " + fast_path + "; TRUNCATE " + functions.table + ";";
    return Contender{name, [&connection, before = reset + own(set_up), timed = own(call)] {
                       return time_calls(connection, before, timed);
                     }};
  };
  compare(title, microseconds,
          {contender(ours.name, ours, "on"), contender("idempotency, general path", ours, "off"),
           contender(call.starts_with("@lookup") ? "an inlined SQL function" : plpgsql.name, plpgsql, "on")});
}

void make_inputs(Connection& connection, int count, const std::string& key, const std::string& body) {
  connection.run(
      "DROP TABLE IF EXISTS inputs; CREATE TABLE inputs (key text, request text, response text);"
      "ALTER TABLE inputs ALTER request SET STORAGE external, ALTER response SET STORAGE external");
  connection.run("INSERT INTO inputs SELECT " + key + ", $1, $2 FROM generate_series(1, $3::int) n",
                 {body.empty() ? request : body, body.empty() ? response : body, count});
  connection.run("VACUUM ANALYZE inputs");
}

const std::string random_key = "gen_random_uuid()::text";
const std::string claim = "@claim('shop', i.key, i.request) c WHERE c.outcome = ";
const std::string complete_all =
    "SELECT count(@complete('shop', i.key, c.token, i.response)) FROM inputs i, @claim('shop', i.key, "
    "i.request) c";

void single_calls(const support::Cluster& server) {
  const Arena arena(server);
  Connection connection = arena.connect();
  make_inputs(connection, 30000, random_key, "");
  compare_calls(connection, "claim", "", claim + "'claimed'");
  compare_calls(connection, "replay", complete_all, claim + "'replay'");
  compare_calls(connection, "claim and complete", "",
                "@claim('shop', i.key, i.request) c, @complete('shop', i.key, c.token, i.response)");
  compare_calls(connection, "lookup", complete_all, "@lookup('shop', i.key)");
  make_inputs(connection, 30000, "lpad(n::text, 36, '0')", "");
  compare_calls(connection, "claim, ordered keys", "", claim + "'claimed'");
}

// A list of order lines of about this many bytes.
std::string ordinary_json(Connection& connection, int size) {
  return connection.value(R"(
    SELECT json_agg(json_build_object('sku', 'SKU-' || left(md5(n::text), 8), 'quantity', n % 7, 'price', n % 9973 / 100.0::float8,
                                      'name', 'Blue cotton shirt, size ' || n % 50, 'gift', n % 2 = 0))
    FROM generate_series(1, $1::int / 112) n)",
                          {size});
}

void payloads(const support::Cluster& server) {
  const Arena arena(server);
  Connection connection = arena.connect();
  for (const auto& [label, size, count] :
       {std::tuple{"1 kB", 1000, 5000}, {"100 kB", 100000, 100}, {"10 MB", 10000000, 1}}) {
    make_inputs(connection, count, random_key, ordinary_json(connection, size));
    compare_calls(connection, std::string("claim and complete, request and response of ") + label, "",
                  "@claim('shop', i.key, i.request) c, @complete('shop', i.key, c.token, i.response)");
    compare_calls(connection, std::string("replay, request and response of ") + label, complete_all,
                  claim + "'replay'");
  }
}

// Repeated claims of one key, so that little but the fingerprint is timed.
Contender fingerprinting(Connection& connection, const std::string& name, const std::string& type,
                         const std::string& body) {
  static int count = 0;
  const std::string table = "body" + std::to_string(++count);
  connection.run("CREATE TABLE " + table + " (body " + type + "); ALTER TABLE " + table +
                 " ALTER body SET STORAGE external");
  connection.run("INSERT INTO " + table + " VALUES ($1)", {body});
  const std::size_t calls = 20000000 / (body.size() + 1000) + 1;
  return {name, [&connection, table, calls, size = body.size()] {
            const double seconds = seconds_of([&] {
              connection.run(
                  "SELECT idem_claim('shop', $1, body) FROM " + table + ", generate_series(1, $2::int)",
                  {table, calls});
            });
            return static_cast<double>(size * calls) / 1e6 / seconds;
          }};
}

void fingerprints(const support::Cluster& server) {
  const Arena arena(server);
  Connection connection = arena.connect();
  const std::string large = ordinary_json(connection, 10000000);
  const auto wide = [&](int members) {
    return connection.value(
        "SELECT json_object_agg(left(md5(n::text), 12), n) FROM generate_series(1, $1::int) n", {members});
  };
  std::string deep = large;
  std::string opening;
  for (int level = 0; level < 990; ++level) {
    opening += R"({"z":)";
    deep += R"(,"a":1})";
  }
  compare("fingerprinting", megabytes_per_second,
          {fingerprinting(connection, "ordinary JSON, 100 kB", "text", ordinary_json(connection, 100000)),
           fingerprinting(connection, "ordinary JSON, 1 kB", "text", ordinary_json(connection, 1000)),
           fingerprinting(connection, "ordinary JSON, 10 MB", "text", large),
           fingerprinting(connection, "ordinary JSON as jsonb, 100 kB", "jsonb",
                          ordinary_json(connection, 100000)),
           fingerprinting(connection, "ordinary JSON as jsonb, 10 MB", "jsonb", large),
           fingerprinting(connection, "10 MB under 990 levels of objects", "text", opening + deep),
           fingerprinting(connection, "one object of 40,000 shuffled members, 1 MB", "text", wide(40000)),
           fingerprinting(connection, "one object of 400,000 shuffled members, 10 MB", "text", wide(400000)),
           fingerprinting(connection, "not JSON from its first byte, 10 MB", "text", "x" + large)});
}

const Part calls_part("calls", single_calls);
const Part payloads_part("payloads", payloads);
const Part fingerprints_part("fingerprints", fingerprints);

}  // namespace
}  // namespace bench
