#include "core/charges/commands.h"

#include "core/charges/hand_out.h"

namespace idem {
namespace {

using enum ReasonCode;

Reason being_adjusted() { return {adjustment_pending, "The hold is being adjusted. Wait for the answer."}; }

bool may_be_approved(const Ledger& ledger) {
  return std::ranges::any_of(ledger.operations, [](const Operation& operation) {
    return operation.family == Family::authorization && is_unexplained(operation);
  });
}

Reason objection_to_authorize(const Ledger& ledger, const Entry& command) {
  if (ledger.captures.taken() > 0)
    return {already_captured,
            "This charge is already paid, or being paid. Create a new charge to take more."};
  if (ledger.has_live_hold() || may_be_approved(ledger))
    return {already_authorized, "This charge is already authorized. Capture it, or void it first."};
  if (!ledger.holds.open.empty()) {
    return {authorization_pending,
            "An earlier authorization has no final answer yet, and may have succeeded. Wait for it; do not "
            "pay again."};
  }
  if (command.amount > ledger.totals.amount)
    return {amount_too_large, concat("The charge is for ", ledger.totals.amount, ". Authorize no more.")};
  return {};
}

Reason objection_to_capture(const Ledger& ledger, const Entry& command) {
  if (ledger.terms.auto_capture)
    return {automatic_capture, "This charge is captured automatically when it is authorized. Do nothing."};
  if (ledger.holds.own.empty() && !ledger.holds.open.empty())
    return {authorization_pending, "The authorization has no answer yet. Wait for it."};
  if (!ledger.has_live_hold() && ledger.captures.taken() == 0)
    return {no_hold, "There is no hold to capture. Authorize first."};
  if (ledger.holds.pending_void != nullptr)
    return {void_pending, "A void has been requested. Capture only if that void fails."};
  if (ledger.pending_adjustment != nullptr) return being_adjusted();
  if (ledger.capturable() == 0) {
    return {nothing_to_capture,
            "Nothing is left to capture: the rest of the hold is released, or taken by a capture that is "
            "pending or under review. Wait for that, or create a new charge."};
  }
  if (command.amount > ledger.capturable())
    return {amount_too_large, concat("Only ", ledger.capturable(), " is left to capture. Ask for no more.")};
  return {};
}

Reason objection_to_void(const Ledger& ledger, const Entry& command) {
  if (ledger.captures.done > 0)
    return {already_captured, "Money has been captured, so it can't be voided. Use a refund instead."};
  if (ledger.captures.taken() > 0)
    return {capture_pending,
            "A capture is pending or under review. Wait for it, then refund if it succeeds."};
  if (ledger.holds.pending_void != nullptr)
    return {void_pending, "A void has already been requested. Wait for its answer."};
  if (!ledger.has_live_hold() && ledger.holds.open.empty())
    return {no_hold, "There is no hold to void. Do nothing."};
  if (command.amount_stated &&
      command.amount != (ledger.has_live_hold() ? ledger.totals.authorized : ledger.totals.amount))
    return {partial_void, "A void releases the whole hold. To keep a part, capture that part instead."};
  return {};
}

Reason objection_to_refund(const Ledger& ledger, const Entry& command) {
  if (command.amount <= ledger.refundable()) return {};
  if (ledger.captures.done == 0 && ledger.captures.taken() > 0)
    return {capture_pending, "The capture is pending or under review. Wait for it, then refund."};
  if (ledger.captures.done == 0)
    return {nothing_captured,
            "Nothing has been captured, so there is nothing to refund. Void any hold instead."};
  return {amount_too_large,
          concat("Only ", ledger.refundable(), " can be refunded: of ", ledger.captures.done, " captured, ",
                 ledger.refunds.done, " is refunded, ", ledger.refunds.pending, " is being refunded, ",
                 ledger.refunds.doubtful + ledger.held_back, " is under review and ", ledger.disputes.taken(),
                 " is disputed. Ask for no more.")};
}

Reason objection_to_adjust(const Ledger& ledger) {
  if (ledger.captures.done > 0)
    return {already_captured,
            "Money has been captured, so the amount is final. Refund some, or create a new charge."};
  if (ledger.captures.taken() > 0)
    return {capture_pending, "A capture is pending or under review. Wait for it."};
  if (!ledger.holds.open.empty() || may_be_approved(ledger))
    return {authorization_pending, "An authorization has no final answer yet. Wait for it, or void it."};
  if (ledger.holds.pending_void != nullptr)
    return {void_pending, "A void has been requested. Wait for its answer."};
  if (ledger.pending_adjustment != nullptr) return being_adjusted();
  if (ledger.has_live_hold() && ledger.holds.own.size() > 1)
    return {paid_in_parts, "The payment was made in parts, so there is no one hold to adjust."};
  if (ledger.has_live_hold() && ledger.terms.auto_capture)
    return {automatic_capture, "This charge is captured automatically, so it has no hold to adjust."};
  return {};
}

// Of a payment in parts, the smallest that has room. If none has, the largest, which the command outgrows.
const Hold* hold_for(const Ledger& ledger, const Entry& command) {
  const Family family = family_of(command.event);
  if (family == Family::authorization || ledger.holds.own.empty()) return nullptr;
  if (family != Family::capture && family != Family::refund)
    return ledger.has_live_hold() ? *std::ranges::find_if(ledger.holds.own, &Hold::live) : nullptr;
  return std::ranges::max(ledger.holds.own, {}, [&](const Hold* part) {
    const Money room = Ledger::room_in(*part, family);
    return room >= command.amount ? std::pair(true, -room) : std::pair(false, room);
  });
}

}  // namespace

std::optional<bool> repeats_earlier(const Ledger& ledger, const Entry& command) {
  if (const Operation* earlier = ledger.commanded(command.ref)) {
    const Entry& first = *earlier->command;
    const bool same_amount =
        command.amount
            ? command.amount == first.amount
            : !first.amount_stated || first.amount == ledger.adjustments.asked_for(first.number + 1);
    return first.event == command.event && same_amount && first.acquirer == command.acquirer &&
           (first.final == command.final || command.event != Event::capture);
  }
  for (const Operation& operation : ledger.operations) {
    if (operation.family == family_of(command.event) &&
        std::ranges::count(operation.entries, command.ref, &Entry::ref) != 0) {
      return command.amount.value_or(operation.amount) == operation.amount;
    }
  }
  return {};
}

void complete_command(const Ledger& ledger, Entry& command) {
  if (!command.amount && command.event == Event::capture) command.amount = ledger.capturable();
  if (!command.amount && command.event == Event::void_ && ledger.has_live_hold())
    command.amount = ledger.totals.authorized;
  if (!command.amount) command.amount = ledger.totals.amount;
  if (const Hold* hold = hold_for(ledger, command)) {
    command.parent = hold->approval->number;
  } else if (command.event == Event::void_ && !ledger.holds.open.empty()) {
    command.parent = ledger.holds.open.front()->first_entry();
  }
}

Reason objection_to(const Ledger& ledger, const Entry& command) {
  switch (command.event) {
    case Event::authorize:
      return objection_to_authorize(ledger, command);
    case Event::capture:
      return objection_to_capture(ledger, command);
    case Event::void_:
      return objection_to_void(ledger, command);
    case Event::refund:
      return objection_to_refund(ledger, command);
    default:
      return objection_to_adjust(ledger);
  }
}

}  // namespace idem
