// Verifying a webhook, and a whole delivery.
#include "measure.h"

namespace bench {
namespace {

// Both contenders run in the server, on a body that is already in memory.
void verification(const Arena& arena, const std::string& size, int body_bytes, int calls) {
  Connection connection = arena.connect();
  const auto contender = [&](const std::string& name, const std::string& bare) {
    return Contender{name, [&, bare] {
                       return std::stod(connection.value("SELECT time_verification($1, $2, $3)",
                                                         {body_bytes, calls, bare}));
                     }};
  };
  compare("verifying a Stripe signature of " + size, microseconds,
          {contender("idem_webhook_verify", "false"), contender("the bare HMAC, from pgcrypto", "true")});
}

void webhooks(const support::Cluster& server) {
  const Arena arena(server);
  arena.connect().run("CREATE EXTENSION pgcrypto");
  verification(arena, "1 kB", 1000, 20000);
  verification(arena, "1 MB", 1000000, 100);

  const auto flow = [&](const std::string& name, const std::string& id) {
    const std::string command =
        arena.environment() + " node '" PROJECT_ROOT "/test/bench/peers/deliveries.js' " + id;
    return Contender{name, [command] { return std::stod(support::shell(command)); }};
  };
  compare("a whole Stripe delivery, 16 Node clients", per_second,
          {flow("idem_webhook_receive", "ours"),
           flow("Stripe's SDK, then dedupe and update in a transaction", "byHand"),
           flow("the same, also writing a history row", "byHandWithHistory")},
          3);
}

const Part webhooks_part("webhooks", webhooks);

}  // namespace
}  // namespace bench
