// Random histories, judged against the customer's bank statement:
//   A. A call is judged when it is handed out, not only when it was commanded.
//   B. The database starts a reversal only for money that was certainly taken twice.
//   C. One movement of money counts once.
//   D. If the customer has paid more or less than was meant, someone is told.
//   E. Every review can be closed, and a verdict changes only what it is about.
// IDEM_SEED is the first history's seed, and IDEM_HISTORIES says how many to play.
#include <boost/test/unit_test.hpp>
#include <cstdlib>

#include "bank_statement_history.h"

namespace {

using namespace bank;

constexpr std::uint64_t default_histories = 600;

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoull(value) : otherwise;
}

// The histories that broke a rule in one way, and the shortest of them.
struct Failures {
  int count = 0;
  std::uint64_t seed = 0;
  std::string story;
};

struct Tally {
  std::map<std::string, std::map<std::string, Failures>> by_rule;
  std::map<std::string, int> reached;

  void add(const Breach& breach, std::uint64_t seed, const std::string& story) {
    Failures& failures = by_rule[breach.rule][breach.what];
    if (failures.count++ > 0 && story.size() >= failures.story.size()) return;
    failures.seed = seed;
    failures.story = story;
  }
};

void play_one(Books& books, std::uint64_t seed, Tally& tally) {
  History history(books, seed);
  try {
    play(history);
  } catch (const Breach& breach) {
    tally.add(breach, seed, books.story());
  } catch (const support::SqlError& error) {
    tally.add({"no errors", "a call raises " + error.state()}, seed, books.story() + error.what());
  }
  for (const std::string& situation : history.reached) ++tally.reached[situation];
}

void report(const Tally& tally, std::uint64_t histories) {
  std::string counts;
  for (const auto& [rule, ways] : tally.by_rule) {
    int count = 0;
    for (const auto& [what, failures] : ways) {
      count += failures.count;
      BOOST_ERROR("Rule " << rule << ", " << failures.count << " times: " << what
                          << ". IDEM_SEED=" << failures.seed << " IDEM_HISTORIES=1 plays this:\n"
                          << failures.story);
    }
    counts += " " + rule + ": " + std::to_string(count) + ".";
  }
  BOOST_TEST(counts.empty(), "Of " << histories << " histories, these broke a rule." << counts);
}

void check_reached(Tally& tally, bool current) {
  // clang-format off
  std::vector<std::string> situations{
      "send", "resend", "inquire", "reversal", "reversal by hand", "late approval after a failover",
      "paid twice", "second card on one PaymentIntent", "split payment", "facts before the charge",
      "fact without a reference", "repeated fact", "foreign fact", "webhook from stripe",
      "webhook from adyen", "dashboard refund", "dashboard void", "dashboard refund of a surplus",
      "dashboard void of a surplus", "dispute above the charge", "late win", "second chargeback",
      "rulings in no order", "refunded and charged back", "refund that fails later",
      "void during a challenge", "void during an unknown outcome", "captured after a void", "verdict",
      "clean history", "books agree with the statement"};
  // clang-format on
  if (current) {
    situations.insert(situations.end(), {"changed cart", "adjusted hold", "void by our own reference",
                                         "verdict with an amount", "review call_withheld"});
  }
  for (const std::string& situation : situations)
    BOOST_TEST(tally.reached[situation] > 0, "No history came to this: " << situation);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(bank_statement)

BOOST_AUTO_TEST_CASE(the_books_keep_the_money_rules) {
  const std::uint64_t first = setting("IDEM_SEED", 1);
  const std::uint64_t histories = setting("IDEM_HISTORIES", default_histories);
  Books books;
  Tally tally;
  for (std::uint64_t seed = first; seed < first + histories; ++seed) play_one(books, seed, tally);

  for (const auto& [situation, count] : tally.reached) BOOST_TEST_MESSAGE(count << "\t" << situation);
  report(tally, histories);
  if (histories >= default_histories) check_reached(tally, books.is_current());
}

BOOST_AUTO_TEST_SUITE_END()
