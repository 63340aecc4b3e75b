#include "core/charges/hand_out.h"

#include "core/charges/reversals.h"
#include "core/charges/targets.h"

namespace idem {
namespace {

using enum ReasonCode;

Reason obstacle_to_authorization(const Ledger& ledger, const Operation& operation) {
  const bool unexplained = std::ranges::any_of(ledger.operations, [&](const Operation& other) {
    const bool challenges_the_customer =
        other.command == nullptr && other.has(Role::notice) && other.unanswered() && !other.has_ended() &&
        !other.reviewed && (other.standing == Standing::deferred || ledger.holds.is_open(other));
    // The reports of a second card can bear the first one's name.
    const bool challenged_since = &other != &operation && !operation.call.attempts.empty() &&
                                  std::ranges::any_of(other.entries, [&](const Entry* entry) {
                                    return other.command != nullptr &&
                                           entry->event == Event::action_required &&
                                           entry->at > operation.call.attempts.front().began_at;
                                  });
    return is_unexplained(other) || challenges_the_customer || challenged_since;
  });
  const bool paid_in_part =
      (ledger.has_live_hold() || ledger.captures.taken() > 0) && ledger.totals.authorized < operation.amount;
  if (!unexplained && !paid_in_part) return {};
  return {money_moved,
          "An acquirer has reported a payment that may be this one. Another call could charge twice."};
}

// The pending ones that come before this one for the money: those that may be out, and earlier commands.
Money pending_ahead(const Ledger& ledger, const Operation& operation) {
  Tally ahead;
  for (const Operation& other : ledger.operations) {
    if (other.family == operation.family && &other != &operation && other.command != nullptr &&
        other.unanswered() && !other.surplus &&
        (other.call.unresolved() || other.command->number < operation.command->number)) {
      ahead += {.pending = other.amount};
    }
  }
  return ahead.pending;
}

// Money that has moved outside since the command.
bool has_moved_since(const Ledger& ledger, const Operation& operation, auto is_alike) {
  return std::ranges::any_of(ledger.operations, [&](const Operation& other) {
    return other.command == nullptr && other.first_entry() > operation.command->number &&
           other.involves_money() && !other.surplus && is_alike(other);
  });
}

// A refund or a dispute shows that there has been a capture, though none has been reported.
bool implies_a_capture(const Ledger& ledger) {
  return ledger.captures.done == 0 && ledger.refunds.doubtful + ledger.disputes.doubtful > 0;
}

Reason obstacle_to_capture(const Ledger& ledger, const Operation& operation) {
  const bool may_be_voided = std::ranges::any_of(ledger.operations, [&](const Operation& other) {
    return other.family == Family::void_ && other.standing == Standing::deferred && other.succeeded() &&
           could_act_on(other, *operation.hold);
  });
  if (!operation.hold->own || !operation.hold->live() || may_be_voided)
    return {no_hold, "The hold has been voided, has expired or has been replaced since the command."};
  const Money left = ledger.totals.authorized - ledger.captures.done - ledger.captures.doubtful -
                     pending_ahead(ledger, operation);
  const bool overtaken = has_moved_since(ledger, operation, [](const Operation& other) {
    return other.family == Family::capture || other.family == Family::adjustment;
  });
  const bool paid_by_a_surplus = std::ranges::any_of(
      ledger.holds.all, [](const Hold& hold) { return hold.captures.taken() > 0 && outstanding(hold) > 0; });
  if (operation.amount <= left && operation.hold->captures.taken() <= operation.hold->amount && !overtaken &&
      !paid_by_a_surplus && !implies_a_capture(ledger))
    return {};
  return {money_moved, "The hold has been captured or changed in some other way since the command."};
}

// What was captured, less what the acquirer has since said may never arrive.
Money safely_captured(const Ledger& ledger) {
  Money captured = ledger.captures.done;
  for (const Operation& other : ledger.operations) {
    if (other.surplus || other.reviewed) continue;
    if (other.family == Family::capture && other.standing == Standing::deferred && other.has(Role::failure))
      captured -= other.amount;
    if (!other.succeeded() || other.standing != Standing::counted) continue;
    if (other.family == Family::capture && other.has(Role::bad_end)) captured -= other.amount;
    if (other.family == Family::void_ && ledger.terms.auto_capture && other.hold != nullptr)
      captured -= other.hold->amount;
  }
  return captured;
}

Reason obstacle_to_refund(const Ledger& ledger, const Operation& operation) {
  const Money left = safely_captured(ledger) - ledger.refunds.done - ledger.refunds.doubtful -
                     ledger.disputes.taken() - pending_ahead(ledger, operation);
  const bool fits_its_part =
      ledger.holds.own.size() < 2 || Ledger::room_in(*operation.hold, Family::refund) >= 0;
  const bool done_already = has_moved_since(ledger, operation, [&](const Operation& other) {
    return (other.family == Family::refund || other.family == Family::dispute) &&
           other.amount == operation.amount;
  });
  if (operation.amount <= left && fits_its_part && operation.hold->own && !done_already) return {};
  return {money_moved,
          "Since the command, this money has been refunded or disputed, or its capture has come into "
          "doubt. The refund could pay the customer twice."};
}

Reason captured_since() {
  return {money_moved, "The hold has been captured, or may have been, since the command."};
}

// For a void or an adjustment.
Reason obstacle_to_change(const Ledger& ledger, const Operation& operation) {
  if (ledger.captures.taken() > 0 || implies_a_capture(ledger)) return captured_since();
  if (!operation.hold->live()) return {no_hold, "The hold has ended since the command."};
  if (operation.family == Family::void_) return {};
  if (ledger.holds.pending_void != nullptr)
    return {void_pending, "A void has been requested since the command."};
  if (!has_moved_since(ledger, operation,
                       [](const Operation& other) { return other.family == Family::adjustment; }))
    return {};
  return {money_moved, "The hold has been adjusted in some other way since the command."};
}

Reason obstacle_without_a_hold(const Ledger& ledger, const Operation& operation) {
  const Operation* open = operation.family == Family::void_ ? ledger.holds.open_for(operation) : nullptr;
  if (open == nullptr) {
    if (ledger.holds.own.size() < 2) return {no_hold, "No approval is known for it to act on."};
    return {paid_in_parts,
            "The payment was made in parts, and this is for more than one. Do it for each part."};
  }
  if (ledger.captures.taken() > 0) return captured_since();
  if (!open->acquirer_ref.empty() || (!open->escalated && !is_withheld(ledger, *open))) return {};
  return {authorization_unknown,
          "The authorization's outcome is unknown, and there is no reference to cancel it by."};
}

}  // namespace

bool is_unexplained(const Operation& operation) {
  return operation.standing != Standing::counted && operation.involves_money() && !operation.surplus;
}

Reason obstacle_to(const Ledger& ledger, const Operation& operation) {
  if (operation.family == Family::authorization) return obstacle_to_authorization(ledger, operation);
  if (operation.is_reversal()) {
    if (operation.hold != nullptr && may_reverse(ledger, *operation.hold)) return {};
    return {money_moved, "It is no longer certain that the customer has paid twice."};
  }
  if (operation.hold == nullptr) return obstacle_without_a_hold(ledger, operation);
  if (operation.family == Family::capture) return obstacle_to_capture(ledger, operation);
  return operation.family == Family::refund ? obstacle_to_refund(ledger, operation)
                                            : obstacle_to_change(ledger, operation);
}

bool is_called_off(const Ledger& ledger, const Operation& authorization) {
  return ledger.has_live_hold() || ledger.captures.done > 0 ||
         std::ranges::any_of(ledger.operations, [&](const Operation& other) {
           return other.family == Family::void_ && !other.is_reversal() &&
                  other.command_number() > authorization.command->number;
         });
}

bool is_withheld(const Ledger& ledger, const Operation& operation) {
  return operation.withheld != nullptr && operation.call.is_unsent() &&
         (operation.call.attempts.empty() ||
          operation.call.attempts.back().began_at <= operation.withheld->at) &&
         ledger.is_pending(operation) && !obstacle_to(ledger, operation).empty();
}

bool awaits_confirmation(const Ledger& ledger, std::string_view ref) {
  return std::ranges::count(ledger.open_revisions, ref, &Entry::ref) != 0;
}

std::vector<std::string> calls_owed(const Ledger& ledger) {
  std::vector<std::string> refs;
  for (const Operation& operation : ledger.operations) {
    if (ledger.is_unsettled(operation) && !operation.escalated && !is_withheld(ledger, operation))
      refs.emplace_back(operation.ref);
  }
  // Judging a reversal reads the whole charge, so they are handed out a few at a time.
  constexpr std::size_t most_reversals = 16;
  const std::size_t most_refs = refs.size() + most_reversals;
  for (const Hold& hold : ledger.holds.all) {
    if (refs.size() < most_refs && hold.reversal == nullptr && may_reverse(ledger, hold))
      refs.push_back(reversal_ref(hold));
  }
  std::ranges::sort(refs);
  return refs;
}

WorkChange change_in_work(const std::vector<std::string>& before, const std::vector<std::string>& after) {
  WorkChange change;
  std::ranges::set_difference(after, before, std::back_inserter(change.opened));
  std::ranges::set_difference(before, after, std::back_inserter(change.closed));
  return change;
}

std::vector<std::string> work_of(const Ledger& ledger) {
  std::vector<std::string> refs = calls_owed(ledger);
  std::erase_if(refs, [&](const std::string& ref) { return awaits_confirmation(ledger, ref); });
  return refs;
}

}  // namespace idem
