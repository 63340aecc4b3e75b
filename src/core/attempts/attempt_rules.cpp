#include "core/attempts/attempt_rules.h"

#include <cmath>

#include "core/charges/hand_out.h"

namespace idem {
namespace {

constexpr Duration pause_for_a_predecessor = std::chrono::seconds{1};
constexpr Duration pause_for_an_operator = std::chrono::seconds{30};

std::int64_t count(std::span<const Attempt> attempts, Action action) {
  return std::ranges::count(attempts, action, &Attempt::action);
}

Step wait(Time until, ReasonCode why, std::string_view text) {
  return {.action = Action::wait, .reason = {why, text}, .retry_at = until};
}

// It can take days, if the other is in review.
Step wait_for_another(const Operation& operation, Time now, ReasonCode why, std::string_view text) {
  const Duration waited = now - operation.command->at;
  return wait(now + std::clamp(waited / 4, pause_for_a_predecessor, pause_for_an_operator), why, text);
}

Step wait_for_room(Time until) {
  return wait(until, ReasonCode::acquirer_unavailable, "The acquirer is full, or its breaker is open.");
}

Step call(Action action, const Acquirer& acquirer, Time send_by) {
  return {.action = action, .acquirer = acquirer.name, .send_by = send_by};
}

Step hand_over(const Operation& operation, Event note, Reason reason) {
  return {.action = Action::review,
          .reason = std::move(reason),
          .entry = Entry{.event = note, .ref = operation.ref, .parent = operation.command->number}};
}

Step escalate(const Operation& operation, std::string_view text) {
  return hand_over(operation, Event::escalated, {ReviewKind::calls_exhausted, text});
}

// Only for an authorization that has certainly moved no money.
Step decline(const Operation& operation, ReasonCode why, std::string_view text) {
  return {.reason = {why, text},
          .entry = Entry{.event = Event::declined, .ref = operation.ref, .response_code = name_of(why)}};
}

Step wait_for_settings(std::string_view name, Time now) {
  return wait(now + pause_for_an_operator, ReasonCode::acquirer_missing,
              concat("Acquirer \"", name, "\" is not in idempotency.acquirers. Add it."));
}

// A request that is sent by this time reaches the acquirer while it still remembers the first.
std::optional<Time> last_resend_time(const AcquirerCalls& calls, const Acquirer& acquirer) {
  if (!acquirer.resend_window) return {};
  return calls.latest.front().began_at + *acquirer.resend_window -
         std::min(acquirer.call_timeout, *acquirer.resend_window / 10);
}

// A gateway that timed out may still charge until this time.
std::optional<Time> not_found_counts_after(const AcquirerCalls& calls, const Acquirer& acquirer) {
  if (!acquirer.max_processing_time || calls.state != CallState::unknown) return {};
  return calls.last_send_by() + *acquirer.max_processing_time;
}

// The first request may never have arrived, so a resend is judged as a send would be.
bool may_resend(const Ledger& ledger, const Operation& operation, const Acquirer& acquirer, Time now) {
  const AcquirerCalls& calls = operation.call;
  return ledger.is_pending(operation) && now < last_resend_time(calls, acquirer).value_or(Time{}) &&
         1 + count(calls.latest, Action::resend) < acquirer.sends.most &&
         (calls.state == CallState::unknown ||
          count(calls.latest, Action::inquire) >= acquirer.inquiries.most) &&
         std::ranges::count(calls.latest, CallResult::invalid, &Attempt::result) == 0 &&
         !(operation.family == Family::authorization && is_called_off(ledger, operation)) &&
         obstacle_to(ledger, operation).empty();
}

// An authorization with no answer can be cancelled by the acquirer's reference, or at some acquirers by ours.
bool can_cancel(const Operation& authorization, const AttemptContext& context) {
  if (!authorization.acquirer_ref.empty()) return authorization.call.state != CallState::clear;
  const AcquirerCalls& calls = authorization.call;
  const Acquirer* acquirer = context.find(calls.acquirer());
  return calls.unresolved() && acquirer != nullptr && acquirer->cancel_window &&
         context.now < calls.latest.front().began_at + *acquirer->cancel_window;
}

Step follow_up(const Ledger& ledger, const Operation& operation, const AttemptContext& context) {
  const AcquirerCalls& calls = operation.call;
  const Acquirer* acquirer = context.find(calls.acquirer());
  if (acquirer == nullptr) return wait_for_settings(calls.acquirer(), context.now);
  const std::int64_t inquiries_left = acquirer->inquiries.most - count(calls.latest, Action::inquire);
  const Time send_by = context.now + acquirer->call_timeout;

  const Time last_chance = last_resend_time(calls, *acquirer).value_or(Time{});
  if (may_resend(ledger, operation, *acquirer, context.now)) {
    const std::optional<Time> blocked = context.admit(*acquirer);
    if (!blocked || *blocked >= last_chance)
      return call(Action::resend, *acquirer, std::min(send_by, last_chance));
    if (inquiries_left <= 1) return wait_for_room(*blocked);
  }

  if (inquiries_left <= 0) {
    const Operation* cancellation = ledger.holds.pending_void;
    if (cancellation != nullptr && ledger.holds.open_for(*cancellation) == &operation &&
        !cancellation->escalated && can_cancel(operation, context)) {
      return wait_for_another(operation, context.now, ReasonCode::void_pending, "It is being cancelled.");
    }
    return escalate(operation,
                    "The outcome is still unknown, and there are no safe calls left. Ask the acquirer.");
  }
  const Time conclusive_after = not_found_counts_after(calls, *acquirer).value_or(Time{});
  if (inquiries_left == 1 && context.now <= conclusive_after) {
    return wait(conclusive_after + Duration{1}, ReasonCode::backing_off,
                "The last inquiry waits until the acquirer must have finished.");
  }
  return call(Action::inquire, *acquirer, send_by);
}

// Those that fit, have not declined and have sends left: the least tried first, then by priority.
std::vector<const Acquirer*> candidates(std::span<const Attempt> attempts, const AttemptContext& context) {
  const auto tries_at = [&](const Acquirer* acquirer) {
    return std::ranges::count_if(attempts, [&](const Attempt& attempt) {
      return attempt.acquirer == acquirer->name && attempt.action == Action::send;
    });
  };
  std::vector<const Acquirer*> found;
  for (const Acquirer& acquirer : context.acquirers) {
    const bool declined = std::ranges::any_of(attempts, [&](const Attempt& attempt) {
      return attempt.acquirer == acquirer.name && attempt.result == CallResult::declined;
    });
    if (acquirer.fits && !declined && tries_at(&acquirer) < acquirer.sends.most) found.push_back(&acquirer);
  }
  std::ranges::stable_sort(found, {}, tries_at);
  return found;
}

Step route(const Ledger& ledger, const Operation& operation, const AttemptContext& context) {
  // The application has made the call itself.
  if (operation.has(Role::notice) && operation.call.attempts.empty()) {
    return wait_for_another(operation, context.now, ReasonCode::in_flight,
                            "The acquirer has it, and is waiting for the customer.");
  }
  if (is_called_off(ledger, operation))
    return decline(operation, ReasonCode::cancelled,
                   "The authorization is no longer wanted, and was not sent.");
  const std::vector<const Acquirer*> choices = candidates(operation.call.attempts, context);
  if (choices.empty()) {
    return operation.call.attempts.empty()
               ? decline(operation, ReasonCode::no_acquirer,
                         "No acquirer fits this charge's brand, currency and country.")
               : decline(operation, ReasonCode::not_sent,
                         "No acquirer could be reached. The customer was not charged.");
  }
  Time soonest = Time::max();
  for (const Acquirer* acquirer : choices) {
    const std::optional<Time> blocked = context.admit(*acquirer);
    if (!blocked) return call(Action::send, *acquirer, context.now + acquirer->call_timeout);
    soonest = std::min(soonest, *blocked);
  }
  if (context.now > operation.command->at + context.routing_deadline) {
    return decline(operation, ReasonCode::not_sent,
                   "No acquirer was available in time. The customer was not charged.");
  }
  return wait(soonest, ReasonCode::acquirer_unavailable,
              "Every acquirer that fits is full, or its breaker is open.");
}

// A final capture releases the rest of the hold, so the captures before it must be answered first.
bool would_release_a_pending_capture(const Ledger& ledger, const Operation& operation) {
  return operation.family == Family::capture && operation.final &&
         std::ranges::any_of(ledger.operations, [&](const Operation& other) {
           return other.family == Family::capture && other.hold == operation.hold &&
                  other.command_number() < operation.command->number && ledger.is_pending(other);
         });
}

// Every other operation goes to the acquirer that authorized.
Step send_to_authorizer(const Ledger& ledger, const Operation& operation, const AttemptContext& context) {
  const Operation* open = operation.hold == nullptr ? ledger.holds.open_for(operation) : nullptr;
  if (context.capture_is_unread && operation.family == Family::capture) {
    return wait_for_another(operation, context.now, ReasonCode::money_moved,
                            "The acquirer has reported a capture that is not explained yet.");
  }
  if (would_release_a_pending_capture(ledger, operation) ||
      (open != nullptr &&
       (!can_cancel(*open, context) || (open->acquirer_ref.empty() && open->call.in_flight(context.now))))) {
    return wait_for_another(operation, context.now, ReasonCode::awaiting_predecessor,
                            "The outcome of the operation that this one follows is not known yet.");
  }
  const std::string_view name = payment_of(ledger, operation).acquirer;
  if (name.empty() && context.acquirers.size() != 1) {
    return escalate(operation, "The authorization named no acquirer, so there is nowhere to send this.");
  }
  const Acquirer* acquirer = name.empty() ? context.acquirers.data() : context.find(name);
  if (acquirer == nullptr) return wait_for_settings(name, context.now);
  if (count(operation.call.attempts, Action::send) >= acquirer->sends.most) {
    return escalate(operation, "The acquirer could not be reached, and the retries have run out.");
  }
  if (const std::optional<Time> blocked = context.admit(*acquirer)) {
    return wait_for_room(*blocked);
  }
  return call(Action::send, *acquirer, context.now + acquirer->call_timeout);
}

// An unexplained report may be of another of our calls, whose answer is still to come.
Step withhold(const Ledger& ledger, const Operation& operation, Reason obstacle, Time now) {
  const bool may_clear =
      !is_withheld(ledger, operation) && std::ranges::any_of(ledger.operations, [&](const Operation& other) {
        return other.family == operation.family && other.call.unresolved() && !other.escalated &&
               ledger.is_pending(other);
      });
  if (may_clear) return wait_for_another(operation, now, ReasonCode::money_moved, obstacle.text);
  Step step = hand_over(operation, Event::withheld, std::move(obstacle));
  if (is_withheld(ledger, operation)) step.entry.reset();
  return step;
}

void check_result(const Operation& operation, const Attempt& attempt, CallResult result) {
  const auto fits = [&](CallResult other) {
    if (other == CallResult::not_found) return attempt.action == Action::inquire;
    return other != CallResult::action_required || operation.family == Family::authorization;
  };
  parse_name<CallResult>(name_of(result), concat("the result of this ", name_of(attempt.action)), fits);
  // An answer may still come after we gave up on it. Nothing else may be taken back.
  const bool was_open = attempt.result == CallResult::unknown || attempt.result == CallResult::pending ||
                        attempt.result == CallResult::action_required;
  if (attempt.result && !(was_open && (result == CallResult::approved || result == CallResult::declined))) {
    throw Error(sqlstate::invalid_value,
                concat("attempt ", attempt.number, " has already finished as ", name_of(*attempt.result)),
                "Report what you have learned since with idem_charge_transition.");
  }
}

// An error from a resend or an inquiry says nothing of the first request, and a late one from that first
// request says nothing of its resends.
bool speaks_for_the_call(const Attempt& attempt, const AcquirerCalls& calls) {
  return &attempt == calls.latest.data() && count(calls.latest, Action::resend) == 0;
}

std::optional<Entry> entry_for(const Operation& operation, const Attempt& attempt, const Report& report) {
  Entry entry{.ref = operation.ref, .acquirer = attempt.acquirer, .acquirer_ref = report.acquirer_ref};
  // As a fact, the refusal of an earlier send would end a later one there, which may yet move money.
  const bool sent_again =
      attempt.number < operation.call.latest.front().number && attempt.acquirer == operation.call.acquirer();
  const bool refused = (report.result == CallResult::declined && !sent_again) ||
                       (report.result == CallResult::invalid && speaks_for_the_call(attempt, operation.call));
  if (refused || report.result == CallResult::approved) {
    entry.event = event_of(operation.family, refused ? Role::failure : Role::success).value();
  } else if (report.result == CallResult::action_required) {
    entry.event = Event::action_required;
  } else if (report.result == CallResult::pending && !report.acquirer_ref.empty()) {
    entry.event = Event::accepted;
    entry.parent = operation.command->number;
  } else {
    return {};
  }
  return entry;
}

}  // namespace

Duration RetryPolicy::backoff(std::int64_t tries, double jitter) const {
  const double doubled = std::ldexp(static_cast<double>(base.count()),
                                    static_cast<int>(std::clamp<std::int64_t>(tries - 1, 0, 62)));
  return Duration{std::llround(std::min(doubled, static_cast<double>(cap.count())) * (1 + jitter) / 2)};
}

const Acquirer* AttemptContext::find(std::string_view name) const {
  const auto found = std::ranges::find(acquirers, name, &Acquirer::name);
  return found == acquirers.end() ? nullptr : &*found;
}

Step done(const Ledger& ledger, const Operation& operation) {
  const std::string_view status = ledger.status_of(operation, {});  // Only a pending one depends on the time.
  Step step{.reason = {status, concat("The operation is ", status, ".")}};
  const Entry* last = operation.news;
  if (status == name_of(Event::declined) && last != nullptr && is_our_own_decline(*last))
    step.reason.code = last->response_code;
  return step;
}

Payment payment_of(const Ledger& ledger, const Operation& operation) {
  const Hold* hold = operation.hold;
  const Operation* authorization = hold != nullptr ? hold->operation : ledger.holds.open_for(operation);
  if (authorization == nullptr) return {};
  const auto key = authorization->command != nullptr ? authorization->command->provider_key : std::nullopt;
  if (hold == nullptr) return {authorization->acquirer, authorization->acquirer_ref, key};
  return {hold->acquirer, hold->acquirer_ref, key};
}

Step next_step(const Ledger& ledger, const Operation& operation, const AttemptContext& context) {
  if (!ledger.is_unsettled(operation)) return done(ledger, operation);
  if (operation.escalated || awaits_confirmation(ledger, operation.ref))
    return in_review(operation.escalated ? ReviewKind::calls_exhausted : ReviewKind::revised);
  if (!operation.call.latest.empty()) {
    const Attempt& last = operation.call.latest.back();
    if (operation.call.in_flight(context.now))
      return wait(last.send_by, ReasonCode::in_flight, "Another attempt is in flight.");
    if (last.retry_at > context.now)
      return wait(last.retry_at.value(), ReasonCode::backing_off, "It is not yet time for the next attempt.");
  }
  if (operation.call.unresolved()) return follow_up(ledger, operation, context);
  if (Reason obstacle = obstacle_to(ledger, operation); !obstacle.empty()) {
    const bool by_our_reference = obstacle.code == name_of(ReasonCode::authorization_unknown) &&
                                  can_cancel(*ledger.holds.open_for(operation), context);
    if (!by_our_reference) return withhold(ledger, operation, std::move(obstacle), context.now);
  }
  return operation.family == Family::authorization ? route(ledger, operation, context)
                                                   : send_to_authorizer(ledger, operation, context);
}

Finish finish_attempt(const Ledger& ledger, const Operation& operation, const Report& report,
                      const AttemptContext& context) {
  const AcquirerCalls& calls = operation.call;
  const auto found = std::ranges::find(calls.attempts, report.attempt, &Attempt::number);
  if (found == calls.attempts.end()) {
    throw Error(sqlstate::no_such_thing,
                concat("operation \"", operation.ref, "\" has no attempt ", report.attempt, "; it has had ",
                       calls.attempts.size()),
                "Pass the number that idem_attempt_begin gave, and commit that call first.");
  }
  if (found->result == report.result) return {.is_duplicate = true, .attempt = *found};
  check_result(operation, *found, report.result);

  Finish finish{.attempt = *found, .entry = entry_for(operation, *found, report)};
  Attempt& attempt = finish.attempt;
  attempt.result = report.result;
  attempt.retry_at.reset();
  const Acquirer* acquirer = context.find(attempt.acquirer);
  const bool is_current = attempt.number >= calls.latest.front().number && ledger.is_unsettled(operation);
  if (!is_current || acquirer == nullptr || report.result == CallResult::approved) return finish;

  const std::vector<const Acquirer*> choices = candidates(calls.attempts, context);
  const bool can_fail_over =
      operation.family == Family::authorization && ledger.is_pending(operation) &&
      std::ranges::any_of(choices, [&](const Acquirer* other) { return other != acquirer; });
  if (report.result == CallResult::declined) attempt.clears = report.worth_another_try && can_fail_over;
  if (report.result == CallResult::not_sent) attempt.clears = speaks_for_the_call(*found, calls);
  if (report.result == CallResult::not_found) {
    attempt.clears = attempt.began_at > not_found_counts_after(calls, *acquirer).value_or(Time::max());
  }

  const auto untried = [&](const Acquirer* other) {
    return std::ranges::count(calls.attempts, other->name, &Attempt::acquirer) == 0;
  };
  if (report.result == CallResult::pending || report.result == CallResult::action_required) {
    attempt.retry_at = context.now + acquirer->pending_deadline;
  } else if (attempt.clears && can_fail_over && std::ranges::any_of(choices, untried)) {
    attempt.retry_at = context.now;
  } else if (attempt.clears || !finish.entry) {
    const std::int64_t inquiries = count(calls.latest, Action::inquire);
    const bool writes_next = attempt.clears || may_resend(ledger, operation, *acquirer, context.now);
    const std::int64_t writes = std::ssize(calls.attempts) - count(calls.attempts, Action::inquire);
    attempt.retry_at =
        context.now + (writes_next ? acquirer->sends.backoff(writes, context.jitter)
                                   : acquirer->inquiries.backoff(inquiries + 1, context.jitter));
  }
  return finish;
}

}  // namespace idem
