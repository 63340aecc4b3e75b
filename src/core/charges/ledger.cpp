#include "core/charges/ledger.h"

#include <map>

#include "core/charges/operations.h"
#include "core/charges/reversals.h"
#include "core/charges/targets.h"

namespace idem {
namespace {

// What a capture or refund adds to its tally.
Tally share_of(const Operation& operation) {
  if (operation.has(Role::failure)) return {.doubtful = operation.is_contradicted() ? operation.amount : 0};
  if (!operation.has(Role::success) && operation.command != nullptr) {
    const bool called_off = operation.is_reversal() && !operation.may_have_happened();
    return {.pending = called_off ? 0 : operation.amount, .has_final = operation.final};
  }
  if (operation.standing != Standing::counted) return {.doubtful = operation.amount};
  // A larger amount that was asked for, or reported, may yet turn out to be what moved.
  return {.done = operation.amount,
          .doubtful = operation.confirmed() && operation.reviewed ? 0 : operation.most - operation.amount,
          .has_final = operation.final};
}

void limit_to_its_surplus(Operation& operation) {
  const Hold* hold = operation.hold;
  if (hold == nullptr) return;
  const bool is_refund = operation.family == Family::refund;
  const Money total = (is_refund ? hold->refunds.done : hold->captures.done) + operation.amount;
  if (total > hold->amount) {
    operation.standing = Standing::beyond_limit;
  } else if (is_refund && total > hold->captures.done) {
    operation.standing = Standing::deferred;
  }
}

}  // namespace

Ledger::Ledger(const std::optional<Terms>& charge_terms, std::span<const Entry> entries,
               std::span<const Attempt> attempts)
    : terms(charge_terms.value_or(Terms{})),
      operations(find_operations(charge_terms, entries, attempts)),
      adjustments(terms.amount, operations),
      holds(find_holds(operations, adjustments, terms.auto_capture)) {
  totals.amount = adjustments.amount();
  for (const Hold* hold : holds.own) totals.authorized += hold->amount;
  if (terms.auto_capture) add_automatic_captures();
  add_reversals_by_hand();

  // The ceilings are the most that a later fact could make room for.
  Money most = std::max(totals.amount, totals.authorized);
  for (const Operation& operation : operations) {
    if (operation.family != Family::adjustment || operation.command == nullptr || !operation.unanswered() ||
        operation.hold == nullptr || !operation.hold->own || !operation.hold->live())
      continue;
    pending_adjustment = &operation;
    most = std::max(most, operation.amount);
  }
  const bool may_hold_more = holds.own.empty() || pending_adjustment != nullptr;
  tally(Family::capture, captures, &Hold::captures, totals.authorized,
        may_hold_more ? most : totals.authorized);
  if (captures.done > 0 && pending_adjustment != nullptr && pending_adjustment->call.is_unsent())
    pending_adjustment = nullptr;
  const bool may_capture_more =
      holds.own.empty() || !captures.has_final;  // A capture can outrun a void or expiry.
  tally(Family::refund, refunds, &Hold::refunds, captures.done,
        may_capture_more ? most : std::min(most, captures.taken()));
  tally(Family::dispute, disputes, &Hold::disputes, 0, 0);
  hold_back(entries);

  totals.captured = captures.done;
  totals.refunded = refunds.done;
  totals.refund_pending = refunds.pending;
  totals.state = state();
}

// Each approval is a capture too. Capture facts, whatever they call it, only confirm or contradict that.
void Ledger::add_automatic_captures() {
  std::map<Hold*, Operation> automatic;
  const auto capture_of = [&](Hold* hold) -> Operation& {
    Operation& capture = automatic[hold];
    capture.family = Family::capture;
    return capture;
  };
  operations.remove_if([&](const Operation& report) {
    if (report.family != Family::capture || report.mismatched) return false;
    Hold* hold = report.hold;
    for (Hold* own : holds.own) {
      const bool fits_better = hold == nullptr || (own->amount == report.amount && report.hold == nullptr);
      if (fits_better && could_act_on(report, *own)) hold = own;
    }
    // It is of a payment that we know nothing of, or for more than this one can give.
    if (hold == nullptr ? !holds.own.empty() : report.amount_known && report.amount > hold->amount)
      return false;
    absorb(capture_of(hold), report);
    return true;
  });
  if (const auto early = automatic.find(nullptr); early != automatic.end()) {
    Operation& capture = operations.emplace_front(std::move(early->second));
    if (!capture.amount_known) capture.amount = capture.most = totals.amount;
  }
  for (auto hold = holds.all.rbegin(); hold != holds.all.rend(); ++hold) {
    if (hold->voided && capture_of(&*hold).entries.empty()) continue;
    Operation& capture = operations.emplace_front(std::move(capture_of(&*hold)));
    capture.hold = &*hold;
    capture.surplus = !hold->own;
    capture.final = true;
    if (capture.acquirer.empty()) capture.acquirer = hold->acquirer;
    if (capture.verdict == nullptr && !hold->voided) capture.add(Role::success);
    if (capture.confirmed() &&
        (capture.verdict->amount || capture.verdict->review == ReviewKind::amount_mismatch))
      continue;
    const bool reported = std::ranges::any_of(
        capture.entries, [](const Entry* entry) { return entry->event == Event::captured && entry->amount; });
    capture.amounts_differ = capture.amounts_differ || (reported && capture.amount != hold->amount);
    capture.amount = capture.most = hold->amount;
  }
}

// A verdict that a surplus was refunded by hand is a refund with no reference, so a report of one can join
// it.
void Ledger::add_reversals_by_hand() {
  for (Hold& hold : holds.all) {
    if (hold.reversed_by_hand == nullptr || hold.own) continue;
    const auto has_moved = [&](Family family) {
      return std::ranges::any_of(operations, [&](const Operation& other) {
        return other.family == family && other.hold == &hold && other.may_have_happened() &&
               !other.has(Role::failure);
      });
    };
    if (!has_moved(Family::capture) || has_moved(Family::refund)) continue;
    auto refund = std::ranges::find_if(operations, [&](const Operation& other) {
      return other.family == Family::refund && other.ref.empty() && other.hold == nullptr &&
             other.succeeded() && !other.mismatched && other.amount == hold.amount &&
             could_act_on(other, hold);
    });
    if (refund == operations.end()) {
      refund = operations.emplace(refund);
      refund->family = Family::refund;
      refund->acquirer = hold.acquirer;
      refund->amount = refund->most = hold.amount;
      refund->add(Role::success);
    }
    refund->hold = &hold;
    refund->surplus = true;
  }
}

void Ledger::tally(Family family, Tally& sum, Tally Hold::*of_hold, Money limit, Money ceiling) {
  Tally awaiting_room;
  for (Operation& operation : operations) {
    if (operation.family != family) continue;
    Tally share;
    if (operation.mismatched) {
      // Until a person says what it comes to, it could be everything.
      share.doubtful = operation.involves_money() ? std::max(totals.amount, captures.done) : 0;
    } else if (family == Family::dispute) {
      share = share_of_dispute(operation);
    } else {
      if (operation.unanswered() && operation.has_ended() && operation.standing == Standing::counted)
        operation.standing = Standing::deferred;
      const bool is_limited = share_of(operation).done > 0 && !operation.confirmed();
      if (is_limited && operation.surplus) {
        limit_to_its_surplus(operation);
      } else if (is_limited && sum.done + operation.amount > limit) {
        awaiting_room += {.done = operation.amount};
        operation.standing =
            sum.done + awaiting_room.done <= ceiling ? Standing::deferred : Standing::beyond_limit;
      }
      share = share_of(operation);
    }
    if (operation.hold != nullptr) operation.hold->*of_hold += share;
    if (operation.surplus) continue;
    // A final capture releases the rest of its own part only.
    share.has_final = share.has_final && (holds.own.size() < 2 || operation.hold == nullptr);
    sum += share;
    if (family != Family::capture || share.done == 0) continue;
    settlement_failed_ = settlement_failed_ || operation.has(Role::bad_end);
    if (operation.has(Role::good_end) && !operation.has(Role::bad_end))
      totals.settled = std::min(totals.settled + share.done, sum.done);
  }
}

// Exchange rates move, so a dispute has no limit.
Tally Ledger::share_of_dispute(Operation& dispute) const {
  const Money captured = captured_for(dispute);
  if (dispute.standing == Standing::counted && !dispute.confirmed() &&
      (captured == 0 || !dispute.has(Role::success)))
    dispute.standing = Standing::deferred;
  if (!dispute.involves_money()) return {};
  if (dispute.standing != Standing::counted) return {.doubtful = dispute.amount};
  return dispute.has(Role::bad_end) ? Tally{.done = dispute.amount} : Tally{.pending = dispute.amount};
}

void Ledger::hold_back(std::span<const Entry> entries) {
  for (const Entry& entry : entries) {
    if (entry.event == Event::revised && (entry.amount || !entry.ref.empty()))
      open_revisions.push_back(&entry);
    if (entry.review == ReviewKind::revised)
      std::erase_if(open_revisions, [&](const Entry* revision) { return revision->number == entry.parent; });
  }
  for (const Entry* revision : open_revisions) held_back += revision->amount.value_or(0);
  // A person has said that it was returned, but that was before it turned out to be the charge's own.
  for (const Hold* hold : holds.own) {
    if (hold->reversed_by_hand != nullptr &&
        !hold->is_resolved(ReviewKind::wrong_reversal, hold->reversed_by_hand->at))
      held_back += hold->amount;
  }
}

ChargeState Ledger::state() const {
  using enum ChargeState;
  if (disputes.pending > 0) return disputed;
  if (disputes.done > 0) return charged_back;
  if (refunds.pending > 0) return refund_pending;
  if (captures.pending > 0) return capture_pending;
  if (refunds.done > 0) return refunds.done >= captures.done ? refunded : partially_refunded;
  if (settlement_failed_) return settlement_failed;
  if (captures.done > 0) {
    if (totals.settled >= captures.done) return settled;
    const bool holds_more = std::ranges::any_of(
        holds.own, [](const Hold* hold) { return hold->live() && !hold->captures.has_final; });
    return holds_more && !captures.has_final && captures.done < totals.authorized ? partially_captured
                                                                                  : captured;
  }
  if (holds.ending) return *holds.ending;
  if (holds.pending_void != nullptr) return void_requested;
  if (has_live_hold()) return authorized;
  if (std::ranges::any_of(holds.open, [](const Operation* open) { return open->has(Role::notice); }))
    return action_required;
  return holds.open.empty() ? created : authorization_pending;
}

Money Ledger::room_in(const Hold& part, Family family) {
  if (family == Family::refund) return part.captures.done - part.refunds.taken() - part.disputes.taken();
  return part.live() && !part.captures.has_final ? part.amount - part.captures.taken() : 0;
}

Money Ledger::capturable() const {
  if (captures.has_final || holds.pending_void != nullptr || pending_adjustment != nullptr ||
      terms.auto_capture)
    return 0;
  Money room = 0;
  for (const Hold* hold : holds.own) room += std::max<Money>(0, room_in(*hold, Family::capture));
  return std::clamp<Money>(totals.authorized - captures.taken(), 0, room);
}

Money Ledger::refundable() const {
  return std::max<Money>(0, captures.done - refunds.taken() - disputes.taken() - held_back);
}

const Operation* Ledger::operation_with(EntryNumber entry) const {
  const auto found =
      std::ranges::find_if(operations, [&](const Operation& other) { return other.contains(entry); });
  return found == operations.end() ? nullptr : &*found;
}

const Operation* Ledger::commanded(std::string_view ref) const {
  const auto found = std::ranges::find_if(operations, [&](const Operation& other) {
    return other.command != nullptr && other.command->ref == ref;
  });
  return found == operations.end() ? nullptr : &*found;
}

bool Ledger::is_pending(const Operation& operation) const {
  if (operation.command == nullptr || !operation.unanswered()) return false;
  if (operation.family == Family::authorization) return holds.is_open(operation);
  // A call that may be out is followed to its end, even if it has become needless.
  if (operation.call.unresolved()) return true;
  if (operation.is_reversal()) return operation.hold != nullptr && may_reverse(*this, *operation.hold);
  if (operation.family == Family::adjustment) return &operation == pending_adjustment;
  return operation.family != Family::void_ || (&operation == holds.pending_void && captures.done == 0);
}

bool Ledger::is_unsettled(const Operation& operation) const {
  return is_pending(operation) ||
         (operation.family == Family::authorization && operation.has(Role::success) &&
          operation.call.unresolved() && !operation.calls_closed);
}

std::string_view Ledger::status_of(const Operation& operation, Time now) const {
  const bool dismissed = operation.mismatched && operation.reviewed && !operation.involves_money();
  if ((operation.standing == Standing::beyond_limit && !dismissed) || operation.is_contradicted())
    return "conflict";
  if (is_pending(operation) && is_unknown(operation, now)) return "unknown";
  if (is_pending(operation)) return operation.has(Role::notice) ? "action_required" : "pending";
  if (operation.standing == Standing::deferred) return "deferred";
  for (const Role role : {Role::bad_end, Role::good_end, Role::success, Role::failure}) {
    if (operation.has(role)) return name_of(event_of(operation.family, role).value());
  }
  return operation.command == nullptr && holds.is_open(operation) ? "action_required" : "cancelled";
}

}  // namespace idem
