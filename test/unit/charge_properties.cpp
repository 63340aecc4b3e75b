#include <boost/test/unit_test.hpp>
#include <random>

#include "core/charges/listing.h"
#include "core/charges/reversals.h"
#include "money_model.h"
#include "test_attempts.h"

namespace {

using namespace charge_test;

struct Dice : std::mt19937 {
  using std::mt19937::mt19937;
  int below(std::size_t limit) { return static_cast<int>((*this)() % limit); }
  std::string pick(std::initializer_list<const char*> texts) { return texts.begin()[below(texts.size())]; }
};

void give_command(Dice& dice, TestCharge& charge, MoneyModel& model, const std::string& ref) {
  const MoneyModel::Operation command{dice.pick({"capture", "refund"}), 1 + dice.below(50),
                                      dice.below(5) == 0};
  const bool fits = command.amount <= (command.kind == "capture" ? model.capturable() : model.refundable());
  const std::string step =
      concat(command.kind, " ", ref, " ", command.amount, command.final ? "" : " partial");
  BOOST_REQUIRE_EQUAL(charge.send(step), fits ? "applied" : "rejected");
  if (fits) model.operations[ref] = command;
}

void report_fact(Dice& dice, TestCharge& charge, MoneyModel& model) {
  auto& [ref, operation] = *std::next(model.operations.begin(), dice.below(model.operations.size()));
  const bool is_capture = operation.kind == "capture";
  // The model doesn't cover a capture that is overruled after its money was refunded.
  const bool fails =
      dice.below(4) == 0 && !(is_capture && operation.done() && model.refundable() < operation.amount);
  (fails ? operation.failed : operation.succeeded) = true;
  charge.send(concat(operation.kind,
                     fails        ? "_failed "
                     : is_capture ? "d "
                                  : "ed ",
                     ref, dice.below(2) ? " #" + ref : ""));
}

std::string wild_step(Dice& dice, bool facts_only) {
  auto event = Event::created;
  while (!is_fact(event) && (facts_only || event == Event::created))
    event = static_cast<Event>(dice.below(static_cast<std::size_t>(Event::created)));
  if (dice.below(4) == 0) event = dice.below(2) ? Event::authorized : Event::captured;
  const std::string amount = dice.pick({"", "", "", " 30", " 60", " 100", " 150"});
  if (!is_fact(event)) {
    return concat(name_of(event), " ", name_of(event).substr(0, 1), dice.pick({"", "2"}),
                  (event == Event::refund || event == Event::adjust) && amount.empty() ? " 10" : amount,
                  dice.pick({"", " partial"}));
  }
  const std::string ref = concat(" ", name_of(family_of(event)).substr(0, 1), dice.pick({"", "", "2"}));
  const std::string theirs = dice.pick({" #1", " #2"});
  const int naming = dice.below(3);
  return concat(name_of(event), naming == 0 ? "" : ref, naming == 1 ? "" : theirs, amount,
                dice.pick({"", "", " @x", " @y"}), dice.pick({"", "", " partial"}));
}

// Every review must take some finding, and be closed by any that it takes. Returns whether that was a
// verdict.
bool resolve_wildly(Dice& dice, TestCharge& charge, std::string& script) {
  const Charge before = charge;
  const Ledger ledger(before);
  const std::vector<Review> reviews = reviews_of(ledger);
  if (reviews.empty()) return false;
  const Review& review = reviews[dice.below(reviews.size())];
  std::vector<Finding> findings(1);
  for (std::size_t event = 0; event < static_cast<std::size_t>(Event::created); ++event) {
    findings.push_back({static_cast<Event>(event)});
    findings.push_back({static_cast<Event>(event), 60});
  }
  std::ranges::shuffle(findings, dice);
  for (const Finding& finding : findings) {
    try {
      charge.submit({resolution_of(charge, review.id, finding)});
    } catch (const Error& error) {
      BOOST_REQUIRE(error.state().code.starts_with("22"));
      continue;
    }
    script +=
        concat("(", name_of(review.kind), " ", review.id, ": ",
               name_of(finding.verdict.value_or(Event::resolved)), " ", finding.amount.value_or(0), ") ");
    for (const Review& left : due_reviews(charge.ledger(), review.since + 1min)) {
      BOOST_REQUIRE_MESSAGE(left.id != review.id || left.kind != review.kind || review.since > charge.now,
                            "still open: " << script);
    }
    return finding.verdict.has_value();
  }
  BOOST_FAIL("nothing closes " << name_of(review.kind));
  return false;
}

// Takes one step for one of the refs that need a call, as a poller would.
void poll_wildly(Dice& dice, TestAttempts& charge, std::string& script) {
  const Charge before = charge;
  const Ledger ledger(before);
  const std::vector<std::string> work = work_of(ledger);
  if (work.empty()) return;
  const std::string& ref = work[dice.below(work.size())];
  if (ledger.commanded(ref) == nullptr)
    charge.submit({reversal_of(*std::ranges::find(ledger.holds.all, ref, reversal_ref), kept(ref))});
  charge.now += 1min;
  script += concat("<", ref, ": ", charge.begin(ref));
  const std::string result =
      dice.pick({"approved", "approved", "declined", "unknown", "not_sent", "pending"});
  if (charge.step.send_by) {
    const auto number = static_cast<std::int32_t>(std::ranges::count(charge.attempts, ref, &Attempt::ref));
    charge.finish(ref, number, result, kept(dice.pick({"", "3", "4"})));
  }
  script += concat(" ", result, "> ");
}

// Of two equal approvals the first to arrive is kept, so what is reported of just one of them depends on
// that.
bool has_equal_approvals(const TestCharge& charge) {
  const Ledger ledger = charge.ledger();
  return std::ranges::any_of(ledger.operations, [&](const Operation& operation) {
    return operation.command == nullptr && operation.hold != nullptr && operation.family != Family::void_ &&
           std::ranges::count(ledger.holds.all, operation.hold->approved, &Hold::approved) > 1;
  });
}

// Two reviews can fall on one entry, and then show one at a time. Which entry that is depends on the order.
std::string summary_of(const std::string& script) {
  const std::string summary = TestCharge(script).summary();
  const std::size_t twice = summary.find(" returned_twice");
  return twice == std::string::npos ? summary : summary.substr(0, summary.find(' ', summary.find('/')));
}

void check_limits(const TestCharge& charge, bool overruled, const std::string& script) {
  const Ledger ledger = charge.ledger();
  const Totals& totals = ledger.totals;
  for (const ListedOperation& row : list_operations(ledger, charge.now)) BOOST_REQUIRE(!row.status.empty());
  BOOST_REQUIRE_MESSAGE(totals.settled <= totals.captured, script);
  const bool adjusted = script.find("adjust") != std::string::npos;
  BOOST_REQUIRE_MESSAGE(
      overruled || (totals.authorized <= (adjusted ? 150 : 100) && totals.captured <= totals.authorized &&
                    totals.refunded <= totals.captured),
      script);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(charge_properties)

BOOST_AUTO_TEST_CASE(amounts_agree_with_the_model) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    BOOST_TEST_INFO_SCOPE("seed " << seed);
    Dice dice(seed);
    TestCharge charge(held);
    MoneyModel model{.authorized = 100};
    for (int step = 0; step < 40; ++step) {
      if (model.operations.empty() || dice.below(2))
        give_command(dice, charge, model, concat("op", step));
      else
        report_fact(dice, charge, model);
      const Ledger ledger = charge.ledger();
      BOOST_REQUIRE_EQUAL(ledger.totals.captured, model.captured());
      BOOST_REQUIRE_EQUAL(ledger.totals.refunded, model.refunded());
      BOOST_REQUIRE_EQUAL(ledger.totals.refund_pending, model.refund_pending());
      BOOST_REQUIRE_EQUAL(ledger.capturable(), model.capturable());
      BOOST_REQUIRE_EQUAL(ledger.refundable(), model.refundable());
    }
  }
}

