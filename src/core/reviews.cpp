#include "core/reviews.h"

namespace idem {
namespace {

// An automatic capture that nobody has confirmed may really have been cancelled.
bool voids_an_automatic_capture(const Ledger& ledger, const Operation& operation) {
  if (!ledger.terms.auto_capture || ledger.captures.done == 0 || operation.family != Family::void_ ||
      !operation.has(Role::success) || is_reversal(operation)) {
    return false;
  }
  if (!ledger.holds.own) return true;  // A person confirmed the capture, and its approval never came.
  const Operation& approval = *ledger.holds.own->operation;
  if (operation.command != nullptr) return approval.contains(operation.command->parent.value());
  return approval.command == nullptr || approval.command->number < operation.first_entry();
}

std::optional<ReviewKind> trouble_with(const Ledger& ledger, const Operation& operation) {
  using enum ReviewKind;
  const bool moves_money = operation.family == Family::capture || operation.family == Family::refund;
  // Only a verdict frees reserved money, so a note alone doesn't close these.
  if (operation.standing == Standing::beyond_limit && !(operation.reviewed && !moves_money))
    return beyond_limit;
  if (is_contradicted(operation)) return contradiction;
  if (operation.escalated && ledger.is_unsettled(operation)) return calls_exhausted;
  if (operation.reviewed) return {};
  if (voids_an_automatic_capture(ledger, operation)) return contradiction;
  if (operation.standing == Standing::deferred) return deferred_fact;
  if (moves_money && operation.amounts_differ && !operation.has(Role::failure)) return amount_mismatch;
  if (operation.family == Family::capture && operation.has(Role::bad_end) && !operation.has(Role::failure)) {
    return operation.has(Role::good_end) ? contradiction : settlement_failed;
  }
  if (ledger.is_pending(operation)) return unanswered;
  return {};
}

Time needed_since(ReviewKind kind, const Operation& operation) {
  if (kind == ReviewKind::unanswered) return operation.command->deadline;
  if (kind != ReviewKind::deferred_fact) return operation.entries.back()->at;
  return (*std::ranges::find_if(operation.entries, [](const Entry* entry) { return is_fact(entry->event); }))
      ->deadline;
}

void add_hold_review(std::vector<Review>& reviews, ReviewKind kind, const Hold& hold, Time since) {
  const bool seen = std::ranges::any_of(hold.operation->entries, [&](const Entry* entry) {
    return entry->event == Event::resolved && entry->parent == hold.approval->number && entry->at >= since;
  });
  if (seen) return;
  reviews.push_back(
      {kind, hold.approval->number, hold.operation, hold.amount, hold.acquirer, hold.acquirer_ref, since});
}

}  // namespace

std::vector<Review> reviews_of(const Ledger& ledger) {
  std::vector<Review> reviews;
  for (const Operation& operation : ledger.operations) {
    if (const std::optional<ReviewKind> kind = trouble_with(ledger, operation)) {
      reviews.push_back({*kind, operation.first_entry(), &operation, operation.amount, operation.acquirer,
                         operation.acquirer_ref, needed_since(*kind, operation)});
      if (*kind == ReviewKind::calls_exhausted && operation.has(Role::success)) {
        reviews.back().acquirer = operation.call.acquirer();  // the one to ask, not the one that approved
        reviews.back().acquirer_ref = {};
      }
    }
  }
  for (const Hold& hold : ledger.holds.surplus) {
    add_hold_review(reviews, ReviewKind::surplus_approval, hold, hold.approval->at);
  }
  if (ledger.capturable() > 0 && ledger.holds.own->approval->lapse_warning) {
    add_hold_review(reviews, ReviewKind::hold_lapsing, *ledger.holds.own,
                    *ledger.holds.own->approval->lapse_warning);
  }
  return reviews;
}

std::vector<Review> due_reviews(const Ledger& ledger, Time now) {
  std::vector<Review> reviews = reviews_of(ledger);
  std::erase_if(reviews, [&](const Review& review) { return review.since > now; });
  return reviews;
}

std::string_view advice_for(ReviewKind kind) {
  constexpr auto advice = words(
      "The acquirer reports more money than this charge allows, or another currency. Check with the "
      "acquirer, then resolve the "
      "review.",
      "The acquirer reports both a success and a failure. Check which is true, then resolve the review.",
      "The acquirer reports another amount than was asked for, or two amounts. Check it, then resolve the "
      "review.",
      "The customer has a second approval for this charge. Make sure that it is reversed.",
      "The money was captured but did not settle. Ask the acquirer why, then resolve the review.",
      "This fact is still waiting for its charge, or for the fact that comes before it. Send that, or "
      "resolve the review.",
      "The acquirer's answer to this command is not known. Find out what happened, and record it or resolve "
      "the review.",
      "No safe call to the acquirer is left. Ask the acquirer what happened, then resolve the review.",
      "The hold is about to lapse. Capture it or void it.");
  return advice.at(static_cast<std::size_t>(kind));
}

}  // namespace idem
