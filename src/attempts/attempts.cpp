// idem_attempt_begin and idem_attempt_finish.
#include "attempts/acquirers.h"
#include "attempts/call_queue.h"
#include "charges/arguments.h"
#include "core/charges/reversals.h"
#include "maintenance/launcher.h"
#include "pg/transaction.h"
#include "webhooks/inbox.h"

namespace idem::charges {
namespace {

using pg::null_if_empty;

// One operation of a locked charge, with all that its rules need.
class Work {
 public:
  explicit Work(const pg::Call& call) : id_(charge_id_of(call)), ref_(call.name(2, "ref")), charge_(lock()) {
    acquirers_ = read_acquirers(charges_.session(), charge_);
    context_ = {.acquirers = acquirers_,
                .now = pg::now(),
                .jitter = pg::random_fraction(),
                .routing_deadline = pg::settings().routing_deadline.get(),
                .admit = [this](const Acquirer& acquirer) {
                  return admit(charges_.session(), id_.scope, acquirer, context_.now);
                }};
  }

  Datum begin(pg::Call& call);
  Datum finish(pg::Call& call, Report report, const EntryNotes& notes);

 private:
  StoredCharge lock() {
    std::optional<StoredCharge> charge = charges_.lock(id_);
    if (!charge || !charge->terms) throw no_such_charge(id_);
    require_history(*charge);
    return std::move(*charge);
  }

  [[nodiscard]] const Operation& operation_in(const Ledger& ledger) const {
    if (const Operation* operation = ledger.commanded(ref_)) return *operation;
    throw Error(sqlstate::no_such_thing, concat("this charge has no command with ref \"", ref_, "\""),
                "Give the command with idem_charge_transition first.");
  }

  // Makes the ref a command. If the reversal must not begin, it returns the step that says why.
  std::optional<Step> begin_reversal();
  void count_abandoned_write(const Operation& operation) const;
  Datum answer(pg::Call& call, const Ledger& ledger, const Operation& operation, const Step& step,
               std::optional<std::int32_t> attempt);