BOOST_AUTO_TEST_CASE(wild_events_and_resolutions_keep_the_limits) {
  for (unsigned seed = 0; seed < 4000; ++seed) {
    Dice dice(seed);
    std::string script = dice.pick({"", "", "auto;", "absent;"});
    TestAttempts charge(script);
    charge.acquirers = {acquirer_named("x"), acquirer_named("y")};
    bool overruled = false;
    for (int count = 0; count < 20; ++count) {
      const std::string step = !charge.terms && count == 6 ? "created" : wild_step(dice, false);
      script += step + "; ";
      BOOST_TEST_INFO_SCOPE("seed " << seed << ": " << script);
      BOOST_REQUIRE_NO_THROW(charge.send(step));
      if (seed % 3 == 0) poll_wildly(dice, charge, script);
      if (seed % 2 == 0 && dice.below(3) == 0) overruled = resolve_wildly(dice, charge, script) || overruled;
      check_limits(charge, overruled, script);
    }
  }
}

BOOST_AUTO_TEST_CASE(the_order_of_wild_facts_does_not_matter) {
  for (unsigned seed = 0; seed < 8000; ++seed) {
    Dice dice(seed);
    std::string start =
        dice.pick({"", "", "auto;"}) + dice.pick({"", "authorize a;", "authorize a; void v;"});
    for (int count = dice.below(6); count > 0; --count) start += wild_step(dice, false) + ";";
    std::vector<std::string> facts(2 + dice.below(4));
    for (std::string& fact : facts) fact = wild_step(dice, true) + ";";
    std::string first, second;
    for (const std::string& fact : facts) first += fact;
    std::ranges::shuffle(facts, dice);
    for (const std::string& fact : facts) second += fact;
    if (has_equal_approvals(TestCharge(start + first))) continue;
    const std::string one = summary_of(start + first);
    const std::string other = summary_of(idem::concat(start, second, first));
    BOOST_TEST(one == other,
               start << " | " << first << " gave " << one << " | " << second << " gave " << other);
  }
}

BOOST_AUTO_TEST_SUITE_END()
