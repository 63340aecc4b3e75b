// A person who can see the acquirers' dashboards, and tells the database the truth.
#include <algorithm>

#include "bank_statement_history.h"

namespace bank {
namespace {

struct Verdict {
  std::string fact;  // empty for a note alone
  Amount amount = 0;
};
using Finding = std::optional<Verdict>;

Line* line_under(History& history, const Review& review) {
  const Kind kind = kind_named(review.operation);
  // A capture that is known by Stripe's running total has that total after its reference.
  const std::string reference = review.reference.substr(0, review.reference.find(' '));
  Line* found = nullptr;
  for (Line& line : history.statement.lines) {
    if (line.kind != kind || (!review.acquirer.empty() && line.payment->acquirer != review.acquirer))
      continue;
    const bool same_ref = !review.ref.empty() && line.ref == review.ref;
    // Stripe has one reference for all that befalls a payment, and its dashboard shows what went through.
    const bool by_ref = review.reference.empty() || kind == Kind::adjustment;
    const bool matches = by_ref && !review.ref.empty() ? same_ref : line.reference == reference;
    if (matches && (found == nullptr || !found->done() || (same_ref && line.done()))) found = &line;
  }
  return found;
}

void vouch_for(History& history, Line& line) {
  line.decided = true;
  learn(history, {.line = &line, .says = line.status, .names_reference = false});
}

Finding judge_surplus(History& history, const Review& review) {
  Statement& statement = history.statement;
  const Line* approval = line_under(history, review);
  if (approval == nullptr || !approval->done()) return Verdict{"declined"};
  Payment& payment = *approval->payment;
  if (history.part_owed > 0) return {};

  const bool untouched = payment.held && !statement.has(Kind::capture, View::ever, &payment) &&
                         !statement.has(Kind::refund, View::ever, &payment) &&
                         !statement.has(Kind::dispute, View::ever, &payment);
  if (untouched && history.dice.chance(70)) {
    history.reached.insert("reversal by hand");
    const Kind kind = statement.auto_capture ? Kind::refund : Kind::release;
    announce(history, modify(history, payment, kind, payment.approved));
  }
  for (Line& line : statement.lines) {
    if (line.payment != &payment || !line.done()) continue;
    if (line.kind == Kind::release || (line.kind == Kind::refund && line.amount == payment.approved)) {
      line.decided = true;
      return Verdict{words_for(line.kind).success};
    }
  }
  return Verdict{};
}

Finding judge_operation(History& history, const Review& review) {
  const Kind kind = kind_named(review.operation);
  Line* line = line_under(history, review);
  if (line == nullptr) {
    // The acquirer has nothing, so the call is called off.
    if (review.ref.empty()) return {};
    return Verdict{words_for(kind).failure};
  }
  if (line->status == Status::challenged) return {};
  // Our capture and one from Stripe's dashboard share a reference, and the money may be in the books already.
  if (kind == Kind::capture && line->payment->acquirer == "stripe" && line->ref != review.ref &&
      history.seen.all_taken() == history.statement.taken(View::truth)) {
    return Verdict{"capture_failed"};
  }
  vouch_for(history, *line);
  if (!line->done()) return Verdict{words_for(kind).failure};

  Verdict verdict{line->expiry ? "hold_expired" : words_for(kind).success};
  if (kind == Kind::dispute && line->rulings.empty()) verdict.fact = "disputed";
  if (kind == Kind::dispute && !line->rulings.empty() && line->rulings.back().won)
    verdict.fact = "dispute_won";
  const bool differs = kind != Kind::release && line->amount != review.amount;
  if ((line->foreign || differs) && history.books.is_current()) verdict.amount = line->amount;
  return verdict;
}

Finding judge(History& history, const Review& review) {
  static const std::set<std::string> noted{"approval_mismatch", "captured_after_void", "returned_twice",
                                           "wrong_reversal", "hold_lapsing"};
  if (noted.contains(review.kind)) return Verdict{};
  return review.kind == "surplus_approval" ? judge_surplus(history, review)
                                           : judge_operation(history, review);
}

}  // namespace

bool resolve(History& history, const Review& review) {
  const Finding verdict = judge(history, review);
  if (!verdict) return false;
  std::string call = "idem_review_resolve(" + history.books.charge() + ", " + review.id + ", 'Checked.', " +
                     literal(verdict->fact);
  if (verdict->amount > 0) call += ", " + std::to_string(verdict->amount);
  try {
    history.books.call("state", call + ")");
  } catch (const support::SqlError&) {
    throw Breach{"E", "the truth is refused as a verdict on " + review.kind + " of " + review.operation};
  }
  history.reached.insert(verdict->amount > 0 ? "verdict with an amount" : "verdict");
  history.closed.insert({review.kind, review.operation});
  return true;
}

}  // namespace bank
