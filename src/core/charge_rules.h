// The atomic transition: what one event does to a charge.
#pragma once

#include <string>

#include "core/ledger.h"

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

struct Decision {
  Outcome outcome = Outcome::applied;
  std::string reason{};
  std::optional<Entry> entry{};  // to append
  std::string_view ref{};        // of a fact's operation
  Totals totals{};
  std::int64_t version = 0;
  std::optional<Time> review_at{};              // when the charge next needs a person; set along with `entry`
  std::optional<Time> unreported_since{};       // of the oldest money that is in no settlement file
  std::string_view acquirer{};                  // that owes that file
  std::vector<std::string> opened{}, closed{};  // refs that now need calls, or no longer do
};

// Throws on a request that is wrong whatever the charge.
void check_request(const Entry& entry);

Decision decide(const Charge& charge, const Request& request);

// The entry that closes a review. Throws if there is no such review, or the verdict doesn't fit it.
Entry resolution_of(const Charge& charge, EntryNumber review, std::optional<Event> verdict);

}  // namespace idem
