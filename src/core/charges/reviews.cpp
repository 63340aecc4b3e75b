#include "core/charges/reviews.h"

#include <set>
#include <tuple>

#include "core/charges/hand_out.h"
#include "core/charges/reversals.h"

namespace idem {
namespace {

using enum ReviewKind;

const Entry* later(const Entry* one, const Entry* other) {
  return one == nullptr || (other != nullptr && other->number > one->number) ? other : one;
}

// An automatic capture that is reported as voided may really have been cancelled.
bool voids_an_automatic_capture(const Ledger& ledger, const Operation& operation) {
  if (!ledger.terms.auto_capture || ledger.captures.done == 0 || operation.family != Family::void_ ||
      !operation.has(Role::success) || operation.surplus) {
    return false;
  }
  // With no hold, a person confirmed the capture, and its approval never came.
  return ledger.holds.own.empty() || (operation.hold != nullptr && !operation.hold->voided);
}

// Exchange rates explain a little more than was captured, but not half as much again.
bool is_outsize_dispute(const Ledger& ledger, const Operation& operation) {
  if (operation.family != Family::dispute || !operation.amount_known || !operation.involves_money())
    return false;
  const Money captured = ledger.captured_for(operation);
  return operation.amount > captured + captured / 2;
}

std::optional<ReviewKind> trouble_with(const Ledger& ledger, const Operation& operation) {
  // Only a verdict frees reserved money, so a note alone doesn't close these.
  if (operation.standing == Standing::beyond_limit && (operation.involves_money() || !operation.reviewed))
    return beyond_limit;
  if (operation.is_contradicted()) return contradiction;
  if (operation.escalated && ledger.is_unsettled(operation)) return calls_exhausted;
  if (is_withheld(ledger, operation)) return call_withheld;
  if (ledger.is_pending(operation) && operation.standing == Standing::counted) return unanswered;
  if (operation.reviewed) return ledger.is_pending(operation) ? std::optional(unanswered) : std::nullopt;
  if (voids_an_automatic_capture(ledger, operation) || ledger.adjustments.is_a_guess(operation))
    return contradiction;
  if (operation.standing == Standing::deferred) return deferred_fact;
  const bool has_exact_amount = operation.family == Family::capture || operation.family == Family::refund ||
                                operation.family == Family::adjustment;
  if (has_exact_amount && operation.amounts_differ && operation.succeeded()) return amount_mismatch;
  if (is_outsize_dispute(ledger, operation)) return amount_mismatch;
  if (operation.family == Family::capture && operation.has(Role::bad_end) && !operation.has(Role::failure))
    return operation.has(Role::good_end) ? contradiction : settlement_failed;
  return {};
}

class ReviewFinder {
 public:
  explicit ReviewFinder(const Ledger& ledger) : ledger_(ledger) {}

  std::vector<Review> find() {
    for (const Operation& operation : ledger_.operations) {
      if (operation.entries.empty()) continue;
      if (const std::optional<ReviewKind> kind = trouble_with(ledger_, operation))
        add_trouble(*kind, operation);
      if (operation.is_reversal() && is_wrong_reversal(ledger_, operation))
        add_unless_resolved(about(wrong_reversal, operation), *operation.entries.front());
      if (operation.family == Family::void_ && !operation.is_reversal()) check_void(operation);
      if (operation.family == Family::adjustment) check_adjustment(operation);
    }
    for (const Hold& hold : ledger_.holds.all) hold.own ? check_own(hold) : check_surplus(hold);
    check_approved_amount();
    check_returns(nullptr);
    add_revisions();
    keep_one_for_each_id();
    return std::move(reviews_);
  }

 private:
  static Review about(ReviewKind kind, const Operation& operation) {
    const Entry& first = *operation.entries.front();
    return {.kind = kind,
            .id = first.number,
            .operation = &operation,
            .ref = operation.ref,
            .amount = operation.amount,
            .currency = operation.mismatched ? first.currency : "",
            .acquirer = operation.acquirer,
            .acquirer_ref = operation.acquirer_ref,
            .since = operation.entries.back()->at};
  }

