// Many real connections at once.
#include <atomic>
#include <latch>
#include <set>

#include "keys_fixture.h"

using namespace support;

namespace {

constexpr int racers = 32;
constexpr int rounds = 15;

struct Racers : QuietKeysFixture {
  Racers() {
    for (int index = 0; index < racers; ++index) clients.push_back(database.connect());
  }

  void set_isolation(const std::string& level) {
    for (Connection& client : clients) client.run("SET default_transaction_isolation = '" + level + "'");
  }

  // What `body(client, index)` returned on each connection, or its SQLSTATE.
  template <class Body>
  std::multiset<std::string> race(Body body) {
    std::vector<std::string> answers(racers);
    std::latch start(racers);
    in_parallel(racers, [&](int index) {
      start.arrive_and_wait();
      try {
        answers[index] = body(clients[index], index);
      } catch (const SqlError& error) {
        answers[index] = error.state();
        clients[index].run("ROLLBACK");
      }
    });
    return {answers.begin(), answers.end()};
  }

  // Races for many keys at each isolation level. One caller must get `winner`, and the rest `loser`.
  template <class Prepare, class Body>
  void check_one_winner(Prepare prepare, Body body, const std::string& winner, const std::string& loser) {
    for (const std::string level : {"read committed", "repeatable read", "serializable"}) {
      set_isolation(level);
      for (int round = 0; round < rounds; ++round) {
        const std::string key = level + std::to_string(round);
        prepare(key);
        auto answers = race([&](Connection& client, int) { return body(client, key); });
        BOOST_TEST_INFO_SCOPE(key);
        BOOST_TEST(answers.erase(winner) == 1U);
        answers.erase(loser);
        if (level != "read committed") answers.erase("40001");
        for (const std::string& answer : answers) BOOST_ERROR("unexpected answer: " << answer);
      }
    }
  }