  ChargeId id_;
  std::string_view ref_;
  ChargeStore charges_;
  StoredCharge charge_;
  std::vector<Acquirer> acquirers_;
  AttemptContext context_;
};

// A surplus approval is queued under a ref of its own. It becomes a command only now, because until it is
// being reversed it may still turn out to be the approval that the charge needs.
std::optional<Step> Work::begin_reversal() {
  const Ledger ledger(charge_);
  if (ledger.commanded(ref_) != nullptr) return {};
  const auto hold = std::ranges::find_if(ledger.holds.all, [&](const Hold& other) {
    return reversal_ref(other) == ref_ && may_reverse(ledger, other);
  });
  if (hold == ledger.holds.all.end()) {
    const auto by_hand = std::ranges::find(ledger.operations, ref_, &Operation::ref);
    if (by_hand != ledger.operations.end()) return done(ledger, *by_hand);
    return Step{
        .reason = {ReasonCode::cancelled, "It is not certain that there is a second payment to reverse."}};
  }
  if (awaits_confirmation(ledger, ref_)) return in_review(ReviewKind::revised);
  charges_.submit(charge_, {reversal_of(*hold, ref_)});
  return {};
}

void Work::count_abandoned_write(const Operation& operation) const {
  if (operation.call.latest.empty()) return;
  const Attempt& last = operation.call.latest.back();
  const Acquirer* acquirer = context_.find(last.acquirer);
  if (!last.result && last.action != Action::inquire && acquirer != nullptr) {
    report_call(*acquirer, last.began_at, context_.now, true);
  }
}

Datum Work::answer(pg::Call& call, const Ledger& ledger, const Operation& operation, const Step& step,
                   std::optional<std::int32_t> attempt) {
  const Entry& command = *operation.command;
  const Payment payment = payment_of(ledger, operation);
  const std::optional<pg::Json>& details = charge_.entry_details.at(command.number - 1);
  const std::optional<int> own_exponent = read_exponent(charges_.session(), step.acquirer, charge_.currency);
  const int exponent = currency_of(charge_.currency).exponent;
  const std::optional<Money> acquirer_amount =
      rescaled(command.amount.value(), exponent, own_exponent.value_or(exponent));
  return call.row(step.action, attempt, null_if_empty(step.acquirer), command.provider_key, operation.family,
                  command.amount, charge_.currency, null_if_empty(payment.acquirer_ref), step.send_by,
                  step.retry_at, null_if_empty(step.reason.text), charge_.trace_id, ledger.terms.auto_capture,
                  command.final, null_if_empty(operation.acquirer_ref), charge_.metadata, acquirer_amount,
                  details, payment.provider_key, null_if_empty(step.reason.code));
}

Datum Work::begin(pg::Call& call) {
  if (acquirers_.empty()) {
    throw Error(sqlstate::wrong_installation, "there is no acquirer to call",
                "Add a row to idempotency.acquirers.");
  }
  if (const std::optional<Step> step = ref_.starts_with(reversal_prefix) ? begin_reversal() : std::nullopt) {
    unqueue(id_, ref_);
    return call.some_columns({{"action", name_of(step->action)},
                              {"reason", step->reason.text},
                              {"reason_code", step->reason.code}});
  }
  // A copy, because the ledger points into it while the charge is added to.
  const Charge before = charge_;
  const Ledger ledger(before);
  const Operation& operation = operation_in(ledger);
  context_.capture_is_unread = operation.family == Family::capture && has_waiting_capture(charges_, charge_);
  const Step step = next_step(ledger, operation, context_);

  std::optional<std::int32_t> number;
  if (step.send_by) {
    count_abandoned_write(operation);
    number = static_cast<std::int32_t>(operation.call.attempts.size()) + 1;
    add_attempt(charge_, operation.family,
                {.ref = ref_,
                 .number = *number,
                 .action = step.action,
                 .acquirer = step.acquirer,
                 .began_at = context_.now,
                 .send_by = *step.send_by});
    const bool is_write = step.action != Action::inquire;
    const bool is_retry = number > 1 && operation.call.state != CallState::acknowledged;
    queue(id_, ref_, {*step.send_by, is_write ? pg::NullableText(step.acquirer) : std::nullopt, is_retry});
  } else if (step.entry) {
    charges_.submit(charge_, {*step.entry});
  } else if (!step.retry_at) {
    unqueue(id_, ref_);
  } else if (!operation.call.in_flight(context_.now)) {
    queue(id_, ref_, {*step.retry_at, {}, operation.call.state != CallState::acknowledged});
  }
  return answer(call, ledger, operation, step, number);
}

Datum Work::finish(pg::Call& call, Report report, const EntryNotes& notes) {
  static pg::Statement is_listed{R"(
    SELECT FROM idempotency.acquirers WHERE name = $1 AND $2 = ANY (failover_codes))"};
  const Ledger ledger(charge_);
  const Operation& operation = operation_in(ledger);
  report.worth_another_try =
      report.result == CallResult::declined && notes.response_code &&
      !charges_.session().run(is_listed, operation.call.acquirer(), notes.response_code).empty();
  const Finish finish = finish_attempt(ledger, operation, report, context_);
  const Attempt& attempt = finish.attempt;
  const ChargeState state = ledger.totals.state;
  if (finish.is_duplicate) return call.row(Outcome::duplicate, state, attempt.retry_at);

  // A later attempt has already counted this one as an error, and has its own place in the queue.
  const bool is_last = attempt.number == operation.call.attempts.back().number;
  const Acquirer* acquirer = context_.find(attempt.acquirer);
  if (is_last && acquirer != nullptr && attempt.action != Action::inquire &&
      !operation.call.attempts.back().result) {
    report_call(*acquirer, attempt.began_at, context_.now, is_failed_call(report.result));
  }
  if (is_last && attempt.retry_at) {
    const bool acknowledged =
        report.result == CallResult::pending || report.result == CallResult::action_required;
    queue(id_, ref_, {*attempt.retry_at, {}, !acknowledged});
  }
  const std::vector<std::string> work_before = work_of(ledger);
  record_result(charge_, attempt, report.acquirer_ref, notes);
  // A result changes what is known of the calls even without an entry, which can end work or free it.
  if (report.result != CallResult::approved) {
    const Ledger after(charge_);
    change_queue(id_, change_in_work(work_before, work_of(after)), context_.now);
    const Totals totals = after.totals;
    // The row and the history must go on agreeing, so totals that move need an entry.
    if (!finish.entry && totals != ledger.totals) charges_.submit(charge_, {{.event = Event::revised}});
    if (!finish.entry) return call.row(Outcome::applied, totals.state, attempt.retry_at);
  }
  const Decision decision = charges_.submit(charge_, {finish.entry.value()}, notes);
  const bool collected = collect_waiting_facts(charges_, charge_);
  return call.row(decision.outcome, collected ? Ledger(charge_).totals.state : decision.totals.state,
                  attempt.retry_at);
}

Datum begin(pg::Call& call) {
  maintenance::begin_write("idem_attempt_begin()");
  return Work(call).begin(call);
}

Datum finish(pg::Call& call) {
  maintenance::begin_write("idem_attempt_finish()");
  const std::optional<CallResult> result = call.choice<CallResult>(4, "result");
  if (!result) throw pg::null_argument("result");
  const Report report{.attempt = call.required<std::int32_t>(3, "attempt"),
                      .result = *result,
                      .acquirer_ref = optional_label(call, 5, "acquirer_ref").value_or("")};
  const EntryNotes notes = notes_of(call, 6);
  return Work(call).finish(call, report, notes);
}

Datum failed_call(pg::Call& call) {
  return call.value(is_failed_call(call.required<CallResult>(0, "result")));
}

Datum unknown_call(pg::Call& call) {
  const Attempt attempt{.send_by = call.required<Time>(1, "send_by"), .result = call.optional<CallResult>(0)};
  return call.value(attempt.is_unknown(call.required<Time>(2, "at")));
}

}  // namespace
}  // namespace idem::charges

IDEM_FUNCTION(idem_attempt_begin, idem::charges::begin)
IDEM_FUNCTION(idem_attempt_finish, idem::charges::finish)
IDEM_FUNCTION(idem_is_failed_call, idem::charges::failed_call)
IDEM_FUNCTION(idem_is_unknown_call, idem::charges::unknown_call)
