#include "core/holds.h"

#include <map>
#include <set>
#include <tuple>

namespace idem {
namespace {

bool could_be_same(std::string_view one, std::string_view other) {
  return one.empty() || other.empty() || one == other;
}

bool is_about(const Entry& entry, const Hold& hold) {
  return could_be_same(entry.acquirer, hold.acquirer) && could_be_same(entry.acquirer_ref, hold.acquirer_ref);
}

bool says(const Entry& entry, Event event) { return entry.event == event || entry.verdict == event; }

EntryNumber command_number(const Operation& operation) {
  return operation.command != nullptr ? operation.command->number : 0;
}

// The fullest reports first, so that a vaguer one joins a hold and doesn't stand between two.
std::vector<const Entry*> approvals_of(const Operation& operation) {
  std::vector<const Entry*> approvals;
  for (const Entry* entry : operation.entries) {
    if (entry->verdict == Event::declined) approvals.clear();
    if (says(*entry, Event::authorized) || (entry->verdict == Event::hold_expired && approvals.empty())) {
      approvals.push_back(entry);
    }
  }
  std::ranges::sort(approvals, {}, [](const Entry* entry) {
    return std::tuple(entry->acquirer_ref.empty(), entry->acquirer.empty(), entry->acquirer,
                      entry->acquirer_ref);
  });
  return approvals;
}

class HoldFinder {
 public:
  HoldFinder(const Terms& terms, std::vector<Operation>& operations)
      : terms_(terms), operations_(operations) {}

  Holds find() {
    for (Operation& operation : operations_) {
      if (operation.family == Family::authorization && operation.standing == Standing::counted)
        add_holds(operation);
    }
    index_holds();
    for (Operation& operation : operations_) {
      if (operation.family == Family::void_ && operation.standing == Standing::counted) apply_void(operation);
    }
    for (const Operation& operation : operations_) note_progress(operation);
    choose_own();
    for (const Operation& operation : operations_) {
      if (operation.family == Family::void_ && still_wanted(operation)) holds_.pending_void = &operation;
      if (operation.command == nullptr || !operation.unanswered()) continue;
      if (const Hold* hold = target_of(operation))
        holds_.targets[operation.command->number] = hold - holds_.all.data();
    }
    return holds_;
  }

 private:
  void add_holds(Operation& operation) {
    if (operation.has(Role::success) && operation.amount > terms_.amount && !operation.confirmed) {
      operation.standing = Standing::beyond_limit;
      return;
    }
    if (operation.has_ended() && operation.unanswered() && !operation.has(Role::notice)) {
      operation.standing = Standing::deferred;
    }
    std::vector<Hold> found;
    for (const Entry* approval : approvals_of(operation)) {
      auto hold = std::ranges::find_if(found, [&](const Hold& other) { return is_about(*approval, other); });
      if (hold == found.end())
        hold = found.insert(hold, {&operation, approval, approval->acquirer, approval->acquirer_ref});
      if (approval->number < hold->approval->number) hold->approval = approval;
      if (hold->acquirer.empty()) hold->acquirer = approval->acquirer;
      if (approval->amount && (hold->amount == 0 || approval->amount < hold->amount))
        hold->amount = *approval->amount;
    }
    for (Hold& hold : found) {
      if (hold.amount == 0)
        hold.amount = operation.command != nullptr ? *operation.command->amount : operation.amount;
      for (const Entry* entry : operation.entries) {
        if (!is_about(*entry, hold)) continue;
        hold.expired = hold.expired || (says(*entry, Event::hold_expired) && !terms_.auto_capture);
        hold.voided = hold.voided || entry->verdict == Event::voided;
      }
      hold.unwanted = hold.voided || (hold.amount > terms_.amount && !operation.confirmed);
      holds_.all.push_back(hold);
    }
  }

  void index_holds() {
    for (auto first = holds_.all.begin(); first != holds_.all.end();) {
      const auto last = std::find_if(first, holds_.all.end(),
                                     [&](const Hold& hold) { return hold.operation != first->operation; });
      for (const Entry* entry : first->operation->entries) holds_of_entry_[entry->number] = {first, last};
      first = last;
    }
  }

  // The hold that a command was given for. If there was none yet, the largest of that authorization at the
  // acquirer that answered: the first to arrive would make the result depend on the order of facts.
  Hold* target_of(const Operation& operation) {
    const auto found = holds_of_entry_.find(operation.command->parent.value_or(0));
    if (found == holds_of_entry_.end()) return nullptr;
    return &*std::ranges::max_element(found->second, {}, [&](const Hold& hold) {
      return std::tuple(hold.approval->number == found->first,
                        could_be_same(operation.acquirer, hold.acquirer), hold.amount);
    });
  }

