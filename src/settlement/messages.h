// What importing and reconciling both tell their caller.
#pragma once

#include <cstdint>

#include "core/base/error.h"

namespace idem::settlement {

inline constexpr std::int64_t lines_between_reports = 250000;

inline Error no_such_acquirer(std::string_view name) {
  return {sqlstate::no_such_thing, concat("there is no acquirer \"", name, "\""),
          "Add a row to idempotency.acquirers."};
}

}  // namespace idem::settlement
