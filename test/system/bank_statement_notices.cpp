// How a line of the statement is reported: by Stripe's or Adyen's webhook, or by idem_charge_transition.
#include "bank_statement_history.h"

namespace bank {
namespace {

Notice notice_of(Line& line) {
  return {.line = &line, .says = line.status, .ruling = static_cast<int>(line.rulings.size()) - 1};
}

std::string reported_amount(const Line& line) {
  return std::to_string(line.foreign ? line.amount * exchange_rate : line.amount);
}

std::string fact_for(const Line& line) {
  if (line.status == Status::challenged) return "action_required";
  if (line.expiry) return "hold_expired";
  if (line.kind == Kind::dispute) {
    if (line.rulings.empty()) return "disputed";
    return line.rulings.back().won ? "dispute_won" : "dispute_lost";
  }
  return line.done() ? words_for(line.kind).success : words_for(line.kind).failure;
}

std::string field(const std::string& name, const std::string& value) {
  return ", \"" + name + "\": \"" + value + "\"";
}

struct StripeEvent {
  std::string type, fields;
};

// The type is empty if Stripe sends nothing.
StripeEvent stripe_event(const Statement& statement, const Line& line) {
  const bool auto_capture = statement.auto_capture;
  const std::string fact = fact_for(line);
  if (line.kind == Kind::refund || line.kind == Kind::dispute) {
    const std::string fields =
        ", \"amount\": " + reported_amount(line) + field("payment_intent", line.payment->reference);
    if (fact == "refunded") return {"refund.updated", fields + field("status", "succeeded")};
    if (fact == "disputed") return {"charge.dispute.created", fields + field("status", "needs_response")};
    if (line.kind == Kind::dispute)
      return {"charge.dispute.closed", fields + field("status", fact == "dispute_won" ? "won" : "lost")};
    return {line.bounced ? "refund.failed" : "", fields + field("status", "failed")};
  }
  const std::string amount = std::to_string(line.amount);
  const std::string fields =
      ", \"amount\": " + (line.kind == Kind::authorization ? amount : std::to_string(line.payment->limit)) +
      field("capture_method", auto_capture ? "automatic" : "manual");
  if (fact == "action_required") return {"payment_intent.requires_action", fields};
  if (fact == "declined") return {"payment_intent.payment_failed", fields};
  // With multicapture, a PaymentIntent succeeds at its last capture, and gives the total of them all.
  if ((fact == "captured" && !line.payment->held) || (fact == "authorized" && auto_capture)) {
    const Amount received = statement.taken(View::truth, line.payment);
    return {"payment_intent.succeeded", fields + ", \"amount_received\": " + std::to_string(received)};
  }
  if (fact == "authorized")
    return {"payment_intent.amount_capturable_updated", fields + ", \"amount_capturable\": " + amount};
  if (fact == "voided" || fact == "hold_expired")
    return {"payment_intent.canceled",
            fields + field("cancellation_reason", line.expiry ? "automatic" : "abandoned")};
  return {};
}

std::string stripe_call(History& history, const Line& line) {
  const StripeEvent event = stripe_event(history.statement, line);
  if (event.type.empty()) return "";
  // A PaymentIntent's events carry its own metadata, whichever call caused them.
  std::string keyed = line.kind == Kind::refund ? line.ref : line.payment->ref;
  if (line.kind == Kind::dispute) keyed.clear();
  const std::string id = history.new_name("evt_" + history.id + "_");
  return "stripe('" + id + "', " + std::to_string(history.clock) + ", '" + event.type + R"(', '{"id": ")" +
         line.reference + "\"" + field("currency", line.foreign ? "idr" : "usd") + event.fields + "}', " +
         history.books.key_of(keyed) + ")";
}

std::string adyen_dispute_code(History& history, const Line& line) {
  if (line.rulings.empty()) return "CHARGEBACK";
  const bool won = line.rulings.back().won;
  if (line.rulings.size() == 1) return won ? "CHARGEBACK_REVERSED" : "DISPUTE_DEFENSE_PERIOD_ENDED";
  if (history.dice.chance(30)) return won ? "PREARBITRATION_WON" : "PREARBITRATION_LOST";
  return won ? "CHARGEBACK_REVERSED" : "SECOND_CHARGEBACK";
}

std::string adyen_code(History& history, const Line& line) {
  switch (line.kind) {
    case Kind::authorization:
      return line.status == Status::challenged ? "" : "AUTHORISATION";
    case Kind::capture:
      return "CAPTURE";
    case Kind::release:
      return line.expiry ? "EXPIRE" : "CANCELLATION";
    case Kind::refund:
      return line.bounced ? "REFUND_FAILED" : "REFUND";
    case Kind::dispute:
      return adyen_dispute_code(history, line);
    default:
      return "AUTHORISATION_ADJUSTMENT";
  }
}

std::string adyen_call(History& history, const Line& line) {
  const std::string code = adyen_code(history, line);
  if (code.empty()) return "";
  // A modification without a reference of its own takes the payment's merchantReference.
  const std::string keyed = line.ref.empty() ? line.payment->ref : line.ref;
  const std::string original = line.kind == Kind::authorization ? "" : line.payment->reference;
  return "adyen(" + std::to_string(++history.clock) + ", '" + code + "', " +
         (line.done() || line.bounced ? "true" : "false") + ", '" + line.reference + "', " +
         literal(original) + ", " + reported_amount(line) + (line.foreign ? ", 'IDR', " : ", 'USD', ") +
         history.books.key_of(keyed) + ")";
}

bool post_webhook(History& history, Line& line) {
  Notice notice = notice_of(line);
  notice.webhook = true;
  if (line.payment->acquirer == "stripe") notice.call = stripe_call(history, line);
  if (line.payment->acquirer == "adyen") notice.call = adyen_call(history, line);
  if (notice.call.empty()) return false;
  history.outbox.push_back(notice);
  return true;
}

void remark_on(History& history, const Line& line) {
  history.books.remark("At " + line.payment->acquirer + ", on " + line.payment->reference + ": " +
                       fact_for(line) + " " + std::to_string(line.amount) + " as " + line.reference +
                       (line.ref.empty() ? "" : " for " + line.ref));
}

}  // namespace

