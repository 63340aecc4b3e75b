// Whole flows from clients, with durable commits.
#include "keys.h"

namespace bench {
namespace {

support::Result run(Client& client, bool prepared, const std::string& sql,
                    const support::Parameters& parameters) {
  return prepared ? client.connection.run_prepared(sql, parameters) : client.connection.run(sql, parameters);
}

struct Statements {
  std::string claim, complete;
};

Statements statements_of(const Functions& functions, const std::string& named = "") {
  return {"SELECT outcome, token, downstream_key, status, response FROM " + functions.prefix +
              "claim($1, $2, $3" + named + ")",
          "SELECT " + functions.prefix + "complete($1, $2, $3, $4)"};
}

const Statements plain_sql{R"(
  INSERT INTO hand_keys (scope, key, fingerprint, token, downstream_key, locked_until, expires_at)
  VALUES ($1, $2, sha256(convert_to($3, 'UTF8')), gen_random_uuid(), gen_random_uuid(), now() + interval '60 s',
          now() + interval '24 h')
  ON CONFLICT DO NOTHING RETURNING token, downstream_key)",
                           R"(
  UPDATE hand_keys SET status = 200, response = $4, locked_until = NULL WHERE scope = $1 AND key = $2 AND token = $3)"};

Operation claim_then_complete(const Statements& statements, bool prepared) {
  return [=](Client& client) {
    const std::string key = client.new_key();
    const std::string token = run(client, prepared, statements.claim, {"shop", key, request}).text("token");
    run(client, prepared, statements.complete, {"shop", key, token, response});
  };
}

// Each client keeps `depth` claims open, and completes the oldest. Its first operation, which is not timed,
// opens them.
Operation with_claims_in_flight(const Functions& functions, std::size_t depth) {
  return [statements = statements_of(functions), depth](Client& client) {
    auto& open = client.open_claims;
    while (open.size() <= depth) {
      const std::string key = client.new_key();
      open.emplace_back(key, run(client, true, statements.claim, {"shop", key, request}).text("token"));
    }
    run(client, true, statements.complete, {"shop", open.front().first, open.front().second, response});
    open.pop_front();
  };
}

Operation guarded_write(const Functions& functions) {
  const std::string sql = "WITH claim AS (SELECT * FROM " + functions.prefix + R"(claim($1, $2, $3::text)),
    work AS (INSERT INTO orders (customer, body) SELECT $1, $3 FROM claim WHERE outcome = 'claimed' RETURNING id)
    SELECT outcome, response, (SELECT )" +
                          functions.prefix + "complete($1, $2, token, $4) FROM work) FROM claim";
  return [sql](Client& client) {
    expect(run(client, true, sql, {"shop", client.new_key(), request, response}).text("outcome"), "claimed");
  };
}

Operation bare_commits(int count, bool prepared) {
  return [=](Client& client) {
    for (int commit = 0; commit < count; ++commit)
      run(client, prepared, "INSERT INTO bare VALUES ($1)", {request});
  };
}

void wire(const support::Cluster& server) {
  const Arena arena(server);
  const auto at_16 = [&](const std::string& name, const Operation& operation) {
    return Contender{name, [&arena, operation] {
                       arena.connect().run("TRUNCATE idempotency.keys, hand_keys, orders, bare");
                       return run_load(arena.options(), 16, operation).per_second;
                     }};
  };
  compare("one guarded write, one commit, 16 clients", per_second,
          {at_16(ours.name, guarded_write(ours)), at_16(plpgsql.name, guarded_write(plpgsql)),
           at_16("the bare insert", [](Client& client) {
             run(client, true, "INSERT INTO orders (customer, body) VALUES ($1, $2) RETURNING id",
                 {"shop", request});
           })});
  for (const bool prepared : {true, false}) {
    const std::string manner = prepared ? "prepared" : "unprepared";
    compare("claim, commit, complete, commit, 16 clients, " + manner, per_second,
            {at_16(ours.name, two_commits(ours, "", prepared)),
             at_16("hand-written SQL", claim_then_complete(plain_sql, prepared)),
             at_16(plpgsql.name, two_commits(plpgsql, "", prepared)),
             at_16("the floor: two bare commits", bare_commits(2, prepared))});
  }
}

void concurrency(const support::Cluster& server) {
  const Arena arena(server);
  const auto both = [&](const std::string& title, int clients,
                        const std::function<Operation(const Functions&)>& make) {
    compare(title, per_second,
            {throughput(ours.name, arena.options(), clients, make(ours)),
             throughput(plpgsql.name, arena.options(), clients, make(plpgsql))},
            3);
  };
  for (const int clients : {1, 4, 64, 200}) {
    both("claim, commit, complete, commit, clients: " + std::to_string(clients), clients,
         [](const Functions& functions) { return two_commits(functions); });
  }
  both("the same with 500 claims in flight, 20 clients", 20,
       [](const Functions& functions) { return with_claims_in_flight(functions, 25); });

  const auto on_hot_key = [&](const Functions& functions, const std::string& call) -> Operation {
    arena.connect().run("SELECT " + functions.prefix + "complete('shop', 'hot', token, $2) FROM " +
                            functions.prefix + "claim('shop', 'hot', $1) WHERE outcome = 'claimed'",
                        {request, response});
    return [sql = "SELECT response FROM " + functions.prefix + call](Client& client) {
      expect(run(client, true, sql, {"hot"}).text("response"), response);
    };
  };
  both("replay of one hot key, 16 clients", 16, [&](const Functions& functions) {
    return on_hot_key(functions, "claim('shop', $1, '" + request + "')");
  });
  both("lookup, 16 clients", 16,
       [&](const Functions& functions) { return on_hot_key(functions, "lookup('shop', $1)"); });
}

void batches(const support::Cluster& server) {
  const Arena arena(server);
  const auto batch = [&](const std::string& name, const std::string& sql) {
    return Contender{name, [&arena, sql] {
                       arena.connect().run("TRUNCATE idempotency.keys, hand_seen");
                       return 1000 *
                              run_load(arena.options(), 1, [&](Client& client) {
                                std::string keys;
                                for (int i = 0; i < 1000; ++i)
                                  keys += (i == 0 ? "{" : ",") + client.new_key();
                                expect(std::to_string(run(client, true, sql, {keys + "}"}).size()), "1000");
                              }).per_second;
                     }};
  };
  compare(
      "new keys through idem_once_many, 1,000 a call, 1 client", per_second,
      {batch(ours.name, "SELECT idem_once_many('queue', $1)"), batch("a set-based hand-written insert", R"(
             INSERT INTO hand_seen SELECT now() + interval '7 days', 'queue', key FROM unnest($1::text[]) key
             ORDER BY key COLLATE "C" ON CONFLICT DO NOTHING RETURNING key)"),
       throughput("single calls of idem_once", arena.options(), 1, [](Client& client) {
         expect(run(client, true, "SELECT idem_once('queue', $1)", {client.new_key()}).table(), "t");
       })});
}

const Part wire_part("wire", wire);
const Part concurrency_part("concurrency", concurrency);
const Part batches_part("batches", batches);

}  // namespace

Operation two_commits(const Functions& functions, const std::string& named, bool prepared) {
  return claim_then_complete(statements_of(functions, named), prepared);
}

}  // namespace bench