  static Review about(ReviewKind kind, const Hold& hold) {
    return {.kind = kind,
            .id = hold.approval->number,
            .operation = hold.operation,
            .hold = &hold,
            .ref = hold.operation->ref,
            .amount = hold.amount,
            .acquirer = hold.acquirer,
            .acquirer_ref = hold.acquirer_ref};
  }

  static bool is_closed(const Review& review, const Entry& cause) {
    if (review.hold == nullptr) return is_resolved(*review.operation, review.kind, cause);
    return review.hold->is_resolved(review.kind, cause.at);
  }

  void add_unless_resolved(Review review, const Entry& cause) {
    if (is_closed(review, cause)) return;
    review.since = cause.at;
    review.pages = true;
    reviews_.push_back(review);
  }

  void add_trouble(ReviewKind kind, const Operation& operation) {
    Review& review = reviews_.emplace_back(about(kind, operation));
    // Our own refund has been paid out, and the capture that it was for no longer counts.
    const bool uncovered =
        kind == deferred_fact && operation.command != nullptr && operation.has(Role::success);
    review.pages = kind == beyond_limit || kind == amount_mismatch || kind == settlement_failed ||
                   uncovered ||
                   (kind == contradiction &&
                    (operation.family == Family::capture || voids_an_automatic_capture(ledger_, operation)));
    if (kind == unanswered) review.since = operation.command->deadline;
    if (kind == deferred_fact && !uncovered) {
      const auto fact =
          std::ranges::find_if(operation.entries, [](const Entry* entry) { return is_fact(entry->event); });
      if (fact != operation.entries.end()) review.since = (*fact)->deadline;
    }
    if (kind == calls_exhausted && operation.has(Role::success)) {
      review.acquirer = operation.call.acquirer();  // the one to ask, not the one that approved
      review.acquirer_ref = {};
    }
  }

  // The customer was meant to pay nothing. A capture that the caller gave later takes the void back, and a
  // void from outside may only have released the rest of a hold.
  void check_void(const Operation& cancellation) {
    const Hold* hold = cancellation.hold;
    const bool commanded = cancellation.command != nullptr;
    Money kept = ledger_.captures.done - ledger_.refunds.done - ledger_.disputes.done;
    // One part of a split that went back twice doesn't make up for another that is still paid.
    for (const Hold* part : ledger_.holds.own) {
      if (ledger_.holds.own.size() > 1 && part->captures.done > 0)
        kept += std::max<Money>(0, part->refunds.done + part->disputes.done - part->captures.done);
    }
    if (kept <= 0 || ledger_.holds.own.empty()) return;
    const Hold& paid = *ledger_.holds.kept;
    // An approval that came while the void was open is not a new payment, unless a new command asked for it.
    const bool came_meanwhile =
        commanded && hold != nullptr && hold->approval->number < cancellation.command->number &&
        paid.operation->command_number() < cancellation.command->number &&
        (cancellation.news == nullptr || paid.approval->number < cancellation.news->number);
    const bool is_of_the_payment =
        hold != nullptr ? hold->own || came_meanwhile || (commanded && hold->operation == paid.operation)
                        : commanded && ledger_.holds.own.size() > 1;
    if (!is_of_the_payment) return;
    if (!commanded && (!cancellation.succeeded() || ledger_.captures.done < ledger_.totals.authorized))
      return;
    if (voids_an_automatic_capture(ledger_, cancellation)) return;
    const Entry* cause = nullptr;
    for (const Operation& capture : ledger_.operations) {
      if (capture.family != Family::capture || !capture.succeeded() || capture.surplus ||
          capture.standing != Standing::counted)
        continue;
      if (commanded && capture.command_number() > cancellation.command->number) return;
      cause = later(cause, &Ledger::first_of(capture));
    }
    Review review = about(captured_after_void, cancellation);
    review.amount = kept;
    add_unless_resolved(review, *later(cause, cancellation.entries.front()));
  }

