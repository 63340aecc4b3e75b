// Whether a command is allowed, and what it acts on.
#pragma once

#include "core/base/reasons.h"
#include "core/charges/ledger.h"

namespace idem {

// A command whose ref is taken, by an earlier command or by facts that came first: whether it asks for the
// same. Nothing if the ref is free.
std::optional<bool> repeats_earlier(const Ledger& ledger, const Entry& command);

// Fixes the amount, and the authorization that the command acts on.
void complete_command(const Ledger& ledger, Entry& command);

// Why a completed command can't be accepted, in words for a support agent. Empty if it can.
Reason objection_to(const Ledger& ledger, const Entry& command);

}  // namespace idem
