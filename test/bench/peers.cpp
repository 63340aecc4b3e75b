// Contenders that are Node libraries, beside the extension called from the same Node client.
#include "keys.h"

namespace bench {
namespace {

void peers(const support::Cluster& server) {
  const Arena arena(server);
  const auto flow = [&](const std::string& name, const std::string& id) {
    const std::string command = "PGHOST=" + server.socket_folder() + " PGDATABASE=" + arena.name() +
                                " '" PROJECT_ROOT "/test/bench/peers/run.sh' " + id + " '" + request + "' '" +
                                response + "'";
    return Contender{name, [command] {
                       const std::string output = support::shell(command);
                       return std::stod(output.substr(output.rfind("rate ") + 5));
                     }};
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

const Part peers_part("peers", peers);

}  // namespace
}  // namespace bench