  // The hold was captured before its new total had been agreed.
  void check_adjustment(const Operation& adjustment) {
    const bool overtaken = adjustment.command != nullptr && adjustment.unanswered() &&
                           adjustment.hold != nullptr && adjustment.hold->own && ledger_.captures.done > 0;
    if (overtaken && ledger_.captures.done != adjustment.amount)
      add_unless_resolved(about(approval_mismatch, adjustment), *adjustment.command);
  }

  void check_own(const Hold& hold) {
    if (ledger_.holds.own.size() > 1 && hold.captures.done > 0) check_returns(&hold);
    if (hold.reversed_by_hand != nullptr)
      add_unless_resolved(about(wrong_reversal, hold), *hold.reversed_by_hand);
    const std::optional<Time> warning = hold.approval->lapse_warning;
    if (!warning || ledger_.capturable() == 0 || Ledger::room_in(hold, Family::capture) <= 0) return;
    if (!hold.is_resolved(hold_lapsing, *warning))
      reviews_.emplace_back(about(hold_lapsing, hold)).since = *warning;
  }

  // A note may have counted on the reversal, so it doesn't cover one that fails or is dropped afterwards.
  void check_surplus(const Hold& hold) {
    check_returns(&hold);
    if (outstanding(hold) == 0) return;
    const Entry* cause = hold.approval;
    if (hold.reversal != nullptr && hold.reversal->has(Role::failure))
      cause = later(hold.reversal->news, hold.reversal->verdict);
    if (const Operation* doubt = hold.resolutions.empty() ? nullptr : doubt_about(ledger_, hold))
      cause = later(cause, doubt->news);
    for (const Entry* entry : hold.operation->entries) {
      if (entry->event == Event::revised && hold.is_reported_by(entry->parent.value()))
        cause = later(cause, entry);
    }
    Review review = about(surplus_approval, hold);
    review.amount = outstanding(hold);
    add_unless_resolved(review, *cause);
  }

  // All that was approved has been taken, and it is not what was asked for. A capture that states its amount
  // shows what was meant.
  void check_approved_amount() {
    if (ledger_.captures.done == 0 || ledger_.holds.own.empty()) return;
    const Hold& first = *ledger_.holds.own.front();
    const Entry* command = first.operation->command;
    const bool whole = ledger_.holds.own.size() == 1;
    if (ledger_.adjustments.total_of(first) || (whole && first.confirmed && first.approved > first.asked))
      return;
    const Money meant =
        whole && command != nullptr && command->amount_stated ? *command->amount : first.asked;
    Money available = 0;
    for (const Hold* part : ledger_.holds.own)
      available += whole || part->live() || part->captures.done > 0 ? part->approved : 0;
    const bool chosen = std::ranges::any_of(ledger_.operations, [](const Operation& operation) {
      return operation.family == Family::capture && operation.command != nullptr &&
             operation.command->amount_stated && operation.succeeded();
    });
    if (((available != meant && ledger_.captures.done != meant) || first.reported_as_more) && !chosen)
      add_unless_resolved(about(approval_mismatch, first), *first.approval);
  }

