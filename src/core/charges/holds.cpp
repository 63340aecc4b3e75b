#include "core/charges/holds.h"

#include <map>
#include <set>
#include <tuple>

#include "core/charges/targets.h"

namespace idem {
namespace {

// Several approvals are one payment if they come to exactly what was asked, as a gift card and a card do.
bool add_up(const std::vector<Hold*>& parts) {
  if (parts.size() < 2) return false;
  Tally total;
  std::map<const Entry*, Money> by_command;
  for (const Hold* part : parts) {
    total += {.done = part->approved};
    const Entry* command = part->operation->command;
    if (command != nullptr && (by_command[command] += part->approved) > command->amount) return false;
  }
  const bool cancelled = std::ranges::any_of(
      parts, [](const Hold* part) { return part->voided && part->void_command != nullptr; });
  return std::ranges::all_of(parts, [&](const Hold* part) { return part->asked == total.done; }) &&
         !(cancelled && std::ranges::any_of(parts, &Hold::live));
}

class HoldFinder {
 public:
  HoldFinder(Operations& operations, const Adjustments& adjustments, bool auto_capture)
      : operations_(operations), adjustments_(adjustments), auto_capture_(auto_capture) {}

  Holds find() {
    holds_.all = find_approvals(operations_, adjustments_, auto_capture_);
    find_targets(operations_, holds_.all);
    for (Operation& operation : operations_) {
      if (operation.is_reversal()) note_reversal(operation);
      if (operation.family == Family::void_ && operation.standing == Standing::counted) apply_void(operation);
    }
    for (const Operation& operation : operations_) note_progress(operation);
    choose_own();
    for (Operation& operation : operations_) place(operation);
    for (Hold* hold : holds_.own) hold->amount = adjustments_.total_of(*hold).value_or(hold->approved);
    return std::move(holds_);
  }

 private:
  static void note_reversal(const Operation& reversal) {
    Hold* const hold = reversal.hold;
    if (hold != nullptr &&
        (hold->reversal == nullptr || (!hold->is_being_reversed() && reversal.may_have_happened())))
      hold->reversal = &reversal;
  }

  // Money that was captured at once stays captured, unless a person finds that the void did work.
  void end_hold(Hold& hold, const Operation& cancellation) const {
    const bool vouched_for = cancellation.confirmed() && cancellation.verdict->number > hold.approval->number;
    hold.voided = hold.voided || !auto_capture_ || vouched_for;
  }

  void apply_void(Operation& operation) {
    if (operation.command != nullptr && operation.hold != nullptr && !operation.is_reversal())
      operation.hold->void_command = &operation;
    if (!operation.has(Role::success)) return;
    if (operation.command == nullptr) return apply_outside_void(operation);
    if (operation.hold == nullptr) {
      cancelled_.insert(operation.command->parent.value());
      return;
    }
    end_hold(*operation.hold, operation);
    if (operation.is_reversal() || operation.command->amount != operation.hold->asked) return;
    // It was given for the whole of a payment in parts.
    for (Hold& part : holds_.all) {
      if (operation.hold->approved < part.asked && part.approved < part.asked &&
          part.approval->number < operation.command->number)
        end_hold(part, operation);
    }
  }

  // It ends the authorization that has its reference, or else the oldest that it could mean.
  void apply_outside_void(Operation& operation) {
    const bool names_its_hold =
        operation.hold != nullptr &&
        (operation.is_reversal() || mentions(operation, operation.hold->acquirer_ref));
    if (!names_its_hold) {
      operation.hold = nullptr;
      if (cancel_unapproved(operation)) return;
      const auto hold = std::ranges::find_if(
          holds_.all, [&](const Hold& other) { return !other.voided && could_act_on(operation, other); });
      if (hold != holds_.all.end()) operation.hold = &*hold;
    }
    if (operation.hold != nullptr) {
      end_hold(*operation.hold, operation);
    } else if (holds_.all.empty() && !operation.confirmed()) {
      operation.standing = Standing::deferred;
    }
  }

  bool cancel_unapproved(const Operation& cancellation) {
    bool any = false;
    for (const Operation& operation : operations_) {
      if (operation.family != Family::authorization || !mentions(cancellation, operation.acquirer_ref))
        continue;
      cancelled_.insert(operation.first_entry());
      any = true;
    }
    return any;
  }

