// An answer with no acquirer's reference, and a webhook with no ref of ours, are one movement of money if
// they agree in all else. They pair off one to one, so a second reference is a second operation.
#pragma once

#include "core/charges/operation.h"

namespace idem {

void join_nameless(Operations& operations, std::span<const Entry> entries);

}  // namespace idem
