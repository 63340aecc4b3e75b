// Brings a charge that an earlier version stored into line with today's rules, without moving any money.
#pragma once

#include <string>

#include "core/charges/ledger.h"

namespace idem {

// Each of these becomes a `revised` entry, which is a review. It holds back its call or its amount until a
// person resolves it.
struct Revision {
  std::vector<std::string> newly_owed;
  Money rise = 0;  // in what can be refunded
};

// What 0.1.0 would have let be refunded, which it never stored. Facts must be marked as it marked them.
Money once_refundable(const Charge& charge, const Totals& before);

// `before` and `queued` are what the earlier rules had stored. There is no queue if no acquirer is set up.
Revision revision_of(const Ledger& ledger, const Totals& before, Money refundable_before,
                     const std::optional<std::vector<std::string>>& queued);

}  // namespace idem
