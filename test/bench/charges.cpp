// Charge transitions beside a hand-written lock, update and history insert.
#include <array>
#include <span>

#include "keys.h"

namespace bench {
namespace {

constexpr std::array<std::pair<const char*, const char*>, 6> life{{{"authorize", "a"},
                                                                   {"authorized", "a"},
                                                                   {"capture", "c"},
                                                                   {"captured", "c"},
                                                                   {"refund", "r"},
                                                                   {"refunded", "r"}}};

void transition(Client& client, const Functions& functions, const std::string& id, const std::string& event,
                const std::string& ref, int amount) {
  const support::Parameter acquirer_ref = event.ends_with("ed") ? support::Parameter(id + ref) : std::nullopt;
  const std::string sql = "SELECT outcome, state FROM " + functions.prefix +
                          "charge_transition('shop', $1, $2, $3, $4, acquirer_ref => $5)";
  expect(client.connection.run_prepared(sql, {id, event, ref, amount, acquirer_ref}).text("outcome"),
         "applied");
}

std::string create(Client& client, const Functions& functions) {
  std::string id = client.new_key();
  client.connection.run_prepared(
      "SELECT outcome FROM " + functions.prefix + "charge_create('shop', $1, 1000000, 'USD')", {id});
  return id;
}

void fill(const Arena& arena, const Functions& functions, int count) {
  Connection connection = arena.connect();
  const std::string each = " FROM generate_series($1::int, $1::int + 999) n, " + functions.prefix;
  for (int first = 0; first < count; first += 1000) {
    connection.run("SELECT count(*)" + each + "charge_create('shop', md5(n::text), 1000000, 'USD')", {first});
    connection.run(
        "SELECT count(*)" + each + "charge_transition('shop', md5(n::text), 'authorize', 'a', 1000000)",
        {first});
  }
  connection.run("VACUUM ANALYZE");
}

void charges(const support::Cluster& server) {
  for (const int count : {30000, 300000}) {
    const Arena arena(server);
    std::vector<Contender> contenders;
    for (const Functions& functions : {ours, plpgsql}) {
      fill(arena, functions, count);
      contenders.push_back({functions.name, [&arena, functions] {
                              return (1 + life.size()) *
                                     run_load(arena.options(), 16, [&](Client& client) {
                                       const std::string id = create(client, functions);
                                       for (const auto& [event, ref] : life)
                                         transition(client, functions, id, event, ref, 1000000);
                                     }).per_second;
                            }});
    }
    compare("steps from create to refunded, 16 clients, " + std::to_string(count) + " charges", per_second,
            contenders);
  }
}

void long_charge(const support::Cluster& server) {
  const Arena arena(server);
  Client client{arena.connect()};
  const std::string id = create(client, ours);
  for (const auto& [event, ref] : std::span(life).first(4)) transition(client, ours, id, event, ref, 1000000);
  int refunds = 0;
  const auto refund = [&] {
    const std::string ref = "r" + std::to_string(++refunds);
    for (const char* event : {"refund", "refunded"}) transition(client, ours, id, event, ref, 1);
  };
  while (refunds < 1000) refund();
  compare("one call on a charge with 1,000 operations", milliseconds,
          {{"a transition, with its commit", [&] { return seconds_of(refund) * 1e3 / 2; }},
           {"a lookup",
            [&] {
              return seconds_of([&] {
                       client.connection.run("SELECT * FROM idem_charge_lookup('shop', $1)", {id});
                     }) *
                     1e3;
            }}},
          9);
}

const Part charges_part("charges", charges);
const Part long_charge_part("long_charge", long_charge);

}  // namespace
}  // namespace bench
