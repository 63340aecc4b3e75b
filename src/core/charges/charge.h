// A charge is its terms, an append-only list of entries, and its calls to acquirers. All else is computed
// from those.
#pragma once

#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "core/base/money.h"
#include "core/base/names.h"
#include "core/base/types.h"

namespace idem {

enum class Family { authorization, capture, void_, refund, dispute, adjustment, none };
template <>
inline constexpr auto names<Family> = words("authorization", "capture", "void", "refund", "dispute",
                                            "adjustment", "none");

// What an event is to its operation. An end is what may follow a success: settlement, expiry, a verdict.
enum class Role { command, notice, success, failure, good_end, bad_end, internal };

// clang-format off
enum class Event {
  authorize, action_required, authorized, declined, hold_expired,
  capture, captured, capture_failed, settled, settlement_failed,
  void_, voided, void_failed,
  refund, refunded, refund_failed,
  disputed, dispute_won, dispute_lost,
  adjust, adjusted, adjust_failed,
  created, accepted, escalated, withheld, released, reconciled, resolved, revised
};
template <>
inline constexpr auto names<Event> = words(
    "authorize", "action_required", "authorized", "declined", "hold_expired",
    "capture", "captured", "capture_failed", "settled", "settlement_failed",
    "void", "voided", "void_failed",
    "refund", "refunded", "refund_failed",
    "disputed", "dispute_won", "dispute_lost",
    "adjust", "adjusted", "adjust_failed",
    "created", "accepted", "escalated", "withheld", "released", "reconciled", "resolved", "revised");

inline constexpr std::array<Role, names<Event>.size()> roles{
    Role::command, Role::notice, Role::success, Role::failure, Role::bad_end,
    Role::command, Role::success, Role::failure, Role::good_end, Role::bad_end,
    Role::command, Role::success, Role::failure,
    Role::command, Role::success, Role::failure,
    Role::success, Role::good_end, Role::bad_end,
    Role::command, Role::success, Role::failure,
    Role::internal, Role::internal, Role::internal, Role::internal, Role::internal, Role::internal, Role::internal,
    Role::internal};
// clang-format on

constexpr Role role_of(Event event) { return roles.at(static_cast<std::size_t>(event)); }

constexpr bool is_fact(Event event) {
  return role_of(event) != Role::command && role_of(event) != Role::internal;
}

constexpr Family family_of(Event event) {
  if (event < Event::capture) return Family::authorization;
  if (event < Event::void_) return Family::capture;
  if (event < Event::refund) return Family::void_;
  if (event < Event::disputed) return Family::refund;
  if (event < Event::adjust) return Family::dispute;
  return event < Event::created ? Family::adjustment : Family::none;
}

constexpr std::optional<Event> event_of(Family family, Role role) {
  for (std::size_t index = 0; index < roles.size(); ++index) {
    const auto event = static_cast<Event>(index);
    if (family_of(event) == family && role_of(event) == role) return event;
  }
  return {};
}

// In order of precedence: a charge's state is the first that holds.
// clang-format off
enum class ChargeState {
  disputed, charged_back, refund_pending, capture_pending, refunded, partially_refunded, settlement_failed,
  settled, captured, partially_captured, voided, hold_expired, void_requested, authorized, action_required,
  authorization_pending, declined, created
};
template <>
inline constexpr auto names<ChargeState> = words(
    "disputed", "charged_back", "refund_pending", "capture_pending", "refunded", "partially_refunded", "settlement_failed",
    "settled", "captured", "partially_captured", "voided", "hold_expired", "void_requested", "authorized", "action_required",
    "authorization_pending", "declined", "created");

enum class ReviewKind {
  beyond_limit, contradiction, amount_mismatch, settlement_failed, deferred_fact, unanswered, calls_exhausted,
  call_withheld,
  surplus_approval, approval_mismatch, captured_after_void, returned_twice, wrong_reversal, hold_lapsing, revised
};
template <>
inline constexpr auto names<ReviewKind> = words(
    "beyond_limit", "contradiction", "amount_mismatch", "settlement_failed", "deferred_fact", "unanswered", "calls_exhausted",
    "call_withheld",
    "surplus_approval", "approval_mismatch", "captured_after_void", "returned_twice", "wrong_reversal", "hold_lapsing", "revised");
// clang-format on

// These ask what became of one operation, so one resolution answers them all. The others ask whether the
// charge as a whole is right, and each needs a resolution of its own.
constexpr bool is_about_one_operation(ReviewKind kind) { return kind < ReviewKind::surplus_approval; }

using EntryNumber = std::int32_t;  // from 1, with no gaps
inline constexpr EntryNumber never = std::numeric_limits<EntryNumber>::max();

// A command that was accepted, a fact, or one of our own notes. Absent text is empty.
struct Entry {
  EntryNumber number = 0;
  Event event = Event::created;
  std::string_view ref{};
  std::string_view acquirer{};
  std::string_view acquirer_ref{};
  std::optional<Money> amount{};  // a command's is always filled in
  bool amount_stated = false;
  bool final = true;
  bool mismatched = false;      // a webhook's, in another currency or for more than the charge
  std::string_view currency{};  // set if the amount is not in the charge's minor units
  std::string_view authorization_id{};
  std::string_view payment_ref{};  // the approval that the acquirer says it acts on
  std::string_view response_code{};
  // What orders two outcomes of a dispute, or two adjustments: the vendor's stage, and then its clock.
  std::optional<std::int32_t> stage{};
  std::optional<Time> occurred_at{};
  // The authorization that a capture, void or refund acts on; or what a note is about.
  std::optional<EntryNumber> parent{};
  std::optional<Event> verdict{};      // of a resolution: what really happened
  std::optional<ReviewKind> review{};  // of a resolution: what it closed, unless that was not recorded
  std::optional<Uuid> provider_key{};
  Time at{};
  Time deadline{};                      // when it needs a person, if it is still waiting for something
  std::optional<Time> lapse_warning{};  // of an approval: when its hold is about to lapse
};

// Absent text could stand for anything.
constexpr bool could_be_same(std::string_view one, std::string_view other) {
  return one.empty() || other.empty() || one == other;
}

enum class Action { send, resend, inquire, wait, done, review };
template <>
inline constexpr auto names<Action> = words("send", "resend", "inquire", "wait", "done", "review");

enum class CallResult { approved, action_required, pending, declined, invalid, not_sent, unknown, not_found };
template <>
inline constexpr auto names<CallResult> = words("approved", "action_required", "pending", "declined",
                                                "invalid", "not_sent", "unknown", "not_found");

// It counts against its acquirer's breaker. A decline, or our own mistake, does not.
constexpr bool is_failed_call(CallResult result) {
  return result == CallResult::unknown || result == CallResult::not_sent;
}

// One call to an acquirer.
struct Attempt {
  std::string_view ref{};
  std::int32_t number = 0;  // from 1, within its operation
  Action action = Action::send;
  std::string_view acquirer{};
  Time began_at{};
  Time send_by{};
  std::optional<CallResult> result{};
  bool clears = false;  // its result shows that no money moved, and that another send may follow
  std::optional<Time> retry_at{};

  // It timed out, or was never finished.
  [[nodiscard]] bool is_unknown(Time now) const {
    return result ? result == CallResult::unknown : send_by <= now;
  }
};

struct Terms {
  Money amount = 0;  // as created, before any adjustment
  bool auto_capture = false;

  bool operator==(const Terms&) const = default;
};

struct Charge {
  std::optional<Terms> terms;  // absent while there are only facts that came before the charge
  std::int64_t version = 0;
  std::vector<Entry> entries;
  std::vector<Attempt> attempts;  // by ref, then number
};

}  // namespace idem
