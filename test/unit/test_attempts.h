// A charge in memory with two acquirers, A and B, and a clock that moves only when told to.
#pragma once

#include "core/attempts/attempt_rules.h"
#include "test_charge.h"

namespace charge_test {

inline Acquirer acquirer_named(std::string_view name) {
  return {.name = name,
          .call_timeout = 30s,
          .pending_deadline = 15min,
          .sends = {3, 10s, 5min},
          .inquiries = {3, 2s, 2min}};
}

struct TestAttempts : TestCharge {
  using TestCharge::TestCharge;

  std::vector<Acquirer> acquirers{acquirer_named("A"), acquirer_named("B")};
  std::set<std::string_view> blocked;
  Step step;  // the last that was given

  // The action, and then its acquirer or our own response code.
  std::string begin(const std::string& ref) {
    const Ledger books = ledger();
    const Operation& operation = *books.commanded(ref);
    step = next_step(books, operation, context());
    if (step.entry) submit({*step.entry});
    if (step.send_by) {
      const auto number = static_cast<std::int32_t>(operation.call.attempts.size()) + 1;
      attempts.push_back({kept(ref), number, step.action, step.acquirer, now, *step.send_by});
      std::ranges::stable_sort(attempts, {}, &Attempt::ref);
    }
    const std::string_view detail = step.send_by ? step.acquirer
                                    : step.entry ? step.entry->response_code
                                                 : "";
    return concat(name_of(step.action), detail.empty() ? "" : " ", detail);
  }

  // "declined!" has a failover code. Gives the pause before the next attempt.
  Duration finish(const std::string& ref, std::int32_t number, std::string result,
                  std::string_view acquirer_ref = {}) {
    const bool listed = result.ends_with('!');
    if (listed) result.pop_back();
    const Ledger books = ledger();
    const Finish done =
        finish_attempt(books, *books.commanded(ref),
                       {number, parse_name<CallResult>(result, "result"), acquirer_ref, listed}, context());
    const Duration pause = done.attempt.retry_at.value_or(now) - now;
    for (Attempt& attempt : attempts) {
      if (attempt.ref == ref && attempt.number == number) attempt = done.attempt;
    }
    if (done.entry) submit({*done.entry});
    return pause;
  }

  // Makes a call for each result, sitting out the waits; "lost" is never finished. Gives the steps, and the
  // one that follows them.
  std::string drive(const std::string& ref, const std::string& results) {
    std::string steps;
    for (const std::string& result : split(results, ' ')) {
      steps += next(ref) + ", ";
      const auto number = static_cast<std::int32_t>(std::ranges::count(attempts, ref, &Attempt::ref));
      if (result != "lost") finish(ref, number, result);
    }
    return steps + next(ref);
  }

  std::string next(const std::string& ref) {
    std::string answer = begin(ref);
    for (int waits = 0; answer == "wait" && waits < 100; ++waits) {
      now = step.retry_at.value();
      answer = begin(ref);
    }
    return answer;
  }

 private:
  [[nodiscard]] AttemptContext context() const {
    return {acquirers, now, 0, 15min, false, [this](const Acquirer& acquirer) {
              return blocked.contains(acquirer.name) ? std::optional(now + 30s) : std::nullopt;
            }};
  }
};

}  // namespace charge_test
