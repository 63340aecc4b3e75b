// Surplus approvals, and when the database may reverse one by itself.
#pragma once

#include "core/charges/ledger.h"

namespace idem {

// What the customer is still out, or still has held, by an approval that the charge doesn't keep.
Money outstanding(const Hold& hold);

// What has been reported that may have put a second payment right, if anything has.
const Operation* doubt_about(const Ledger& ledger, const Hold& hold);

// The customer has certainly paid twice, and nothing can have put that right since.
bool may_reverse(const Ledger& ledger, const Hold& hold);

// A reversal that may have reached the acquirer, though no second payment is there for it to undo.
bool is_wrong_reversal(const Ledger& ledger, const Operation& reversal);

std::string reversal_ref(const Hold& hold);

// The command that reverses it: a refund if it took money, and otherwise a void.
Entry reversal_of(const Hold& hold, std::string_view ref);

}  // namespace idem