  // A lost dispute pays the customer back, as a refund does. One that is larger than the payment is only
  // exchange rates. Refunds alone can pass the limit only on a person's word.
  void check_returns(const Hold* only) {
    const Money captured = (only != nullptr ? only->captures : ledger_.captures).done;
    const Money refunded = (only != nullptr ? only->refunds : ledger_.refunds).done;
    const Money disputed = (only != nullptr ? only->disputes : ledger_.disputes).done;
    if (refunded + disputed <= captured || disputed == 0) return;
    Tally returned{.done = refunded};
    const Operation* last = nullptr;
    const Entry* cause = nullptr;
    for (const Operation& operation : ledger_.operations) {
      const bool lost = operation.family == Family::dispute && operation.has(Role::bad_end);
      if ((!lost && !(operation.family == Family::refund && operation.succeeded())) ||
          operation.entries.empty() || operation.standing != Standing::counted ||
          (only != nullptr ? operation.hold != only : operation.surplus))
        continue;
      const bool of_a_part =
          operation.hold != nullptr && ledger_.holds.own.size() > 1 && operation.hold->captures.done > 0;
      if (lost)
        returned +=
            {.done = std::min(operation.amount, of_a_part ? operation.hold->captures.done : captured)};
      const Entry* news = later(operation.news, operation.verdict);
      if (later(cause, news) != news) continue;
      cause = news;
      last = &operation;
    }
    if (returned.done <= captured || cause == nullptr) return;
    Review review = about(returned_twice, *last);
    review.id = cause->number;
    review.amount = returned.done - captured;
    add_unless_resolved(review, *cause);
  }

  void add_revisions() {
    for (const Entry* revision : ledger_.open_revisions) {
      if (!revision->amount && !std::ranges::binary_search(calls_owed(ledger_), std::string(revision->ref)))
        continue;
      reviews_.push_back({.kind = revised,
                          .id = revision->number,
                          .ref = revision->ref,
                          .amount = revision->amount,
                          .since = revision->at});
    }
  }

  void keep_one_for_each_id() {
    if (reviews_.size() < 2) return;
    std::ranges::stable_sort(reviews_, {}, [](const Review& review) {
      return std::tuple(review.id, !review.pages, review.since);
    });
    const auto same_id = [](const Review& one, const Review& other) { return one.id == other.id; };
    reviews_.erase(std::unique(reviews_.begin(), reviews_.end(), same_id), reviews_.end());
  }

  const Ledger& ledger_;
  std::vector<Review> reviews_;
};

}  // namespace

std::vector<Review> reviews_of(const Ledger& ledger) { return ReviewFinder(ledger).find(); }

std::vector<Review> due_reviews(const Ledger& ledger, Time now) {
  std::vector<Review> reviews = reviews_of(ledger);
  std::erase_if(reviews, [&](const Review& review) { return review.since > now; });
  return reviews;
}

std::string_view advice_for(ReviewKind kind) {
  constexpr auto advice = words(
      "The acquirer reports more money than this charge allows, or another currency. Check with the "
      "acquirer, then resolve the review.",
      "The acquirer reports both a success and a failure. Check which is true, then resolve the review.",
      "The acquirer reports another amount than was asked for, or two amounts. Check it, then resolve the "
      "review.",
      "The money was captured but did not settle. Ask the acquirer why, then resolve the review.",
      "This fact is still waiting for its charge, or for the fact that comes before it. Send that, or "
      "resolve the review.",
      "The acquirer's answer to this command is not known. Find out what happened, and record it or resolve "
      "the review.",
      "No safe call to the acquirer is left. Ask the acquirer what happened, then resolve the review.",
      "This call has not gone through, and is no longer safe to send. Resolve the review as a failure to "
      "drop it, or as a success if it has been done some other way.",
      "The customer has a second approval for this charge. Make sure that it is reversed.",
      "The acquirer approved another amount than was asked for, and that has been taken. Collect or refund "
      "the difference, then resolve the review.",
      "The payment was voided, but the money has been taken all the same. Refund it, or resolve the review.",
      "Refunds and lost disputes have returned more than the customer paid. Ask the customer or the acquirer "
      "for the difference, then resolve the review.",
      "An approval was reversed as a second payment, but the customer may not have paid twice. Check what "
      "the customer has paid, then resolve the review.",
      "The hold is about to lapse. Capture it or void it.",
      "The extension's update found that this call is owed, or that this much more can be refunded. Check "
      "with the acquirer. Resolving the review lets it go ahead.");
  static_assert(advice.size() == names<ReviewKind>.size());
  return advice.at(static_cast<std::size_t>(kind));
}

}  // namespace idem
