// Which approvals a charge has had, what became of each, and which one is the charge's own.
#pragma once

#include <map>

#include "core/operations.h"

namespace idem {

// One approval by one acquirer. After a failover, one operation can have two.
struct Hold {
  const Operation* operation = nullptr;
  const Entry* approval = nullptr;  // the first to arrive of those that report it
  std::string_view acquirer, acquirer_ref;
  Money amount = 0;
  bool expired = false;
  bool voided = false;
  bool unwanted = false;  // too large, or being reversed, so it can't become the charge's own

  [[nodiscard]] bool live() const { return !expired && !voided; }
};

struct Holds {
  std::vector<Hold> all;
  std::optional<Hold> own;
  std::vector<Hold> surplus;

  std::vector<const Operation*> open;  // authorizations that still await their answer
  const Operation* pending_void = nullptr;
  // How the latest authorization ended, if it did and nothing has replaced it.
  std::optional<ChargeState> ending;

  std::map<EntryNumber, std::size_t> targets;  // for each unanswered command, its hold in `all`

  [[nodiscard]] const Hold* target_of(const Entry& command) const {
    const auto found = targets.find(command.number);
    return found == targets.end() ? nullptr : &all.at(found->second);
  }
  [[nodiscard]] bool is_open(const Operation& operation) const {
    return std::ranges::count(open, &operation) != 0;
  }
};

// The ref of the void that reverses a surplus approval. Callers can't give a ref with this prefix.
inline constexpr std::string_view reversal_prefix = "reversal:";
inline std::string reversal_ref(const Hold& hold) { return concat(reversal_prefix, hold.approval->number); }
inline bool is_reversal(const Operation& operation) {
  return operation.command != nullptr && operation.ref.starts_with(reversal_prefix);
}

// Also sets the standing of the authorizations and voids. The result points into `operations`.
Holds find_holds(const Terms& terms, std::vector<Operation>& operations);

}  // namespace idem
