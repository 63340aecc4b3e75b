// A charge's operations as people see them: one row for each approval, and for each movement of money.
#pragma once

#include "core/charges/ledger.h"

namespace idem {

struct ListedOperation {
  Family kind;
  std::string_view ref, status;
  Money amount;
  std::string_view currency;  // if it is not the charge's
  bool final;
  const Entry* command;
  std::string_view acquirer, acquirer_ref;
  const Entry *first, *last;
  bool surplus;
};

// Oldest first.
std::vector<ListedOperation> list_operations(const Ledger& ledger, Time now);

}  // namespace idem
