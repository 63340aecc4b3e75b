// The approvals that a charge has had. One acquirer and reference is one approval, whichever commands it
// answers; after a failover, one command can have two.
#pragma once

#include "core/charges/adjustments.h"

namespace idem {

// Captures, refunds or disputes, added up. A dispute is pending while it is open, and done once it is lost.
struct Tally {
  Money done = 0;
  Money pending = 0;
  Money doubtful = 0;  // deferred, beyond the limit, or reported as both a success and a failure
  bool has_final = false;

  [[nodiscard]] Money taken() const { return done + pending + doubtful; }
  Tally& operator+=(const Tally& other);
};

// One approval, and what became of it.
struct Hold {
  const Operation* operation = nullptr;  // of those that it answers, the latest
  const Entry* approval = nullptr;       // the first of its reports to arrive
  std::vector<const Entry*> reports;
  std::vector<const Entry*> resolutions;  // of the reviews that were about it
  std::string_view acquirer, acquirer_ref;
  Money approved = 0;
  Money asked = 0;   // the charge's amount at the time
  Money amount = 0;  // as approved, or as adjusted since
  bool reported_as_more = false;
  bool confirmed = false;  // a person vouches for it, so no limit applies

  bool expired = false;
  bool voided = false;
  const Operation* void_command = nullptr;  // the latest of the caller's
  const Operation* reversal = nullptr;
  const Entry* reversed_by_hand = nullptr;  // the verdict that says so

  bool own = false;  // the charge keeps it, as its whole payment or as a part
  Tally captures, refunds, disputes;

  [[nodiscard]] bool live() const { return !expired && !voided; }
  [[nodiscard]] bool too_large() const { return approved > asked && !confirmed; }
  // A person has reversed it, or a reversal may have reached the acquirer.
  [[nodiscard]] bool is_being_reversed() const;
  [[nodiscard]] bool is_resolved(ReviewKind kind, Time since) const;
  [[nodiscard]] bool goes_by(std::string_view reference) const;
  [[nodiscard]] bool is_reported_by(EntryNumber entry) const;
};

// In the order of their operations. An authorization whose every approval is too large has none, and is
// marked as beyond the limit.
std::vector<Hold> find_approvals(Operations& operations, const Adjustments& adjustments, bool auto_capture);

}  // namespace idem
