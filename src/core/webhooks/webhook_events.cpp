#include "core/base/json_text.h"
#include "core/webhooks/event_json.h"

namespace idem {
namespace {

// An id outside the body counts only if it is signed. Failing one, the body is the event.
WebhookEvent name_event(SchemeKind kind, std::string_view signed_id, std::string_view body,
                        const JsonField& root) {
  WebhookEvent event{.type = name_in(root["type"])};
  const std::string_view id = kind == SchemeKind::stripe ? text_of(root["id"]) : signed_id;
  event.identity = id.empty() ? sha256({"B", body}) : sha256({"I", id});
  event.id = !id.empty() && is_plain_name(id) ? std::string(id) : to_hex(bytes_of(event.identity));
  return event;
}

// All of an event's facts or none: a part could leave the books wrong with nobody told.
void drop_unreadable_facts(WebhookEvent& event) {
  for (const ReportedFact& fact : event.facts) {
    if (fact.acquirer_ref.empty()) event.problem = "it has no usable reference";
    if (fact.amount && (fact.currency.empty() || fact.amount > largest_amount))
      event.problem = "its amount has no currency, or is too large";
    if (!fact.amount && (fact.event == Event::refunded || fact.event == Event::disputed))
      event.problem = "it has no usable amount";
  }
  if (!event.problem.empty()) event.facts.clear();
}

}  // namespace

std::vector<WebhookEvent> open_delivery(const Verifier& verifier, const Delivery& delivery, bool read) {
  if (verifier.keys.empty())
    return {WebhookEvent{
        {ReasonCode::no_secret, "the endpoint has no secret: set one with idem_webhook_rotate"}}};
  const SchemeKind kind = verifier.scheme.kind;
  const Verdict verdict = kind == SchemeKind::adyen ? Verdict{} : verify_headers(verifier, delivery);
  if (!verdict.objection.empty() || (!read && kind != SchemeKind::adyen)) return {{verdict.objection}};

  static simdjson::dom::parser kept;
  simdjson::dom::parser large;
  const JsonField root = (delivery.body.size() <= largest_kept_parser ? kept : large)
                             .parse(delivery.body.data(), delivery.body.size());
  if (root.error() == simdjson::MEMALLOC) throw std::bad_alloc();

  std::vector<WebhookEvent> events =
      kind == SchemeKind::adyen ? open_adyen_items(verifier, root)
                                : std::vector{name_event(kind, verdict.signed_id, delivery.body, root)};
  if (kind == SchemeKind::stripe) read_stripe_event(root, events.front());
  for (WebhookEvent& event : events) drop_unreadable_facts(event);
  return events;
}

}  // namespace idem
