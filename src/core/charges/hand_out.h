// Whether a command that was accepted is still safe to send. It is judged each time that it is handed out,
// since money can move between the command and the call.
#pragma once

#include "core/base/reasons.h"
#include "core/charges/ledger.h"

namespace idem {

// Why it must not be sent or resent now. Empty if it may be.
Reason obstacle_to(const Ledger& ledger, const Operation& operation);

// An authorization that is certainly needless: the caller has voided it, or another has paid.
bool is_called_off(const Ledger& ledger, const Operation& authorization);

// Its call was refused, and the obstacle still stands. It goes back to the poller if that clears.
bool is_withheld(const Ledger& ledger, const Operation& operation);

// An update found this call newly owed, and no person has let it go yet.
bool awaits_confirmation(const Ledger& ledger, std::string_view ref);

// The refs that need a call to an acquirer, sorted. `work_of` leaves out those that await confirmation.
std::vector<std::string> calls_owed(const Ledger& ledger);
std::vector<std::string> work_of(const Ledger& ledger);

// The refs that now need calls, and those that no longer do.
struct WorkChange {
  std::vector<std::string> opened{}, closed{};
};

WorkChange change_in_work(const std::vector<std::string>& before, const std::vector<std::string>& after);

// Reported, but not in the totals. Only a later fact or a verdict explains it, and no note does.
bool is_unexplained(const Operation& operation);

}  // namespace idem
