// Sweeping, large tables, footprint, and steady churn.
#include <array>
#include <atomic>
#include <cstdio>

#include "keys.h"
#include "support/concurrency.h"

namespace bench {
namespace {

using namespace std::chrono_literals;

// Completed keys, in random order. `named` is added to the claim's arguments.
void fill(Connection& connection, long count, const std::string& named = "") {
  const std::string sql = R"(
    SELECT count(idem_complete('shop', key, token, $4))
    FROM generate_series($1::bigint, $2) n, LATERAL (SELECT md5(n::text) || 'abcd' OFFSET 0) k (key),
         idem_claim('shop', key, $3)" +
                          named + ")";
  for (long start = 0; start < count; start += 1000) {
    connection.run_prepared(sql, {start, std::min(start + 1000, count) - 1, request, response});
  }
}

void sweep(const support::Cluster& server) {
  constexpr long count = 300000;
  const QuietWorker quiet(server);
  const Arena arena(server);
  Connection connection = arena.connect();
  const auto prepare = [&] {
    connection.run("TRUNCATE idempotency.keys");
    fill(connection, count, ", ttl => '1 ms'");
  };
  const auto sweep_all = [&] { connection.run("CALL idem_maintain()"); };
  compare("sweeping expired keys, one core", per_second,
          {{ours.name,
            [&] {
              prepare();
              const double seconds = seconds_of(sweep_all);
              expect(connection.value("SELECT count(*) FROM idempotency.keys"), "0");
              return count / seconds;
            }}},
          3);

  const auto p99_during = [&](const std::function<void()>& work) {
    prepare();
    auto worker = std::async(std::launch::async, work);
    const Load load = run_load(
        arena.options(), 1,
        [](Client& client) {
          client.connection.run_prepared("SELECT * FROM idem_claim('shop', $1, $2)",
                                         {client.new_key(), request});
        },
        [&] { return worker.wait_for(0s) != std::future_status::ready; });
    worker.get();
    return percentile(load.latencies, 0.99) * 1e6;
  };
  compare("p99 of a claim and its commit, 1 client", microseconds,
          {{"with no sweep", [&] { return p99_during([] { std::this_thread::sleep_for(500ms); }); }},
           {"during a sweep", [&] { return p99_during(sweep_all); }}},
          3);
}

double size_of(Connection& connection, const Functions& functions) {
  return static_cast<double>(connection.number("SELECT pg_total_relation_size($1)", {functions.table}));
}

void footprint(const support::Cluster& server) {
  constexpr long count = 100000;
  const Arena arena(server);
  Connection connection = arena.connect();
  connection.run(
      "ALTER TABLE idempotency.keys SET (autovacuum_enabled = off); ALTER TABLE hand_keys SET "
      "(autovacuum_enabled = off)");
  std::vector<Contender> disk;
  std::vector<Contender> wal;
  for (const Functions& functions : {ours, plpgsql}) {
    const std::string start = connection.value("SELECT pg_current_wal_insert_lsn()");
    std::atomic<long> started = 0;
    run_load(arena.options(), 16, two_commits(functions), [&] { return ++started <= count; });
    const auto written =
        static_cast<double>(connection.number("SELECT pg_current_wal_insert_lsn() - $1", {start}));
    const auto keys = static_cast<double>(connection.number("SELECT count(*) FROM " + functions.table));
    disk.push_back({functions.name, [size = size_of(connection, functions), keys] { return size / keys; }});
    wal.push_back({functions.name, [=] { return written / keys; }});
  }
  compare("disk a key, with indexes, 200-byte responses", bytes, disk, 1);
  compare("WAL a key", bytes, wal, 1);
}

void large_tables(const support::Cluster& server) {
  const Arena large(server);
  const Arena small(server);
  for (const auto& [arena, count] : {std::pair{&large, 10000000}, {&small, 1000000}}) {
    Connection connection = arena->connect();
    fill(connection, count);
    connection.run("VACUUM ANALYZE idempotency.keys");
  }
  compare("claim, commit, complete, commit, 16 clients", per_second,
          {throughput("10 million live keys", large.options(), 16, two_commits(ours)),
           throughput("1 million live keys", small.options(), 16, two_commits(ours))});
}

// A snapshot holds back only its own database, so the two run at once.
void churn(const support::Cluster& server) {
  const std::array<Arena, 2> arenas{Arena(server), Arena(server)};
  Connection long_open = arenas[1].connect();
  long_open.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
  std::printf("\n1,000 keys a second with a ttl of 10 seconds; default worker and autovacuum settings\n");
  std::printf("  %6s %12s %36s\n", "minute", "MB", "MB with a snapshot open throughout");
  for (int minute = 1; minute <= 10; ++minute) {
    support::in_parallel(2, [&](int index) {
      Client client{arenas.at(index).connect()};
      const Operation operation = two_commits(ours, ", ttl => '10 seconds'");
      const auto start = Clock::now();
      for (auto next = start; next < start + 60s; next += 10ms) {
        std::this_thread::sleep_until(next);
        for (int key = 0; key < 10; ++key) operation(client);
      }
      if (Clock::now() > start + 63s) throw std::runtime_error("the churn fell behind its rate");
    });
    std::array<Connection, 2> connections{arenas[0].connect(), arenas[1].connect()};
    std::printf("  %6d %12.0f %36.0f\n", minute, size_of(connections[0], ours) / 1e6,
                size_of(connections[1], ours) / 1e6);
    std::fflush(stdout);
  }
}

const Part sweep_part("sweep", sweep);
const Part footprint_part("footprint", footprint);
const Part large_part("large", large_tables);
const Part churn_part("churn", churn);

}  // namespace
}  // namespace bench
