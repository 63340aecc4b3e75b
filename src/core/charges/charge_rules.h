// The atomic transition: what one event does to a charge.
#pragma once

#include <string>

#include "core/charges/hand_out.h"
#include "core/charges/reviews.h"

namespace idem {

// Each call reads all of a charge's entries. Facts are never refused, but commands stop here.
inline constexpr std::size_t most_operations = 10000;

enum class Outcome { applied, duplicate, rejected, deferred, stale, conflict };
template <>
inline constexpr auto names<Outcome> = words("applied", "duplicate", "rejected", "deferred", "stale",
                                             "conflict");

struct Request {
  Entry entry;
  // These guard commands only: a fact is true whatever the caller expected.
  std::optional<ChargeState> expected_state{};
  std::optional<std::int64_t> expected_version{};
  bool overloaded = false;  // the retry queue is full
};

// What a charge's row keeps, so that no query has to work it out from the history.
struct Summary {
  Totals totals{};
  std::optional<Time> review_at{};         // when the charge next needs a person
  std::optional<Time> unreported_since{};  // of the oldest money that is in no settlement file
  std::string_view acquirer{};             // that owes that file

  bool operator==(const Summary&) const = default;
};

Summary summary_of(const Ledger& ledger, std::span<const Review> reviews);

// Of the summary, only the totals are set unless there is an entry.
struct Decision : Summary {
  Outcome outcome = Outcome::applied;
  Reason reason{};
  std::optional<Entry> entry{};  // to append
  std::string_view ref{};        // of a fact's operation
  std::int64_t version = 0;
  WorkChange work{};
};

// Throws on a request that is wrong whatever the charge.
void check_request(const Entry& entry);

Decision decide(const Charge& charge, const Request& request);

}  // namespace idem
