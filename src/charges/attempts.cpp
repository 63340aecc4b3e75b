// idem_attempt_begin and idem_attempt_finish.
#include "charges/acquirers.h"
#include "charges/arguments.h"
#include "charges/call_queue.h"
#include "charges/inbox.h"
#include "pg/transaction.h"
#include "worker/launcher.h"

namespace idem::charges {
namespace {

using pg::null_if_empty;

// One operation of a locked charge, with all that its rules need.
class Work {
 public:
  explicit Work(const pg::Call& call) : id_(charge_id_of(call)), ref_(call.name(2, "ref")), charge_(lock()) {
    // Not joined to the acquirers: in a delegated call, Citus refuses that.
    static pg::Statement read_terms{R"(
      SELECT acquirers, card_brand, currency, country, metadata
      FROM idempotency.charges WHERE scope = $1 AND charge_id = $2)"};
    Routing routing;
    charges_.session()
        .run(read_terms, id_.scope, id_.charge_id)
        .read_into(0, routing.acquirers, routing.card_brand, routing.currency, routing.country, metadata_);
    acquirers_ = read_acquirers(charges_.session(), routing);
    around_ = {.acquirers = acquirers_,
               .now = pg::now(),
               .jitter = pg::random_fraction(),
               .routing_deadline = pg::settings().routing_deadline.get(),
               .admit = [this](const Acquirer& acquirer) {
                 return admit(charges_.session(), id_.scope, acquirer, around_.now);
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

  [[nodiscard]] bool is_unsettled() const {
    const Ledger ledger(charge_);
    return ledger.is_unsettled(operation_in(ledger));
  }

  // False if the surplus that the ref names has gone since it was queued.
  bool begin_reversal();
  void count_abandoned_write(const Operation& operation) const;
  Datum answer(pg::Call& call, const Ledger& ledger, const Operation& operation, const Step& step,
               std::optional<std::int32_t> attempt);

  ChargeId id_;
  std::string_view ref_;
  ChargeStore charges_;
  StoredCharge charge_;
  std::optional<pg::Json> metadata_;
  std::vector<Acquirer> acquirers_;
  Surroundings around_;
};

// A surplus approval is queued under a ref of its own. It becomes a command only now, because until it is
// being reversed it may still turn out to be the approval that the charge needs.
bool Work::begin_reversal() {
  const Ledger ledger(charge_);
  if (ledger.commanded(ref_) != nullptr) return true;
  const auto hold = std::ranges::find(ledger.holds.surplus, ref_, reversal_ref);
  if (hold == ledger.holds.surplus.end()) return false;
  charges_.submit(
      charge_,
      {{.event = Event::void_, .ref = ref_, .amount = hold->amount, .parent = hold->approval->number}});
  return true;
}

void Work::count_abandoned_write(const Operation& operation) const {
  if (operation.call.latest.empty()) return;
  const Attempt& last = operation.call.latest.back();
  const Acquirer* acquirer = around_.find(last.acquirer);
  if (!last.result && last.action != Action::inquire && acquirer != nullptr) {
    report_call(*acquirer, last.began_at, around_.now, true);
  }
}

// An approval that was captured at once is reversed by a refund.
Family kind_of(const Ledger& ledger, const Operation& operation) {
  return is_reversal(operation) && ledger.terms.auto_capture ? Family::refund : operation.family;
}

Datum Work::answer(pg::Call& call, const Ledger& ledger, const Operation& operation, const Step& step,
                   std::optional<std::int32_t> attempt) {
  const Entry& command = *operation.command;
  const Hold* hold = ledger.holds.target_of(command);
  const std::optional<int> own_exponent = read_exponent(charges_.session(), step.acquirer, charge_.currency);
  const int exponent = currency_of(charge_.currency).exponent;
  const std::optional<Money> acquirer_amount =
      rescaled(command.amount.value(), exponent, own_exponent.value_or(exponent));
  return call.row(step.action, attempt, null_if_empty(step.acquirer), command.provider_key,
                  kind_of(ledger, operation), command.amount, charge_.currency,
                  null_if_empty(hold != nullptr ? hold->acquirer_ref : ""), step.send_by, step.retry_at,
                  null_if_empty(step.reason), charge_.trace_id, ledger.terms.auto_capture, command.final,
                  null_if_empty(operation.acquirer_ref), metadata_, acquirer_amount);
}

Datum Work::begin(pg::Call& call) {
  if (acquirers_.empty()) {
    throw Error(sqlstate::wrong_installation, "there is no acquirer to call",
                "Add a row to idempotency.acquirers.");
  }
  if (ref_.starts_with(reversal_prefix) && !begin_reversal()) {
    unqueue(charges_.session(), id_, ref_);
    return call.first_columns(Action::done);
  }
  // A copy, because the ledger points into it while the charge is added to.
  const Charge before = charge_;
  const Ledger ledger(before);
  const Operation& operation = operation_in(ledger);
  const Step step = next_step(ledger, operation, around_);

  std::optional<std::int32_t> number;
  if (step.send_by) {
    count_abandoned_write(operation);
    number = static_cast<std::int32_t>(operation.call.attempts.size()) + 1;
    charges_.add_attempt(charge_, kind_of(ledger, operation),
                         {.ref = ref_,
                          .number = *number,
                          .action = step.action,
                          .acquirer = step.acquirer,
                          .began_at = around_.now,
                          .send_by = *step.send_by});
    const bool is_write = step.action != Action::inquire;
    const bool is_retry = number > 1 && operation.call.state != CallState::acknowledged;
    queue(charges_.session(), id_, ref_,
          {*step.send_by, is_write ? pg::NullableText(step.acquirer) : std::nullopt, is_retry});
  } else if (step.entry) {
    charges_.submit(charge_, {*step.entry}, {.response_code = null_if_empty(step.response_code)});
  } else if (!step.retry_at) {
    unqueue(charges_.session(), id_, ref_);
  } else if (!operation.call.in_flight(around_.now)) {
    queue(charges_.session(), id_, ref_,
          {*step.retry_at, {}, operation.call.state != CallState::acknowledged});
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
  const Finish finish = finish_attempt(ledger, operation, report, around_);
  const Attempt& attempt = finish.attempt;
  const ChargeState state = ledger.totals.state;
  if (finish.is_duplicate) return call.row(Outcome::duplicate, state, attempt.retry_at);

  // A later attempt has already counted this one as an error, and has its own place in the queue.
  const bool is_last = attempt.number == operation.call.attempts.back().number;
  const Acquirer* acquirer = around_.find(attempt.acquirer);
  if (is_last && acquirer != nullptr && attempt.action != Action::inquire &&
      !operation.call.attempts.back().result) {
    const bool is_error = report.result == CallResult::unknown || report.result == CallResult::not_sent;
    report_call(*acquirer, attempt.began_at, around_.now, is_error);
  }
  if (is_last && attempt.retry_at) {
    const bool acknowledged =
        report.result == CallResult::pending || report.result == CallResult::action_required;
    queue(charges_.session(), id_, ref_, {*attempt.retry_at, {}, !acknowledged});
  }
  charges_.finish_attempt(charge_, attempt, report.acquirer_ref, notes);
  if (!finish.entry) return call.row(Outcome::applied, state, attempt.retry_at);
  // After a failover the result alone ends the operation, so the entry finds no work to close.
  if (report.result == CallResult::declined && !is_unsettled()) unqueue(charges_.session(), id_, ref_);
  const Decision decision = charges_.submit(charge_, {*finish.entry}, notes);
  const bool collected = collect_waiting_facts(charges_, charge_);
  return call.row(decision.outcome, collected ? Ledger(charge_).totals.state : decision.totals.state,
                  attempt.retry_at);
}

Datum begin(pg::Call& call) {
  worker::begin_write("idem_attempt_begin()");
  return Work(call).begin(call);
}

Datum finish(pg::Call& call) {
  worker::begin_write("idem_attempt_finish()");
  const std::optional<CallResult> result = call.choice<CallResult>(4, "result");
  if (!result) throw pg::null_argument("result");
  const Report report{.attempt = call.required<std::int32_t>(3, "attempt"),
                      .result = *result,
                      .acquirer_ref = optional_label(call, 5, "acquirer_ref").value_or("")};
  const EntryNotes notes = notes_of(call, 6);
  return Work(call).finish(call, report, notes);
}

}  // namespace
}  // namespace idem::charges

IDEM_FUNCTION(idem_attempt_begin, idem::charges::begin)
IDEM_FUNCTION(idem_attempt_finish, idem::charges::finish)
