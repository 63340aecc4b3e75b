#include "core/charges/resolutions.h"

namespace idem {
namespace {

using enum ReviewKind;

// One acquirer has approved, and the doubt is about a call to another.
bool is_about_second_call(const Review& review) {
  return review.kind == calls_exhausted && review.operation->has(Role::success);
}

bool fits(const Review& review, Event verdict) {
  if (review.kind == surplus_approval)
    return verdict == Event::voided || verdict == Event::refunded || verdict == Event::declined;
  if (is_about_second_call(review)) return verdict == Event::authorized || verdict == Event::declined;
  const Operation& operation = *review.operation;
  if (verdict == Event::disputed && operation.is_contradicted()) return false;
  const bool as_a_void = operation.is_reversal() && family_of(verdict) == Family::void_;
  return is_fact(verdict) && role_of(verdict) != Role::notice &&
         (family_of(verdict) == operation.family || as_a_void);
}

bool needs_verdict(const Ledger& ledger, const Review& review) {
  if (!is_about_one_operation(review.kind)) return false;
  const Operation& operation = *review.operation;
  return operation.is_contradicted() || ledger.is_pending(operation) ||
         (review.kind == beyond_limit && operation.involves_money());
}

bool takes_an_amount(Event verdict) {
  return role_of(verdict) != Role::failure && family_of(verdict) != Family::void_ &&
         verdict != Event::hold_expired;
}

void check_finding(const Ledger& ledger, const Review& review, const Finding& finding) {
  const auto& [verdict, amount] = finding;
  const auto fits_review = [&](Event event) { return fits(review, event); };
  if (verdict && (review.operation == nullptr || (review.kind == wrong_reversal && review.hold != nullptr)))
    throw Error(sqlstate::invalid_value, "this review takes a note alone, with no what_happened");
  if (verdict || needs_verdict(ledger, review))
    parse_name<Event>(verdict ? name_of(*verdict) : "NULL", "what_happened, for this review,", fits_review);
  const bool may_state = verdict && takes_an_amount(*verdict) && review.kind != surplus_approval;
  if (amount && !may_state) {
    throw Error(sqlstate::invalid_value,
                "amount goes only with a what_happened that says that money moved or is held");
  }
  if (amount) checked_amount(*amount);
  if (may_state && !amount && !review.currency.empty() && verdict != Event::dispute_won) {
    throw Error(sqlstate::null_value,
                "this fact is not in the charge's currency and minor units, so it needs an amount",
                "Pass what it comes to in the charge's currency as amount.");
  }
}

// The amount of the operation that the acquirer has reported as failed, in another currency. A failure has no
// amount to convert, so a person's confirmation is enough for it to count.
std::optional<Money> amount_that_failed(const Ledger& ledger, const Operation& report) {
  if (!report.mismatched || !report.has(Role::failure)) return {};
  for (const Operation& other : ledger.operations) {
    const bool shares_a_name = (!report.ref.empty() && other.ref == report.ref) ||
                               (!report.acquirer_ref.empty() && other.acquirer_ref == report.acquirer_ref &&
                                could_be_same(other.acquirer, report.acquirer));
    if (other.family == report.family && !other.mismatched && other.amount_known && shares_a_name)
      return other.amount;
  }
  return {};
}

}  // namespace

Entry resolution_of(const Charge& charge, EntryNumber review_id, const Finding& finding) {
  const Ledger ledger(charge);
  const std::vector<Review> reviews = reviews_of(ledger);
  const auto review = std::ranges::find(reviews, review_id, &Review::id);
  if (review == reviews.end()) {
    throw Error(sqlstate::no_such_thing, concat("this charge has no open review ", review_id),
                "It may have been resolved or explained meanwhile. Look in idempotency.reviews.");
  }
  check_finding(ledger, *review, finding);
  Entry entry{.event = Event::resolved,
              .ref = review->ref,
              .amount = finding.amount,
              .parent = review_id,
              .verdict = finding.verdict,
              .review = review->kind};
  // A fact that is merely too large is confirmed as it stands.
  if (!entry.amount && entry.verdict && takes_an_amount(*entry.verdict) && review->operation->mismatched &&
      review->currency.empty())
    entry.amount = review->amount;
  if (entry.verdict == Event::refund_failed || entry.verdict == Event::capture_failed)
    entry.amount = amount_that_failed(ledger, *review->operation);
  // A verdict on an authorization holds for all of its approvals and calls, unless it names an acquirer.
  const bool names_an_approval =
      finding.verdict == Event::authorized && !review->operation->has(Role::success);
  if (review->hold != nullptr || is_about_second_call(*review) || names_an_approval) {
    entry.acquirer = review->acquirer;
    entry.acquirer_ref = review->acquirer_ref;
  }
  return entry;
}

}  // namespace idem
