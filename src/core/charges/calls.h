// What is known of an operation's calls to acquirers.
#pragma once

#include "core/charges/charge.h"

namespace idem {

enum class CallState {
  none,          // nothing has been sent
  unknown,       // it is in flight, timed out, or was never finished
  acknowledged,  // the acquirer has it, and will tell
  clear,         // it certainly moved no money, and may be sent again
  answered,
};

// The last `send`, and the resends and inquiries after it. Earlier sends were clear, or there would be no
// later one.
struct AcquirerCalls {
  CallState state = CallState::none;
  std::span<const Attempt> attempts;  // all of the operation's
  std::span<const Attempt> latest;

  [[nodiscard]] bool unresolved() const {
    return state == CallState::unknown || state == CallState::acknowledged;
  }
  [[nodiscard]] std::string_view acquirer() const { return latest.empty() ? "" : latest.front().acquirer; }
  [[nodiscard]] bool in_flight(Time now) const {
    return !latest.empty() && !latest.back().result && now < latest.back().send_by;
  }
  // Something has gone wrong, as opposed to a first call that is simply still out.
  [[nodiscard]] bool is_unknown(Time now) const {
    return state == CallState::unknown &&
           (latest.size() > 1 || latest.front().result || latest.front().is_unknown(now));
  }
  // Nothing that we sent can have moved money.
  [[nodiscard]] bool is_unsent() const { return state == CallState::none || state == CallState::clear; }
  // The acquirer that has had the operation, if no other can have.
  [[nodiscard]] std::string_view only_acquirer() const;
  [[nodiscard]] Time last_send_by() const;
};

// `attempts` are the charge's, ordered by ref and number. `entries` are the operation's.
AcquirerCalls call_of(const Entry& command, std::span<const Entry* const> entries,
                      std::span<const Attempt> attempts);

}  // namespace idem
