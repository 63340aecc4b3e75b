// What in a charge needs a person, and from when.
#pragma once

#include "core/charges/ledger.h"

namespace idem {

// Facts that nothing later can explain.
inline bool is_conflict(ReviewKind kind) {
  return kind <= ReviewKind::amount_mismatch || kind == ReviewKind::surplus_approval;
}

struct Review {
  ReviewKind kind;
  EntryNumber id;                        // an entry of what it is about
  const Operation* operation = nullptr;  // none for a revision
  const Hold* hold = nullptr;            // if it is about one approval of that operation
  std::string_view ref{};
  std::optional<Money> amount{};
  std::string_view currency{};  // of the amount, if that is not the charge's
  std::string_view acquirer{}, acquirer_ref{};
  Time since{};        // which may lie ahead
  bool pages = false;  // the customer has paid more or less than was meant
};

// No two have the same id: where they would, the less urgent waits until the other is closed.
std::vector<Review> reviews_of(const Ledger& ledger);
std::vector<Review> due_reviews(const Ledger& ledger, Time now);

// A day before the hold lapses, or a quarter of a short lifetime.
inline Duration lapse_warning_after(Duration lifetime) {
  return lifetime - std::min<Duration>(lifetime / 4, std::chrono::days{1});
}

std::string_view advice_for(ReviewKind kind);

}  // namespace idem
