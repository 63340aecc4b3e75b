// Importing and reconciling a settlement file, and tracing one charge among many.
#include <cstdio>

#include "keys.h"

namespace bench {
namespace {

void add_captures(Connection& connection, int count) {
  connection.run("INSERT INTO idempotency.acquirers (name) VALUES ('bank')");
  for (int first = 0; first < count; first += 1000) {
    connection.run(R"(
      SELECT count(*) FROM generate_series($1::int, $1::int + 999) n,
        idem_charge_create('shop', 'order-' || n, 100 + n % 9900, 'USD', auto_capture => true) c,
        idem_charge_transition('shop', 'order-' || n || left(c.outcome, 0), 'authorized', acquirer => 'bank',
                               acquirer_ref => left(md5(n::text), 24)))",
                   {first});
  }
  connection.run("VACUUM ANALYZE");
}

void write_file(Connection& connection, const std::string& path, int lines) {
  connection.run(R"(
    COPY (SELECT left(md5(n::text), 24) AS reference, 'capture' AS type, round((100 + n % 9900) / 100.0, 2) AS amount,
                 'USD' AS currency, timestamp '2027-01-04' + n * interval '80 ms' AS date
          FROM generate_series(0, )" +
                 std::to_string(lines - 1) + ") n) TO '" + path + "' CSV HEADER");
}

double peak_megabytes(const Connection& connection) {
  return std::stod(support::shell("awk '/VmPeak/ { print $2 }' /proc/" +
                                  std::to_string(connection.backend_pid()) + "/status")) /
         1000;
}

void compare_imports(const Arena& arena, const std::string& path, const std::string& size) {
  const auto timed = [&](const std::string& sql) {
    return [&arena, sql] {
      Connection connection = arena.connect();
      connection.run(
          "TRUNCATE idempotency.settlement_files, idempotency.settlement_lines, plain_lines, keyed_lines");
      return seconds_of([&] { connection.run(sql); }) * 1e3;
    };
  };
  const std::string source = " (reference, type, amount, currency, date) FROM '" + path + "' CSV HEADER";
  compare("importing " + size + " lines", milliseconds,
          {{ours.name, timed("SELECT idem_settlement_import('bank', pg_read_binary_file('" + path + "'))")},
           {"COPY into a table with no index", timed("COPY plain_lines" + source)},
           {"COPY into a table with a serial primary key", timed("COPY keyed_lines" + source)}},
          3);
}

void settlement(const support::Cluster& server) {
  for (const int count : {100000, 1000000}) {
    const Arena arena(server);
    const QuietWorker quiet(server);
    Connection connection = arena.connect();
    connection.run(
        R"(CREATE TABLE plain_lines (reference text, type text, amount numeric, currency text, date timestamptz);
                      CREATE TABLE keyed_lines (id bigserial PRIMARY KEY, LIKE plain_lines))");
    const std::string path = server.socket_folder() + "/settlement.csv";
    const std::string size = std::to_string(count);
    add_captures(connection, count);
    write_file(connection, path, count);
    compare_imports(arena, path, size);

    Connection fresh = arena.connect();
    fresh.run("LOAD 'idempotency'; TRUNCATE idempotency.settlement_files, idempotency.settlement_lines");
    const double before = peak_megabytes(fresh);
    const double seconds = seconds_of([&] {
      fresh.run("SELECT idem_settlement_import('bank', pg_read_binary_file($1))", {path});
      expect(fresh.value("SELECT * FROM idem_reconcile()"), "");
    });
    expect(connection.value("SELECT count(*) FROM idempotency.charges WHERE state = 'settled'"), size);
    std::printf(
        "\nimporting and reconciling %d captures: %.1f s, with %.0f MB of memory for a file of %s MB\n",
        count, seconds, peak_megabytes(fresh) - before,
        connection.value("SELECT (pg_stat_file($1)).size / 1000000", {path}).c_str());

    const auto trace = [&](const std::string& id) {
      return [&arena, id, count] {
        return 1e3 / run_load(arena.options(), 1, [&](Client& client) {
                       const std::string sql = "SELECT count(*) FROM idem_trace(" + id + ")";
                       expect(client.connection.value(sql, {client.random() % count}), "3");
                     }).per_second;
      };
    };
    compare(
        "idem_trace among " + size + " charges", milliseconds,
        {{"by charge id", trace("'order-' || $1")}, {"by acquirer reference", trace("left(md5($1), 24)")}},
        3);
  }
}

const Part settlement_part("settlement", settlement);

}  // namespace
}  // namespace bench
