#include "core/charges/calls.h"

namespace idem {
namespace {

// The acquirer that an entry names, or else the one that uses its reference.
std::string_view acquirer_of(const Entry& entry, std::span<const Entry* const> entries) {
  if (!entry.acquirer.empty() || entry.acquirer_ref.empty()) return entry.acquirer;
  const auto named = std::ranges::find_if(entries, [&](const Entry* other) {
    return other->acquirer_ref == entry.acquirer_ref && !other->acquirer.empty();
  });
  return named == entries.end() ? "" : (*named)->acquirer;
}

// An authorization's fact belongs to the call at its acquirer. One that names none speaks for them all,
// unless it is `ambiguous`: it could be about an earlier call elsewhere, while this one may have charged.
bool answers(const Entry& entry, std::string_view acquirer, const Attempt& send, bool failing_over,
             bool ambiguous) {
  const Event event = entry.verdict.value_or(entry.event);
  if (role_of(event) != Role::success && role_of(event) != Role::failure) return false;
  if (family_of(event) != Family::authorization) return true;
  if (acquirer.empty()) return entry.at >= send.began_at && (entry.verdict || !ambiguous);
  return acquirer == send.acquirer &&
         (event == Event::authorized || (!failing_over && entry.at >= send.began_at));
}

bool is_failing_over(const Attempt& attempt) {
  return attempt.clears && attempt.result == CallResult::declined;
}

CallState state_by_results(std::span<const Attempt> latest, std::span<const Entry* const> entries) {
  const auto has = [&](CallResult result) {
    return std::ranges::count(latest, result, &Attempt::result) != 0;
  };
  if (std::ranges::any_of(latest, is_failing_over)) return CallState::clear;
  if (has(CallResult::declined)) return CallState::answered;
  const bool noticed = std::ranges::any_of(entries, [&](const Entry* entry) {
    const std::string_view acquirer = acquirer_of(*entry, entries);
    return entry->event == Event::action_required &&
           (acquirer.empty() ? entry->at >= latest.front().began_at : acquirer == latest.front().acquirer);
  });
  if (noticed || has(CallResult::pending)) return CallState::acknowledged;
  return std::ranges::any_of(latest, &Attempt::clears) ? CallState::clear : CallState::unknown;
}

bool is_answered(const AcquirerCalls& call, std::span<const Entry* const> entries) {
  const bool failing_over = std::ranges::any_of(call.latest, is_failing_over);
  const bool ambiguous = call.unresolved() && call.only_acquirer().empty();
  return std::ranges::any_of(entries, [&](const Entry* entry) {
    return answers(*entry, acquirer_of(*entry, entries), call.latest.front(), failing_over, ambiguous);
  });
}

}  // namespace

std::string_view AcquirerCalls::only_acquirer() const {
  const bool sent_elsewhere = std::ranges::any_of(attempts, [&](const Attempt& attempt) {
    return attempt.acquirer != acquirer() && attempt.action != Action::inquire &&
           attempt.result != CallResult::not_sent;
  });
  return sent_elsewhere ? "" : acquirer();
}

Time AcquirerCalls::last_send_by() const {
  Time last{};
  for (const Attempt& attempt : latest) {
    if (attempt.action != Action::inquire) last = std::max(last, attempt.send_by);
  }
  return last;
}

AcquirerCalls call_of(const Entry& command, std::span<const Entry* const> entries,
                      std::span<const Attempt> attempts) {
  const auto before = [](const Attempt& left, const Attempt& right) { return left.ref < right.ref; };
  const auto [first, end] =
      std::equal_range(attempts.begin(), attempts.end(), Attempt{.ref = command.ref}, before);
  if (first == end) return {};
  auto send = end - 1;
  while (send != first && send->action != Action::send) --send;
  AcquirerCalls call{state_by_results({send, end}, entries), {first, end}, {send, end}};
  if (is_answered(call, entries)) call.state = CallState::answered;
  return call;
}

}  // namespace idem
