// What a person may say to close a review.
#pragma once

#include "core/charges/reviews.h"

namespace idem {

struct Finding {
  std::optional<Event> verdict{};  // the fact that is really true
  std::optional<Money> amount{};   // in the charge's currency
};

// The entry that closes a review. Throws if there is no such review, or the finding doesn't fit it.
Entry resolution_of(const Charge& charge, EntryNumber review_id, const Finding& finding);

}  // namespace idem
