// The amounts that an orderly charge should have, written from the documented rules without the product's
// code.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>

namespace charge_test {

// One approved hold, and commands that the acquirer answers. Nothing is made outside.
struct MoneyModel {
  struct Operation {
    std::string kind;  // capture or refund
    std::int64_t amount = 0;
    bool final = true;
    bool succeeded = false;
    bool failed = false;

    [[nodiscard]] bool done() const { return succeeded && !failed; }
    [[nodiscard]] bool pending() const { return !succeeded && !failed; }
    [[nodiscard]] bool reserved() const { return succeeded || !failed; }
  };
  using Test = bool (Operation::*)() const;

  std::int64_t authorized = 0;
  std::map<std::string, Operation> operations{};

  [[nodiscard]] std::int64_t sum(const std::string& kind, Test test) const {
    std::int64_t total = 0;
    for (const auto& [ref, operation] : operations)
      if (operation.kind == kind && (operation.*test)()) total += operation.amount;
    return total;
  }

  [[nodiscard]] std::int64_t captured() const { return sum("capture", &Operation::done); }
  [[nodiscard]] std::int64_t refunded() const { return sum("refund", &Operation::done); }
  [[nodiscard]] std::int64_t refund_pending() const { return sum("refund", &Operation::pending); }
  [[nodiscard]] std::int64_t refundable() const {
    return std::max<std::int64_t>(0, captured() - sum("refund", &Operation::reserved));
  }

  [[nodiscard]] std::int64_t capturable() const {
    const bool released = std::ranges::any_of(operations, [](const auto& named) {
      return named.second.kind == "capture" && named.second.final && !named.second.failed;
    });
    return released ? 0 : std::max<std::int64_t>(0, authorized - sum("capture", &Operation::reserved));
  }
};

}  // namespace charge_test
