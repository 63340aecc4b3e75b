// Contenders that are Node libraries, beside the extension called from the same Node client.
#include "keys.h"

namespace bench {
namespace {

// Each script prints its rate.
Contender script(const Arena& arena, const std::string& name, const std::string& words) {
  const std::string command = arena.environment() + " '" PROJECT_ROOT "/test/bench/peers/run.sh' " + words +
                              " '" + request + "' '" + response + "'";
  return {name, [command] {
            const std::string output = support::shell(command);
            return std::stod(output.substr(output.rfind("rate ") + 5));
          }};
}

void peers(const support::Cluster& server) {
  const Arena arena(server);
  const auto flow = [&](const std::string& name, const std::string& id) {
    return script(arena, name, "flows.js " + id);
  };
  compare("one guarded write, 16 Node clients", per_second,
          {flow(ours.name, "guardedWrite"),
           flow("Powertools on Redis, guarding the same insert", "powertoolsWrite"),
           flow("the bare insert", "bareWrite")},
          3);
  compare("claim, commit, complete, commit, 16 Node clients", per_second,
          {flow(ours.name, "twoCommits"), flow("a DBOS workflow with no steps", "dbosWorkflow"),
           flow("Powertools on Redis alone, with no database write", "powertoolsAlone")},
          3);
  compare("a whole payment, 16 Node clients", per_second,
          {flow(ours.name, "payment"), flow("a DBOS workflow that records the same steps", "dbosPayment")},
          3);
}

void middleware(const support::Cluster& server) {
  const Arena arena(server);
  for (const auto& [work, title] : {std::pair{"insert", "one insert"},
                                    {"nothing", "no work"},
                                    {"large", "one insert and a 100 kB response"},
                                    {"replay", "replays"}}) {
    const auto route = [&, work = work](const std::string& name, const std::string& guard) {
      return script(arena, name, "routes.js " + guard + " " + work);
    };
    compare(std::string("an Express route with ") + title + ", 16 connections", per_second,
            {route("the middleware, with prepare", "prepared"), route("the middleware", "middleware"),
             route("Powertools on Redis", "powertools"), route("the bare route", "bare")},
            3);
  }
}

const Part peers_part("peers", peers);
const Part middleware_part("middleware", middleware);

}  // namespace
}  // namespace bench
