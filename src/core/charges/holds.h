// Which approval each operation acts on, and which approvals the charge keeps.
#pragma once

#include "core/charges/approvals.h"

namespace idem {

struct Holds {
  std::vector<Hold> all;
  std::vector<Hold*> own;      // one approval, or several that add up to the charge, or none
  const Hold* kept = nullptr;  // the first of those, even if it has ended and a new command has replaced it

  std::vector<const Operation*> open;  // authorizations that still await their answer
  const Operation* pending_void = nullptr;
  // How the latest authorization ended, if it did and nothing has replaced it.
  std::optional<ChargeState> ending;

  [[nodiscard]] bool is_open(const Operation& operation) const {
    return std::ranges::count(open, &operation) != 0;
  }
  // The unanswered authorization that a void was given for.
  [[nodiscard]] const Operation* open_for(const Operation& cancellation) const;
};

// Sets each operation's `hold` and `surplus`. The result and the operations point into each other.
Holds find_holds(Operations& operations, const Adjustments& adjustments, bool auto_capture);

}  // namespace idem
