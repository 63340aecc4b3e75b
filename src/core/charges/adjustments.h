// The charge's amount, as its adjustments have changed it.
#pragma once

#include <set>

#include "core/charges/operation.h"

namespace idem {

// It points into the operations.
class Adjustments {
 public:
  Adjustments() = default;
  Adjustments(Money first_amount, const Operations& operations);

  [[nodiscard]] Money amount() const {
    return applied_.empty() ? first_amount_ : applied_.back().operation->amount;
  }
  // What the customer was to pay when this approval arrived, before any adjustment of the approval itself.
  [[nodiscard]] Money asked_for(EntryNumber approval) const;
  // The total that the hold was last adjusted to, if it was.
  [[nodiscard]] std::optional<Money> total_of(const Hold& hold) const;
  // Some adjustment, answered or not, is for this total.
  [[nodiscard]] bool mention(Money total) const { return totals_.contains(total); }
  // It stands only because it is the largest of several that nothing puts in order.
  [[nodiscard]] bool is_a_guess(const Operation& operation) const { return &operation == guess_; }

 private:
  struct Applied {
    EntryNumber after;  // its command, or else the last that was given before it arrived
    const Operation* operation;
  };

  Money first_amount_ = 0;
  std::vector<Applied> applied_;           // in order
  std::vector<EntryNumber> fresh_starts_;  // the commands that were given with no hold
  std::set<Money> totals_;
  const Operation* guess_ = nullptr;
};

// One that was made outside waits for an approval to change, and for its amount.
void defer_premature_adjustments(Operations& operations);

}  // namespace idem
