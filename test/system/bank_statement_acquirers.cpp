// What the acquirers do with a call. A request takes effect as soon as it is handed out, but its response may
// be late or lost. As in life, an open or lost dispute doesn't stop a refund.
#include "bank_statement_history.h"

namespace bank {
namespace {

bool strikes(History& history, std::size_t percent) {
  if (history.faults_left == 0 || !history.dice.chance(percent)) return false;
  --history.faults_left;
  return true;
}

// Stripe recommends confirming the same PaymentIntent again with the next card.
Payment* intent_to_reuse(History& history) {
  Line* latest = nullptr;
  for (Line& line : history.statement.lines)
    if (line.kind == Kind::authorization && line.payment->acquirer == "stripe") latest = &line;
  const bool reusable = latest != nullptr && latest->status == Status::refused && latest->told_reference &&
                        !latest->payment->cancelled;
  return reusable && history.dice.chance(80) ? latest->payment : nullptr;
}

Line& authorize(History& history, const Step& step) {
  Dice& dice = history.dice;
  Payment* payment = step.acquirer == "stripe" ? intent_to_reuse(history) : nullptr;
  const bool second_card = payment != nullptr;
  if (!second_card) {
    payment = &open_payment(history, step.acquirer, step.ref);
  } else if (dice.chance(50)) {
    payment->ref = dice.chance(50) ? step.ref : "";
  }
  Line& line = history.statement.lines.emplace_back(
      Line{.payment = payment, .amount = step.amount, .reference = payment->reference, .ref = step.ref});

  const std::size_t roll = dice.below(100);
  if (roll < (step.acquirer == "stripe" && !second_card ? 35 : 12)) {
    line.status = Status::refused;
    line.decline_code = dice.chance(30) ? "91" : "05";
  } else if (roll >= 78 && step.acquirer != "bank") {
    line.status = Status::challenged;
  } else {
    if (step.acquirer == "adyen" && history.statement.approved_payments().empty() && dice.chance(12)) {
      line.amount = 2000;
      history.part_owed = step.amount - line.amount;
    }
    line.hidden = step.acquirer == "bank" && !history.calm && dice.chance(45);
    approve(line);
    if (second_card) history.reached.insert("second card on one PaymentIntent");
  }
  return line;
}

// With no reference, a request names the payment by our key, or else means the only one there.
Payment& payment_for(History& history, const Step& step) {
  Payment* found = nullptr;
  for (const Line& line : history.statement.lines) {
    if (line.kind != Kind::authorization || line.payment->acquirer != step.acquirer) continue;
    const bool keyed = !line.ref.empty() && history.commands.at(line.ref).key == step.payment_key;
    if (step.payment_ref.empty() ? keyed || step.payment_key.empty() : line.reference == step.payment_ref)
      found = line.payment;
  }
  if (step.kind == Kind::release && step.payment_ref.empty())
    history.reached.insert("void by our own reference");
  return found != nullptr ? *found : open_payment(history, step.acquirer, "");
}

Line& execute(History& history, const Step& step) {
  Line& line = step.kind == Kind::authorization ? authorize(history, step)
                                                : modify(history, payment_for(history, step), step.kind,
                                                         step.amount, step.ref, step.final);
  announce(history, line);
  return line;
}

std::string result_for(const Line& line, const Step& step) {
  if (line.status == Status::challenged) return "action_required";
  // Adyen only acknowledges a modification, and its webhook decides.
  if (step.acquirer == "adyen" && line.kind != Kind::authorization) return "pending";
  if (!line.done()) return "declined";
  return line.kind == Kind::authorization && line.amount < step.amount ? "pending" : "approved";
}

bool allows(const Statement& statement, const Payment& payment, Kind kind, Amount amount) {
  const Amount taken = statement.taken(View::truth, &payment);
  switch (kind) {
    case Kind::capture:
      return payment.held && !statement.auto_capture && taken + amount <= payment.limit;
    case Kind::refund:
      return statement.refunded(View::truth, &payment) + amount <= taken;
    case Kind::adjustment:
      return payment.held && taken == 0;
    default:
      return taken == 0 && !payment.cancelled;
  }
}

void release(History& history, Payment& payment) {
  payment.held = false;
  payment.cancelled = true;
  for (Line& line : history.statement.lines)
    if (line.payment == &payment && line.status == Status::challenged) line.status = Status::refused;
}

}  // namespace

Payment& open_payment(History& history, const std::string& acquirer, const std::string& ref) {
  const bool unwanted = !ref.empty() && history.commands.at(ref).voided;
  return history.statement.payments.emplace_back(Payment{.acquirer = acquirer,
                                                         .reference = history.new_name(history.id + "_pay"),
                                                         .ref = ref,
                                                         .unwanted = unwanted});
}

void approve(Line& line) {
  line.status = Status::done;
  line.payment->approved = line.payment->limit = line.amount;
  line.payment->held = true;
}

Line& modify(History& history, Payment& payment, Kind kind, Amount amount, const std::string& ref,
             bool final) {
  Statement& statement = history.statement;
  Line line{.kind = kind, .payment = &payment, .amount = amount, .ref = ref};
  // At Stripe, only a refund is an object of its own.
  const bool has_own_reference = payment.acquirer != "stripe" || kind == Kind::refund;
  line.reference =
      has_own_reference ? history.new_name(history.id + "_" + words_for(kind).operation) : payment.reference;

  const bool issuer_refuses = kind == Kind::adjustment && history.dice.chance(25);
  if (!allows(statement, payment, kind, amount) || issuer_refuses) {
    line.status = Status::refused;
  } else if (kind == Kind::capture) {
    payment.held = !final && statement.taken(View::truth, &payment) + amount < payment.limit;
  } else if (kind == Kind::release) {
    release(history, payment);
  } else if (kind == Kind::adjustment) {
    history.reached.insert("adjusted hold");
    payment.limit = amount;
  }
  const bool can_be_foreign = (kind == Kind::refund && payment.acquirer != "bank") ||
                              (kind == Kind::capture && payment.acquirer == "adyen");
  line.foreign = can_be_foreign && line.done() && !history.calm && history.dice.chance(10);
  return statement.lines.emplace_back(line);
}

Response answer(History& history, const Step& step) {
  Response response{step.ref, step.attempt, "unknown"};
  Line* line = history.statement.line_of(step.ref, step.acquirer);
  if (step.action == "inquire") {
    if (strikes(history, 15)) return response;
    if (line == nullptr || line->hidden) {
      response.result = "not_found";
      return response;
    }
  } else {
    if (strikes(history, 14)) {
      if (history.dice.chance(50)) response.result = "not_sent";
      return response;
    }
    // Stripe and Adyen replay a request whose key they know.
    if (line == nullptr || step.acquirer == "bank") line = &execute(history, step);
    if (line->hidden || strikes(history, step.acquirer == "adyen" ? 35 : 22)) return response;
  }
  response.line = line;
  response.result = result_for(*line, step);
  response.names_reference = line->kind == Kind::authorization || !history.dice.chance(30);
  return response;
}

}  // namespace bank