  [[nodiscard]] bool is_cancelled(const Operation& operation) const {
    return std::ranges::any_of(operation.entries,
                               [&](const Entry* entry) { return cancelled_.contains(entry->number); });
  }

  void note_progress(const Operation& operation) {
    if (operation.family == Family::authorization) {
      latest_command_ = std::max(latest_command_, operation.command_number());
      if (operation.has(Role::success) && !auto_capture_ && is_cancelled(operation))
        note_ending(operation, ChargeState::voided);
      if (operation.has(Role::success) ||
          (operation.standing != Standing::counted && operation.command == nullptr))
        return;
      const bool lapsed = operation.has_ended() && operation.standing == Standing::counted;
      if (is_cancelled(operation)) return note_ending(operation, ChargeState::voided);
      if (operation.has(Role::failure)) return note_ending(operation, ChargeState::declined);
      if (lapsed) return note_ending(operation, ChargeState::hold_expired);
      holds_.open.push_back(&operation);
    } else if ((operation.family == Family::capture || operation.family == Family::refund) &&
               !operation.is_reversal()) {
      const bool moves_money = !operation.has(Role::failure) || operation.has(Role::success);
      money_moved_ = money_moved_ || (moves_money && operation.family == Family::capture);
      // A doubtful capture on an old hold must not turn the hold that paid into a surplus.
      if (moves_money && operation.command != nullptr && (in_use_ == nullptr || use_is_doubtful_)) {
        in_use_ = operation.hold;
        use_is_doubtful_ = operation.has(Role::failure);
      }
      if (operation.family != Family::capture || operation.mismatched) return;
      if (operation.has(Role::failure)) capture_failed_.insert(operation.hold);
      if (operation.succeeded()) captured_.insert(operation.hold);
    }
  }

  // The latest command's ending stands. Among outside ones, the first in the order of states.
  void note_ending(const Operation& operation, ChargeState state) {
    const EntryNumber number = operation.command_number();
    if (holds_.ending && std::pair(-number, state) >= std::pair(-ending_command_, *holds_.ending)) return;
    holds_.ending = state;
    ending_command_ = number;
  }

  std::vector<Hold*> parts() {
    std::vector<Hold*> found;
    for (Hold& hold : holds_.all) {
      if (hold.live() || hold.approval->number > latest_command_) found.push_back(&hold);
    }
    if (!add_up(found))
      std::erase_if(found, [](const Hold* hold) { return !hold->live() || hold->is_being_reversed(); });
    if (!add_up(found)) leave_out_an_extra(found);
    return add_up(found) ? found : std::vector<Hold*>();
  }

  // One more approval must not break up the parts. A whole one takes their place, unless they are in use.
  void leave_out_an_extra(std::vector<Hold*>& found) const {
    Tally total;
    for (const Hold* hold : found) total += {.done = hold->approved};
    const Hold* extra = nullptr;
    for (const Hold* hold : found) {
      const bool may_go = hold != in_use_ && (in_use_ != nullptr || hold->approved != hold->asked);
      if (may_go && total.done - hold->approved == hold->asked &&
          (extra == nullptr || hold->approval->number > extra->approval->number))
        extra = hold;
    }
    std::erase(found, extra);
  }

  // Larger is better, and each field counts for more than those after it.
  [[nodiscard]] auto merit_of(const Hold& hold) const {
    const bool used_by_a_command = &hold == in_use_;
    const bool given_up = hold.void_command != nullptr &&
                          (auto_capture_ || hold.void_command->command->number < latest_command_);
    const bool has_paid = auto_capture_ ? !capture_failed_.contains(&hold) : captured_.contains(&hold);
    // Among those that have ended, the latest command's tells the charge's state.
    const int recency = hold.live() ? 0 : hold.operation->command_number();
    const bool commanded = hold.operation->command != nullptr;
    const int earliness = -hold.approval->number;
    return std::tuple(used_by_a_command, !hold.is_being_reversed(), !(given_up && has_paid), has_paid,
                      hold.live(), recency, hold.voided, hold.approved, commanded, earliness);
  }

