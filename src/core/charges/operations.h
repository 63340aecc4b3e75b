// A charge's operations: each movement of money once, however it was reported.
#pragma once

#include "core/charges/operation.h"

namespace idem {

// Commanded operations in the order of their commands, then the others by name. It points into `entries`.
Operations find_operations(const std::optional<Terms>& terms, std::span<const Entry> entries,
                           std::span<const Attempt> attempts);

}  // namespace idem
