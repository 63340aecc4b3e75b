// What to do next about an operation, and what a call's result means. Unknown is never failure.
#pragma once

#include <functional>
#include <string>

#include "core/attempts/breaker.h"
#include "core/base/reasons.h"
#include "core/charges/ledger.h"

namespace idem {

struct RetryPolicy {
  std::int32_t most = 0;
  Duration base{};
  Duration cap{};

  // Doubles with each try up to the cap, then takes between half and all of that. `jitter` is in [0, 1).
  [[nodiscard]] Duration backoff(std::int64_t tries, double jitter) const;
};

struct Acquirer {
  std::string_view name;
  bool fits = true;  // enabled, and fit for this charge's brand, currency, country and payment token
  Duration call_timeout{};
  std::optional<Duration> max_processing_time{};
  std::optional<Duration> resend_window{};
  std::optional<Duration> cancel_window{};
  Duration pending_deadline{};
  std::optional<std::int32_t> max_in_flight{};
  RetryPolicy sends{};
  RetryPolicy inquiries{};
  BreakerSettings breaker{};
};

struct AttemptContext {
  std::span<const Acquirer> acquirers;  // by priority
  Time now;
  double jitter = 0;
  Duration routing_deadline{};
  bool capture_is_unread = false;  // a report of a capture is in the inbox, until our own are answered
  // Asks the breaker and the in-flight limit to let one write go. Nothing if they do, or else when to ask
  // again.
  std::function<std::optional<Time>(const Acquirer&)> admit{};

  [[nodiscard]] const Acquirer* find(std::string_view name) const;
};

struct Step {
  Action action = Action::done;
  Reason reason{};
  std::string_view acquirer{};
  std::optional<Time> send_by{};
  std::optional<Time> retry_at{};
  std::optional<Entry> entry{};  // to record: a decline of our own, or the hand-over to a person
};

// The payment that a capture, void, refund or adjustment acts on.
struct Payment {
  std::string_view acquirer{}, acquirer_ref{};
  std::optional<Uuid> provider_key{};
};

Payment payment_of(const Ledger& ledger, const Operation& operation);

// Its reason code is the operation's status, unless it was we who declined it.
Step done(const Ledger& ledger, const Operation& operation);

inline Step in_review(ReviewKind kind) {
  return {.action = Action::review, .reason = {kind, "It is waiting in idempotency.reviews."}};
}

Step next_step(const Ledger& ledger, const Operation& operation, const AttemptContext& context);

struct Report {
  std::int32_t attempt = 0;
  CallResult result = CallResult::unknown;
  std::string_view acquirer_ref{};
  bool worth_another_try = false;  // the response code is one of the acquirer's failover codes
};

struct Finish {
  bool is_duplicate = false;
  Attempt attempt{};  // as it now stands
  std::optional<Entry> entry{};
};

// Throws if there is no such attempt, or the result can't be its result.
Finish finish_attempt(const Ledger& ledger, const Operation& operation, const Report& report,
                      const AttemptContext& context);

}  // namespace idem