  // A void cancels the payment, so no other approval of that payment may bring the charge back.
  [[nodiscard]] static bool cancels(const Hold& voided, const Hold& other, EntryNumber latest_command) {
    if (voided.operation == other.operation) return true;
    const EntryNumber command = voided.void_command != nullptr ? voided.void_command->command->number : 0;
    const bool is_a_part = other.approved < other.asked;
    const EntryNumber known_since =
        other.operation->command != nullptr ? other.operation->command_number() : other.approval->number;
    return known_since < command || (is_a_part && command > latest_command);
  }

  std::vector<Hold*> best_approval() {
    std::vector<const Hold*> voided;
    for (const Hold& hold : holds_.all) {
      if (hold.voided && !hold.is_being_reversed() && !hold.too_large()) voided.push_back(&hold);
    }
    Hold* best = nullptr;
    for (Hold& hold : holds_.all) {
      const bool cancelled = (!auto_capture_ && is_cancelled(*hold.operation)) ||
                             std::ranges::any_of(voided, [&](const Hold* other) {
                               return cancels(*other, hold, latest_command_);
                             });
      if (hold.too_large() || (hold.live() && &hold != in_use_ && cancelled)) continue;
      if (best == nullptr || merit_of(hold) > merit_of(*best)) best = &hold;
    }
    return best != nullptr ? std::vector{best} : std::vector<Hold*>();
  }

  void choose_own() {
    std::vector<Hold*> own = holds_.all.size() > 1 ? parts() : std::vector<Hold*>();
    if (own.empty()) own = best_approval();
    for (Hold* hold : own) hold->own = true;
    const bool live = std::ranges::any_of(own, &Hold::live);
    if (!own.empty()) holds_.kept = own.front();
    if (!own.empty() && !live) {
      const Hold& last = *own.back();
      note_ending(*last.operation, last.voided ? ChargeState::voided : ChargeState::hold_expired);
      const bool replaced =
          !holds_.open.empty() || latest_command_ > std::max(last.operation->command_number(),
                                                             own.size() > 1 ? last.approval->number : 0);
      if (replaced && !money_moved_) own.clear();
    }
    if (!holds_.open.empty() || live) holds_.ending.reset();
    holds_.own = std::move(own);
  }

  void place(Operation& operation) {
    const Hold* hold = operation.hold;
    if (operation.is_reversal()) {
      // One that has undone the charge's own payment is a void or refund like any other.
      operation.surplus =
          hold != nullptr ? !hold->own || !operation.may_have_happened() : operation.command != nullptr;
      return;
    }
    const bool is_pending_void =
        operation.family == Family::void_ && operation.command != nullptr && operation.unanswered();
    if (is_pending_void && (hold != nullptr ? hold->live() : holds_.open_for(operation) != nullptr))
      holds_.pending_void = &operation;
    if (hold == nullptr && operation.family == Family::adjustment && operation.command == nullptr &&
        !holds_.own.empty() && could_act_on(operation, *holds_.own.front())) {
      operation.hold = holds_.own.front();
    }
    operation.surplus = hold != nullptr && !hold->own && holds_.kept != nullptr &&
                        (operation.command == nullptr || operation.succeeded());
    // No one call can do what a command asks of several parts.
    if (hold != nullptr && hold->own && holds_.own.size() > 1 && operation.command != nullptr &&
        operation.command->amount > hold->approved)
      operation.hold = nullptr;
  }

  Operations& operations_;
  const Adjustments& adjustments_;
  bool auto_capture_;
  Holds holds_;
  std::set<EntryNumber> cancelled_;  // entries of authorizations that were voided with no approval
  std::set<const Hold*> captured_, capture_failed_;
  const Hold* in_use_ = nullptr;
  bool use_is_doubtful_ = false;
  bool money_moved_ = false;
  EntryNumber latest_command_ = 0;
  EntryNumber ending_command_ = 0;
};

}  // namespace

const Operation* Holds::open_for(const Operation& cancellation) const {
  const auto found = std::ranges::find_if(open, [&](const Operation* operation) {
    return operation->contains(cancellation.command->parent.value_or(0));
  });
  return found == open.end() ? nullptr : *found;
}

Holds find_holds(Operations& operations, const Adjustments& adjustments, bool auto_capture) {
  return HoldFinder(operations, adjustments, auto_capture).find();
}

}  // namespace idem
