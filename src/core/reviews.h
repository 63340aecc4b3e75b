// What in a charge needs a person, and from when.
#pragma once

#include "core/ledger.h"

namespace idem {

enum class ReviewKind {
  beyond_limit,
  contradiction,
  amount_mismatch,
  surplus_approval,
  settlement_failed,
  deferred_fact,
  unanswered,
  calls_exhausted,
  hold_lapsing
};
template <>
inline constexpr auto names<ReviewKind> = words("beyond_limit", "contradiction", "amount_mismatch",
                                                "surplus_approval", "settlement_failed", "deferred_fact",
                                                "unanswered", "calls_exhausted", "hold_lapsing");

// Facts that nothing later can explain.
inline bool is_conflict(ReviewKind kind) { return kind <= ReviewKind::surplus_approval; }

struct Review {
  ReviewKind kind;
  EntryNumber id;  // an entry of the operation or hold that it is about
  const Operation* operation;
  Money amount;
  std::string_view acquirer, acquirer_ref;
  Time since;  // which may lie ahead
};

std::vector<Review> reviews_of(const Ledger& ledger);
std::vector<Review> due_reviews(const Ledger& ledger, Time now);

// A day before the hold lapses, or a quarter of a short lifetime.
inline Duration lapse_warning_after(Duration lifetime) {
  return lifetime - std::min<Duration>(lifetime / 4, std::chrono::days{1});
}

std::string_view advice_for(ReviewKind kind);

}  // namespace idem
