// The support console's pages, on a million charges.
#include <cstdio>

#include "keys.h"
#include "support/concurrency.h"

namespace bench {
namespace {

void console(const support::Cluster& server) {
  const Arena arena(server);
  Connection connection = arena.connect();
  connection.run(R"(
    INSERT INTO idempotency.acquirers (name) SELECT 'bank ' || n FROM generate_series(0, 2) n;
    CREATE ROLE console LOGIN;
    SELECT idem_grant('console', 'support'))");
  support::in_parallel(2, [&](int half) {
    Connection own = arena.connect();
    for (int first = half * 100; first < 1000000; first += 200)
      own.run("SELECT add_payments($1, 100)", {first});
  });
  connection.run("CALL spread_payments()");
  connection.run("VACUUM ANALYZE");
  connection.run("CHECKPOINT");
  std::printf("%s", support::shell(arena.environment() + " PGUSER=console node '" PROJECT_ROOT
                                                         "/test/bench/peers/pages.js'")
                        .c_str());
}

const Part console_part("console", console);

}  // namespace
}  // namespace bench
