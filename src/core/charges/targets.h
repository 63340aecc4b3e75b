// Which approval an operation acts on.
#pragma once

#include "core/charges/approvals.h"

namespace idem {

// Sets the `hold` of each operation that can only mean one.
void find_targets(Operations& operations, std::span<Hold> holds);

// Nothing in a report of something made outside rules this approval out.
bool could_act_on(const Operation& operation, const Hold& hold);

// One of its reports gives this reference, as its own or as its payment's.
bool mentions(const Operation& operation, std::string_view reference);

}  // namespace idem
