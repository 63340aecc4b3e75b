// Polling for due work.
#include "keys.h"

namespace bench {
namespace {

void polling(const support::Cluster& server) {
  const Arena busy(server);
  const Arena fresh(server);
  Connection connection = busy.connect();
  // Each charge is authorized and then refunded 4 times, through attempts.
  for (int first = 0; first < 200000; first += 500)
    connection.run("SELECT finish_operations($1, 500)", {first});
  expect(connection.value("SELECT count(*) FROM idempotency.attempts WHERE result = 'approved'"), "1000000");
  connection.run("VACUUM ANALYZE");

  const auto poll = [](const Arena& arena) {
    return [&arena] {
      return 1e6 /
             run_load(arena.options(), 1, [](Client& client) {
               expect(client.connection.run_prepared("SELECT * FROM idem_attempts_due($1)", {100}).table(),
                      "");
             }).per_second;
    };
  };
  compare("one poll, with its round trip", microseconds,
          {{"after a million finished operations", poll(busy)}, {"with none", poll(fresh)}});
}

const Part polling_part("polling", polling);

}  // namespace
}  // namespace bench
