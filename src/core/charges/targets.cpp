#include "core/charges/targets.h"

#include <map>
#include <tuple>

namespace idem {
namespace {

bool is_refusal(const Entry* entry) { return entry->event == Event::declined && !is_our_own_decline(*entry); }

class Targets {
 public:
  Targets(const Operations& operations, std::span<Hold> holds) : holds_(holds) {
    for (const Operation& operation : operations) {
      if (operation.family == Family::authorization && operation.command != nullptr)
        authorizations_[operation.command->number] = &operation;
    }
    for (Hold& hold : holds) {
      for (const Entry* report : hold.reports) by_report_[report->number] = &hold;
      if (hold.operation->first_entry() != hold.approval->number)
        by_first_entry_.emplace(hold.operation->first_entry(), &hold);
    }
  }

  [[nodiscard]] Hold* of(const Operation& operation) const {
    if (operation.is_reversal()) return reported_by(approval_reversed_by(operation.ref));
    return operation.command != nullptr ? commanded_for(operation) : named_by(operation);
  }

 private:
  [[nodiscard]] Hold* reported_by(EntryNumber entry) const {
    const auto found = by_report_.find(entry);
    return found == by_report_.end() ? nullptr : found->second;
  }

  // A void that came before any approval is for the largest of that authorization at the acquirer that
  // answered the void. Taking the first to arrive would make the result depend on the order of facts.
  [[nodiscard]] Hold* commanded_for(const Operation& operation) const {
    const EntryNumber parent = operation.command->parent.value_or(0);
    if (Hold* hold = reported_by(parent)) return hold;
    const auto [first, end] = by_first_entry_.equal_range(parent);
    if (first == end) return possible_answer_to(parent, operation);
    Hold* const hold = std::ranges::max_element(first, end, {}, [&](const auto& found) {
                         return std::tuple(could_be_same(operation.acquirer, found.second->acquirer),
                                           found.second->approved);
                       })->second;
    const bool worked_elsewhere =
        operation.has(Role::success) && !could_be_same(operation.call.acquirer(), hold->acquirer);
    return worked_elsewhere ? nullptr : hold;
  }

  // An approval that names no command, or an earlier one, may be the answer that an authorization never had.
  // A void of that authorization was meant for it.
  [[nodiscard]] Hold* possible_answer_to(EntryNumber command, const Operation& cancellation) const {
    const auto authorization = authorizations_.find(command);
    if (authorization == authorizations_.end() ||
        std::ranges::any_of(authorization->second->entries, is_refusal))
      return nullptr;
    const auto next = std::next(authorization);
    const auto report = by_report_.upper_bound(command);
    const bool in_time =
        report != by_report_.end() && (next == authorizations_.end() || report->first < next->first);
    if (!in_time || report->second->approval->number < command) return nullptr;
    Hold* const hold = report->second;
    const bool could_have_ended_it =
        mentions(cancellation, hold->acquirer_ref) ||
        (authorization->second->acquirer_ref.empty() && could_be_same(cancellation.acquirer, hold->acquirer));
    return !cancellation.has(Role::success) || could_have_ended_it ? hold : nullptr;
  }

  // The approval whose reference it gives, or else the only one that it could mean.
  [[nodiscard]] Hold* named_by(const Operation& operation) const {
    Hold* possible = nullptr;
    int possibilities = 0;
    for (Hold& hold : holds_) {
      const bool named = std::ranges::any_of(operation.entries, [&](const Entry* entry) {
        return (could_be_same(operation.acquirer, hold.acquirer) &&
                (hold.goes_by(entry->payment_ref) || hold.goes_by(entry->acquirer_ref))) ||
               (entry->parent && hold.is_reported_by(*entry->parent));
      });
      if (named) return &hold;
      if (!could_act_on(operation, hold)) continue;
      possible = &hold;
      ++possibilities;
    }
    return possibilities == 1 ? possible : nullptr;
  }

  std::span<Hold> holds_;
  std::map<EntryNumber, const Operation*> authorizations_;  // by command
  std::map<EntryNumber, Hold*> by_report_;
  std::multimap<EntryNumber, Hold*> by_first_entry_;  // of its operation
};

}  // namespace

void find_targets(Operations& operations, std::span<Hold> holds) {
  if (holds.empty()) return;
  const Targets targets(operations, holds);
  for (Operation& operation : operations) {
    if (operation.family != Family::authorization) operation.hold = targets.of(operation);
  }
}

bool could_act_on(const Operation& operation, const Hold& hold) {
  // A void or an adjustment can't be for an authorization that was commanded after it arrived.
  const bool changes_a_hold = operation.family == Family::void_ || operation.family == Family::adjustment;
  if (changes_a_hold && hold.operation->command_number() > operation.first_entry()) return false;
  return could_be_same(operation.acquirer, hold.acquirer) &&
         std::ranges::all_of(operation.entries, [&](const Entry* entry) {
           return could_be_same(entry->payment_ref, hold.acquirer_ref) || hold.goes_by(entry->payment_ref);
         });
}

bool mentions(const Operation& operation, std::string_view reference) {
  return !reference.empty() && std::ranges::any_of(operation.entries, [&](const Entry* entry) {
    return entry->acquirer_ref == reference || entry->payment_ref == reference;
  });
}

}  // namespace idem