  // An outside void ends the authorization that has its reference, or else the oldest that it could mean.
  void apply_outside_void(Operation& operation) {
    const auto named = [&](const auto& other) {
      return !operation.acquirer_ref.empty() && other.acquirer_ref == operation.acquirer_ref;
    };
    auto hold = std::ranges::find_if(holds_.all, named);
    if (hold == holds_.all.end()) {
      const auto unapproved = std::ranges::find_if(operations_, [&](const Operation& other) {
        return other.family == Family::authorization && named(other);
      });
      if (unapproved != operations_.end()) return void(cancelled_.insert(unapproved->first_entry()));
      hold = std::ranges::find_if(holds_.all, [&](const Hold& other) {
        return !other.voided && command_number(*other.operation) < operation.first_entry() &&
               could_be_same(operation.acquirer, other.acquirer);
      });
    }
    if (hold != holds_.all.end()) {
      hold->voided = hold->voided || !terms_.auto_capture;
    } else if (holds_.all.empty() && !operation.confirmed) {
      operation.standing = Standing::deferred;
    }
  }

  void apply_void(Operation& operation) {
    const bool done = operation.has(Role::success);
    if (operation.command == nullptr) return done ? apply_outside_void(operation) : void();
    Hold* const hold = target_of(operation);
    if (hold == nullptr) return done ? void(cancelled_.insert(operation.command->parent.value())) : void();
    hold->unwanted = hold->unwanted || is_reversal(operation);
    hold->voided = hold->voided || (done && (is_reversal(operation) || !terms_.auto_capture));
  }

  [[nodiscard]] bool is_cancelled(const Operation& operation) const {
    return std::ranges::any_of(operation.entries,
                               [&](const Entry* entry) { return cancelled_.contains(entry->number); });
  }

  void note_progress(const Operation& operation) {
    if (operation.family == Family::authorization) {
      latest_command_ = std::max(latest_command_, command_number(operation));
      if (operation.has(Role::success) ||
          (operation.standing != Standing::counted && operation.command == nullptr))
        return;
      const bool lapsed = operation.has_ended() && operation.standing == Standing::counted;
      if (is_cancelled(operation)) return note_ending(operation, ChargeState::voided);
      if (operation.has(Role::failure)) return note_ending(operation, ChargeState::declined);
      if (lapsed) return note_ending(operation, ChargeState::hold_expired);
      holds_.open.push_back(&operation);
    } else if (operation.family == Family::capture || operation.family == Family::refund) {
      const bool moves_money = !operation.has(Role::failure) || operation.has(Role::success);
      money_moved_ = money_moved_ || (moves_money && operation.family == Family::capture);
      // A doubtful capture on an old hold must not turn the hold that paid into a surplus.
      if (moves_money && operation.command != nullptr && (in_use_ == nullptr || use_is_doubtful_)) {
        in_use_ = target_of(operation);
        use_is_doubtful_ = operation.has(Role::failure);
      }
    }
  }

  // The latest command's ending stands. Among outside ones, the first in the order of states.
  void note_ending(const Operation& operation, ChargeState state) {
    const EntryNumber number = command_number(operation);
    if (holds_.ending && std::pair(-number, state) >= std::pair(-ending_command_, *holds_.ending)) return;
    holds_.ending = state;
    ending_command_ = number;
  }

  void choose_own() {
    const auto preference = [&](const Hold& hold) {
      const int recency = hold.live() ? 0 : command_number(*hold.operation);
      return std::tuple(&hold == in_use_, hold.live(), recency, hold.voided, hold.amount,
                        hold.operation->command != nullptr, -hold.approval->number);
    };
    // A void cancels the authorization, so another approval of it must not bring the charge back.
    std::set<const Operation*> voided;
    for (const Hold& hold : holds_.all) {
      if (hold.voided && !hold.unwanted) voided.insert(hold.operation);
    }
    const Hold* own = nullptr;
    for (const Hold& hold : holds_.all) {
      if (hold.live() && &hold != in_use_ && voided.contains(hold.operation)) continue;
      if (!hold.unwanted && (own == nullptr || preference(hold) > preference(*own))) own = &hold;
    }
    for (const Hold& hold : holds_.all) {
      if (hold.live() && &hold != own) holds_.surplus.push_back(hold);
    }
    if (own != nullptr && !own->live()) {
      note_ending(*own->operation, own->voided ? ChargeState::voided : ChargeState::hold_expired);
      const bool replaced = !holds_.open.empty() || latest_command_ > command_number(*own->operation);
      if (replaced && !money_moved_) own = nullptr;
    }
    if (own != nullptr) holds_.own = *own;
    if (!holds_.open.empty() || (own != nullptr && own->live())) holds_.ending.reset();
  }

  bool still_wanted(const Operation& operation) {
    if (operation.command == nullptr || !operation.unanswered() || is_reversal(operation)) return false;
    if (const Hold* hold = target_of(operation)) return hold->live();
    return std::ranges::any_of(
        holds_.open, [&](const Operation* open) { return open->contains(*operation.command->parent); });
  }

  const Terms& terms_;
  std::vector<Operation>& operations_;
  Holds holds_;
  std::map<EntryNumber, std::span<Hold>> holds_of_entry_;  // all the holds of its authorization
  std::set<EntryNumber> cancelled_;  // entries of authorizations that were voided with no approval
  const Hold* in_use_ = nullptr;
  bool use_is_doubtful_ = false;
  bool money_moved_ = false;
  EntryNumber latest_command_ = 0;
  EntryNumber ending_command_ = 0;
};

}  // namespace

Holds find_holds(const Terms& terms, std::vector<Operation>& operations) {
  return HoldFinder(terms, operations).find();
}

}  // namespace idem