Notice plain_fact(History& history, Line& line, bool names_ref, bool names_reference) {
  Notice notice = notice_of(line);
  notice.names_ref = names_ref;
  notice.names_reference = names_reference;
  // The manual asks for the name if there are several acquirers, and nothing else names an outside payment's.
  const bool needs_acquirer = history.acquirers.find(',') != std::string::npos ||
                              (line.kind == Kind::authorization && line.ref.empty());
  notice.names_acquirer = needs_acquirer || history.dice.chance(75);
  notice.call = "idem_charge_transition(" + history.books.charge() + ", '" + fact_for(line) + "'";
  if (names_ref) notice.call += ", " + literal(line.ref);
  // A command's own amount may go without saying.
  const bool implied =
      names_ref && line.kind != Kind::authorization && !is_reversal(line.ref) && history.dice.chance(40);
  if (line.kind != Kind::release && !implied) notice.call += ", amount => " + std::to_string(line.amount);
  if (notice.names_acquirer) notice.call += ", acquirer => " + literal(line.payment->acquirer);
  if (names_reference) notice.call += ", acquirer_ref => " + literal(line.reference);
  if (line.dated)
    notice.call += ", occurred_at => to_timestamp(" + std::to_string(1790000000 + ++history.clock) + ")";
  notice.call += ")";
  return notice;
}

// Every line gets at least one report with its reference, and perhaps vaguer ones too.
void announce(History& history, Line& line) {
  Dice& dice = history.dice;
  remark_on(history, line);
  if (line.kind == Kind::dispute) {
    if (!line.by_webhook || !post_webhook(history, line))
      history.outbox.push_back(plain_fact(history, line, false));
    return;
  }
  const bool commanded = !line.ref.empty();
  const bool posted = post_webhook(history, line);
  if (line.foreign) return;
  // A reference that several commands share says nothing of which one it answers.
  const bool one_of_several =
      line.kind == Kind::capture && line.payment->acquirer == "stripe" && line.amount < line.payment->limit;
  const bool needs_ref = commanded && (!line.done() || line.kind == Kind::adjustment || one_of_several);
  // No webhook could find the charge of a payment that was made outside.
  const bool unknown_payment = line.kind == Kind::authorization && !commanded;
  // A second card's decline looks like the first card's, until the shop asks or the shopper returns.
  const bool looks_repeated = needs_ref && line.kind == Kind::authorization && line.payment->ref != line.ref;
  if (!posted || unknown_payment || looks_repeated || dice.chance(15))
    history.outbox.push_back(plain_fact(history, line, needs_ref || (commanded && dice.chance(40))));
  if (commanded && line.done() && dice.chance(20))
    history.outbox.push_back(plain_fact(history, line, true, false));
}

void deliver(History& history, Notice notice) {
  history.delivered.push_back(notice);
  if (!notice.webhook) {
    const std::string outcome = history.books.call("outcome", notice.call).text("outcome");
    require(outcome != "rejected", "D", "a fact was rejected");
    if (!notice.names_reference) history.reached.insert("fact without a reference");
    learn(history, notice);
    return;
  }
  const support::Result result = history.books.call("outcome, event_id", notice.call);
  const std::string outcome = result.text("outcome");
  require(outcome != "unverified" && outcome != "unhandled", "D", "a webhook was " + outcome);
  history.reached.insert(notice.line->foreign ? "foreign fact"
                                              : "webhook from " + notice.line->payment->acquirer);
  notice.event_id = result.text("event_id");
  history.waiting.push_back(notice);
}

void learn(History& history, const Notice& notice) {
  Line& line = *notice.line;
  line.told_reference |= notice.names_reference;
  line.told_acquirer |= notice.names_acquirer;
  line.told_payment |= notice.webhook || notice.names_ref ||
                       (notice.names_reference && line.reference == line.payment->reference);
  line.told_challenge |= notice.says == Status::challenged;
  line.told_failure |= notice.says == Status::refused;
  if (notice.says == Status::done) {
    line.heard = true;
    line.told |= !(notice.webhook && line.foreign);
    if (notice.ruling >= 0) line.rulings.at(notice.ruling).told = true;
    if (line.hidden && history.statement.approved_payments().size() > 1)
      history.reached.insert("late approval after a failover");
  }
  if (notice.says == Status::done && !line.ref.empty()) history.commands.at(line.ref).over = true;
}

}  // namespace bank
