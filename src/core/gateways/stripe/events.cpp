// Stripe's events as charge facts. docs/webhooks.md has the table.
#include "core/webhooks/event_json.h"

namespace idem {
namespace {

// Since this version, cancellations and partial captures make no Refund object.
constexpr std::string_view first_version_without_releases = "2025-03-31";

constexpr std::int64_t latest_time = 253'402'300'800;  // the year 10000

ReportedFact fact_about(const JsonField& object, Event kind) {
  return {.event = kind,
          .acquirer_ref = name_in(object["id"]),
          .currency = name_in(object["currency"]),
          .provider_key = parse_uuid(text_of(object["metadata"]["provider_key"])),
          .payment_ref = name_in(object["payment_intent"]),
          .authorization_id = name_in(object["charge"])};
}

void read_payment_intent(const JsonField& intent, std::string_view what, WebhookEvent& event) {
  ReportedFact fact = fact_about(intent, Event::authorized);
  fact.authorization_id = name_in(intent["latest_charge"]);
  if (fact.authorization_id.empty()) fact.authorization_id = name_in(intent["charges"]["data"].at(0));

  if (what == "amount_capturable_updated") {
    fact.amount = amount_in(intent["amount_capturable"], event);
    if (!fact.amount) return;
    if (intent["amount_received"].is_number())
      *fact.amount += amount_in(intent["amount_received"], event).value_or(0);
  } else if (what == "succeeded") {
    fact.amount = amount_in(intent["amount_received"], event);
    if (!fact.amount) return;
    // With automatic capture, no event of its own reports the approval.
    if (text_of(intent["capture_method"]) != "manual") event.facts.push_back(fact);
    fact.event = Event::captured;
    fact.quirk = Quirk::running_total;
  } else if (what == "payment_failed") {
    fact.event = Event::declined;
    fact.response_code = name_in(intent["last_payment_error"]["decline_code"]);
    if (fact.response_code.empty()) fact.response_code = name_in(intent["last_payment_error"]["code"]);
  } else if (what == "requires_action") {
    fact.event = Event::action_required;
  } else if (what == "canceled") {
    fact.response_code = name_in(intent["cancellation_reason"]);
    fact.event = fact.response_code == "expired" || fact.response_code == "automatic" ? Event::hold_expired
                                                                                      : Event::voided;
  } else {
    return;
  }
  add_fact(event, fact);
}

void read_refund(const JsonField& refund, bool has_releases, WebhookEvent& event) {
  const std::string_view status = text_of(refund["status"]);
  if (status != "succeeded" && status != "failed" && status != "canceled") return;
  ReportedFact fact = fact_about(refund, status == "succeeded" ? Event::refunded : Event::refund_failed);
  if (text_of(refund["reason"]) == "expired_uncaptured_charge") return;
  if (has_releases && !fact.provider_key && fact.event == Event::refunded) {
    if (refund["balance_transaction"].is_null()) return;  // No money had moved.
    fact.quirk = Quirk::maybe_release;
  }
  fact.amount = amount_in(refund["amount"], event);
  fact.response_code = name_in(refund["failure_reason"]);
  add_fact(event, fact);
}

// The charge's own amount_refunded is a running total, which can't be told from refunds already counted.
void read_listed_refunds(const JsonField& charge, bool has_releases, WebhookEvent& event) {
  simdjson::dom::array refunds;
  if (charge["refunds"]["data"].get(refunds) != simdjson::SUCCESS) return;
  for (simdjson::dom::element refund : refunds)
    read_refund(JsonField(simdjson::dom::element(refund)), has_releases, event);
  for (ReportedFact& fact : event.facts) {
    if (fact.payment_ref.empty()) fact.payment_ref = name_in(charge["payment_intent"]);
  }
  std::ranges::reverse(event.facts);  // Stripe lists the newest first.
}

void read_dispute(const JsonField& dispute, const JsonField& created, WebhookEvent& event) {
  const std::string_view status = text_of(dispute["status"]);
  if (status.starts_with("warning_") || status == "prevented") return;
  const bool is_open = status.ends_with("needs_response") || status.ends_with("under_review");
  if (!is_open && status != "won" && status != "lost") {
    event.problem = "the dispute's status is not one that is known";
    return;
  }
  ReportedFact fact = fact_about(dispute, is_open           ? Event::disputed
                                          : status == "won" ? Event::dispute_won
                                                            : Event::dispute_lost);
  fact.amount = amount_in(dispute["amount"], event);
  fact.response_code = name_in(dispute["reason"]);
  // Stripe can turn a lost dispute into a won one, and doesn't deliver events in order.
  std::int64_t seconds = 0;
  if (!is_open && created.get(seconds) == simdjson::SUCCESS && seconds > 0 && seconds < latest_time)
    fact.occurred_at = Time{std::chrono::seconds{seconds}};
  add_fact(event, fact);
}

}  // namespace

void read_stripe_event(const JsonField& root, WebhookEvent& event) {
  const std::string_view type = event.type;
  const JsonField object = root["data"]["object"];
  const std::string_view version = text_of(root["api_version"]);
  const bool has_releases = !version.empty() && version < first_version_without_releases;
  const bool is_refund = type.starts_with("refund.") || type == "charge.refund.updated";
  const bool is_dispute = type.starts_with("charge.dispute.");
  const bool is_intent = type.starts_with("payment_intent.");

  if (type.empty() || ((is_refund || is_dispute || is_intent) && !object.is_object()))
    event.problem = "it is not a Stripe event";
  if (is_intent) read_payment_intent(object, type.substr(type.find('.') + 1), event);
  if (is_refund) read_refund(object, has_releases, event);
  if (is_dispute) read_dispute(object, root["created"], event);
  if (type == "charge.refunded") read_listed_refunds(object, has_releases, event);
}

}  // namespace idem