  std::vector<Connection> clients;
};

std::string outcome_of_claim(Connection& client, const std::string& key) {
  return claim(client, key).text("outcome");
}

void leave_new(const std::string& /*key*/) {}

// Runs `background` over and over for as long as `body` runs.
template <class Background, class Body>
void while_repeating(Background background, Body body) {
  auto work = std::async(std::launch::async, body);
  while (work.wait_for(std::chrono::seconds{0}) != std::future_status::ready) background();
  work.get();
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(keys_races, Racers)

BOOST_AUTO_TEST_CASE(a_new_key_gets_one_owner) {
  check_one_winner(leave_new, outcome_of_claim, "claimed", "in_progress");
}

BOOST_AUTO_TEST_CASE(an_abandoned_key_gets_one_successor) {
  const auto abandon = [&](const std::string& key) {
    first.run("SELECT idem_claim('s', $1, 'request', lease => '1 microsecond')", {key});
  };
  check_one_winner(abandon, outcome_of_claim, "taken_over", "in_progress");
  BOOST_TEST(first.value("SELECT DISTINCT attempt FROM idempotency.keys") == "2");
}

BOOST_AUTO_TEST_CASE(an_expired_key_gets_one_owner) {
  const auto expire = [&](const std::string& key) {
    first.run("SELECT idem_complete('s', $1, token) FROM idem_claim('s', $1, 'other', '1 microsecond')",
              {key});
  };
  check_one_winner(expire, outcome_of_claim, "claimed", "in_progress");
}

BOOST_AUTO_TEST_CASE(once_is_true_once) {
  const auto once = [](Connection& client, const std::string& key) {
    return client.value("SELECT idem_once('s', $1)", {key});
  };
  check_one_winner(leave_new, once, "t", "f");
}

BOOST_AUTO_TEST_CASE(work_in_the_claims_transaction_happens_once) {
  first.run("CREATE TABLE payments (key text)");
  const auto pay = [](Connection& client, const std::string& key) -> std::string {
    client.run("BEGIN");
    const Result answer = claim(client, key, "60");
    if (const auto token = answer.optional("token")) {
      client.run("INSERT INTO payments VALUES ($1)", {key});
      complete(client, key, *token);
    }
    client.run("COMMIT");
    return answer.optional("response") == key ? "its response" : answer.text("outcome");
  };
  check_one_winner(leave_new, pay, "claimed", "its response");
  BOOST_TEST(first.number("SELECT count(*) FROM payments") == 3 * rounds);
}

// Nobody commits until everybody has answered, so one that blocked would meet its timeout.
BOOST_AUTO_TEST_CASE(no_duplicate_blocks_on_an_uncommitted_owner) {
  for (int round = 0; round < 3 * rounds; ++round) {
    const auto answers = race([&](Connection& client, int) {
      client.run("BEGIN; SET LOCAL statement_timeout = '20s'");
      return outcome_of_claim(client, "k");
    });
    BOOST_REQUIRE_EQUAL(answers.count("claimed"), 1U);
    BOOST_REQUIRE_EQUAL(answers.count("in_progress"), racers - 1U);
    for (Connection& client : clients) client.run("ROLLBACK");
  }
}

BOOST_AUTO_TEST_CASE(different_keys_never_block) {
  const auto answers = race([](Connection& client, int index) {
    client.run("BEGIN; SET LOCAL statement_timeout = '20s'");
    return outcome_of_claim(client, std::to_string(index));
  });
  BOOST_TEST(answers.count("claimed") == std::size_t{racers});
  // A lock kept for each key would fill the server's lock table in a large batch.
  BOOST_TEST(observer.number("SELECT count(*) FROM pg_locks WHERE locktype IN ('userlock', 'advisory')") ==
             0);
}

BOOST_AUTO_TEST_CASE(overlapping_batches_never_deadlock) {
  constexpr int batch = 100;
  first.run("CREATE TABLE handled (key text)");
  for (int round = 0; round < 5; ++round) {
    const auto answers = race([&](Connection& client, int index) {
      // Each caller has its own order, and its own two thirds of the keys.
      return client.state_of(R"(
        INSERT INTO handled SELECT idem_once_many('s', array_agg($1::int || '-' || n ORDER BY md5(n || '-' || $2::int)))
        FROM generate_series(1, $3::int) n WHERE (n + $2) % 3 <> 0)",
                             {round, index, batch});
    });
    BOOST_REQUIRE_EQUAL(answers.count("00000"), std::size_t{racers});
  }
  BOOST_TEST(first.value("SELECT count(*), count(DISTINCT key) FROM handled") == "500|500");
}

BOOST_AUTO_TEST_CASE(a_sweeper_never_takes_a_key_that_was_claimed_again) {
  constexpr int each = 20;
  std::int64_t swept = 0;
  std::multiset<std::string> answers;
  const auto reuse = [&](Connection& client, int index) -> std::string {
    for (int turn = 0; turn < each; ++turn) {
      const std::string key = std::to_string(index * each + turn);
      client.run("SELECT idem_once('s', $1, '1 microsecond')", {key});
      const Result answer = claim(client, key);
      if (answer.text("outcome") != "claimed") return answer.text("outcome");
      complete(client, key, answer.text("token"));
    }
    return "all claimed";
  };
  while_repeating([&] { swept += first.number("SELECT idem_expire()"); }, [&] { answers = race(reuse); });
  BOOST_TEST(answers.count("all claimed") == std::size_t{racers});
  BOOST_TEST(swept > 0);
  BOOST_TEST(first.number("SELECT count(*) FROM idempotency.keys WHERE response = key") == racers * each);
}

BOOST_AUTO_TEST_CASE(a_live_key_is_never_missed_while_it_is_updated) {
  const std::string token = claim(first, "k").text("token");
  // Checkpoints of changing size make the row move between pages.
  const auto update = [&] {
    first.run("SELECT idem_checkpoint('s', 'k', $1, to_jsonb(repeat('x', (random() * 1500)::int)))", {token});
  };
  const auto look = [](Connection& client, int) {
    return client.value(R"(
      SELECT DISTINCT c.outcome, l.state FROM generate_series(1, 500) n
      CROSS JOIN idem_claim('s', left('k', n), 'request') c LEFT JOIN idem_lookup('s', left('k', n)) l ON true)");
  };
  std::multiset<std::string> answers;
  while_repeating(update, [&] { answers = race(look); });
  BOOST_TEST(answers.count("in_progress|in_progress") == std::size_t{racers});
}

BOOST_AUTO_TEST_CASE(sequential_claims_do_not_fail_each_other_under_serializable) {
  set_isolation("serializable");
  std::atomic<int> next = 100000;
  for (int round = 0; round < rounds; ++round) {
    const auto answers =
        race([&](Connection& client, int) { return outcome_of_claim(client, std::to_string(++next)); });
    BOOST_REQUIRE_EQUAL(answers.count("claimed"), std::size_t{racers});
  }
}

// Committing in reverse order is the worst case: a read of the shared index page would fail the middle one.
BOOST_AUTO_TEST_CASE(sequential_whole_flows_do_not_fail_each_other_under_serializable) {
  for (int index = 0; index < 3; ++index) {
    const std::string key = std::to_string(index);
    clients[index].run("BEGIN ISOLATION LEVEL SERIALIZABLE");
    complete(clients[index], key, claim(clients[index], key).text("token"));
  }
  for (int index = 2; index >= 0; --index) BOOST_TEST(clients[index].state_of("COMMIT") == "00000");
}

BOOST_AUTO_TEST_CASE(races_survive_a_concurrent_reindex) {
  first.run("CREATE EXTENSION amcheck");
  std::size_t owners = 0;
  std::size_t duplicates = 0;
  const auto contend = [&] {
    for (int round = 0; round < 100; ++round) {
      const auto answers =
          race([&](Connection& client, int) { return outcome_of_claim(client, std::to_string(round)); });
      owners += answers.count("claimed");
      duplicates += answers.count("in_progress");
    }
  };
  while_repeating([&] { first.run("REINDEX TABLE CONCURRENTLY idempotency.keys"); }, contend);
  BOOST_TEST(owners == 100U);
  BOOST_TEST(duplicates == 100U * (racers - 1));
  BOOST_TEST(first.state_of("SELECT bt_index_parent_check('idempotency.keys_pkey', true)") == "00000");
}

BOOST_AUTO_TEST_SUITE_END()
