// What the tests of keys and of the worker share. Every key is in the scope 's'.
#pragma once

#include <boost/test/unit_test.hpp>

#include "support/cluster.h"
#include "support/concurrency.h"

namespace support {

inline Result claim(Connection& client, const std::string& key, const std::string& wait = "0") {
  return client.run("SELECT * FROM idem_claim('s', $1, 'request', wait => $2)", {key, wait});
}

// The response is the key itself, so that one given to the wrong key shows.
inline void complete(Connection& client, const std::string& key, const std::string& token) {
  client.run("SELECT idem_complete('s', $1, $2, $1::text)", {key, token});
}

// The keys are the prefix followed by 1 to count.
inline void add_keys(Connection& client, const std::string& prefix, int count, const std::string& ttl) {
  client.run("SELECT count(idem_once('s', $1::text || n, $2)) FROM generate_series(1, $3::int) n",
             {prefix, ttl, count});
}

inline void add_expired_keys(Connection& client, int count) {
  add_keys(client, "old", count, "1 microsecond");
}

inline std::int64_t stored_keys(Connection& client) {
  return client.number("SELECT count(*) FROM idempotency.keys");
}

// Waits until a query gives true.
inline bool becomes_true(Connection& client, const std::string& sql, const Parameters& parameters = {}) {
  return eventually([&] { return client.value(sql, parameters) == "t"; });
}

inline bool becomes_empty(Connection& client) {
  return becomes_true(client, "SELECT NOT EXISTS (SELECT FROM idempotency.keys)");
}

// The SQLSTATE of a statement that was sent earlier, or "00000".
inline std::string received_state(Connection& client) {
  try {
    client.receive();
    return "00000";
  } catch (const SqlError& error) {
    return error.state();
  }
}

struct KeysFixture {
  explicit KeysFixture(const std::string& server_options = "") : database(server_options) {}

  // The kind is a wait_event_type: 'Lock', or 'Extension' for a claim that polls.
  void require_waiting(const Connection& client, const std::string& kind) {
    BOOST_REQUIRE(becomes_true(observer, "SELECT wait_event_type = $2 FROM pg_stat_activity WHERE pid = $1",
                               {client.backend_pid(), kind}));
  }
  void cancel(const Connection& client) {
    observer.run("SELECT pg_cancel_backend($1)", {client.backend_pid()});
  }

  Database database;
  Connection observer = database.connect();
  Connection first = database.connect();
  Connection second = database.connect();
};

struct QuietServer {
  Cluster server{{"idempotency.maintenance_interval = 0", "autovacuum = off", "fsync = off"}};
};

// For tests that count rows or pages, which no worker may change meanwhile.
struct QuietKeysFixture : QuietServer, KeysFixture {
  QuietKeysFixture() : KeysFixture(server.options()) {}
};

}  // namespace support
