#include "core/charges/adjustments.h"

#include <tuple>

namespace idem {
namespace {

std::optional<Time> time_of(const Operation& operation) {
  return std::ranges::max(operation.entries, {}, &Entry::occurred_at)->occurred_at;
}

// The last of the sorted numbers that is below `number`, or 0.
EntryNumber last_before(const std::vector<EntryNumber>& numbers, EntryNumber number) {
  const auto next = std::ranges::lower_bound(numbers, number);
  return next == numbers.begin() ? 0 : *(next - 1);
}

}  // namespace

Adjustments::Adjustments(Money first_amount, const Operations& operations) : first_amount_(first_amount) {
  if (std::ranges::count(operations, Family::adjustment, &Operation::family) == 0) return;
  std::vector<EntryNumber> commands;
  for (const Operation& operation : operations) {
    const bool adjusts = operation.family == Family::adjustment;
    if (adjusts && operation.amount_known && (operation.command == nullptr || operation.command->parent))
      totals_.insert(operation.amount);
    if (operation.command != nullptr && (adjusts || operation.family == Family::authorization)) {
      commands.push_back(operation.command->number);
      if (!operation.command->parent) fresh_starts_.push_back(operation.command->number);
    }
    if (adjusts && operation.succeeded() && operation.standing == Standing::counted &&
        operation.amount_known) {
      applied_.push_back({operation.command != nullptr ? operation.command->number
                                                       : last_before(commands, operation.first_entry()),
                          &operation});
    }
  }
  // Where nothing else orders two reports, their arrival must not.
  std::ranges::sort(applied_, {}, [](const Applied& one) {
    const Operation& operation = *one.operation;
    const bool outside = operation.command == nullptr;
    return std::tuple(one.after, outside, time_of(operation), operation.amount);
  });
  if (applied_.size() < 2) return;
  const auto [after, last] = applied_.back();
  const auto [before, previous] = applied_[applied_.size() - 2];
  const bool timed = time_of(*previous) && time_of(*previous) < time_of(*last);
  if (after == before && previous->command == nullptr && !timed && previous->amount != last->amount)
    guess_ = last;
}

Money Adjustments::asked_for(EntryNumber approval) const {
  const EntryNumber start = last_before(fresh_starts_, approval);
  Money amount = first_amount_;
  for (const auto& [after, operation] : applied_) {
    if (after < start || (after == start && operation->command != nullptr)) amount = operation->amount;
  }
  return amount;
}

std::optional<Money> Adjustments::total_of(const Hold& hold) const {
  std::optional<Money> total;
  for (const Applied& one : applied_) {
    if (one.operation->hold == &hold) total = one.operation->amount;
  }
  return total;
}

void defer_premature_adjustments(Operations& operations) {
  const bool approved = std::ranges::any_of(operations, [](const Operation& operation) {
    return operation.family == Family::authorization && operation.has(Role::success) &&
           operation.standing == Standing::counted;
  });
  for (Operation& operation : operations) {
    if (operation.family == Family::adjustment && operation.command == nullptr && operation.succeeded() &&
        operation.standing == Standing::counted && !(approved && operation.amount_known)) {
      operation.standing = Standing::deferred;
    }
  }
}

}  // namespace idem
