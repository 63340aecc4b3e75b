#include "core/calls.h"

namespace idem {
namespace {

// An authorization's fact belongs to the call at its acquirer. One that names none speaks for them all.
bool answers(const Entry& entry, const Attempt& send, bool failing_over) {
  const Event event = entry.verdict.value_or(entry.event);
  if (role_of(event) != Role::success && role_of(event) != Role::failure) return false;
  if (family_of(event) != Family::authorization) return true;
  if (entry.acquirer.empty()) return entry.at >= send.began_at;
  return entry.acquirer == send.acquirer &&
         (event == Event::authorized || (!failing_over && entry.at >= send.began_at));
}

CallState state_of(std::span<const Attempt> latest, std::span<const Entry* const> entries) {
  const auto any = [&](auto condition) { return std::ranges::any_of(latest, condition); };
  const Attempt& send = latest.front();
  const bool cleared = any([](const Attempt& attempt) { return attempt.clears; });
  const bool failing_over =
      any([](const Attempt& attempt) { return attempt.clears && attempt.result == CallResult::declined; });
  if (std::ranges::any_of(entries, [&](const Entry* entry) { return answers(*entry, send, failing_over); })) {
    return CallState::answered;
  }
  if (failing_over) return CallState::clear;
  if (any([](const Attempt& attempt) { return attempt.result == CallResult::declined; }))
    return CallState::answered;
  const bool noticed = std::ranges::any_of(entries, [&](const Entry* entry) {
    return entry->event == Event::action_required && entry->acquirer == send.acquirer;
  });
  if (noticed || any([](const Attempt& attempt) { return attempt.result == CallResult::pending; })) {
    return CallState::acknowledged;
  }
  return cleared ? CallState::clear : CallState::unknown;
}

}  // namespace

Time Call::last_send_by() const {
  Time last{};
  for (const Attempt& attempt : latest) {
    if (attempt.action != Action::inquire) last = std::max(last, attempt.send_by);
  }
  return last;
}

Call call_of(const Entry& command, std::span<const Entry* const> entries, std::span<const Attempt> attempts) {
  const auto before = [](const Attempt& left, const Attempt& right) { return left.ref < right.ref; };
  const auto [first, end] =
      std::equal_range(attempts.begin(), attempts.end(), Attempt{.ref = command.ref}, before);
  if (first == end) return {};
  auto send = end - 1;
  while (send != first && send->action != Action::send) --send;
  return {state_of({send, end}, entries), {first, end}, {send, end}};
}

}  // namespace idem
