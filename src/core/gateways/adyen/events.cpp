// Adyen's notification items, verified one by one, as charge facts. docs/webhooks.md has the table.
#include <charconv>
#include <ctime>

#include "core/webhooks/event_json.h"

namespace idem {
namespace {

constexpr std::size_t most_items = 1000;

struct Meaning {
  std::string_view code;
  Event if_true;
  std::optional<Event> if_false{};
  // An outcome of a dispute overrules those of earlier stages: the chargeback, pre-arbitration, arbitration.
  std::optional<std::int32_t> stage{};
};

// `success` says whether the event happened, so it is "true" in a CAPTURE_FAILED.
constexpr std::array<Meaning, 21> meanings{{
    {"AUTHORISATION", Event::authorized, Event::declined},
    {"AUTHORISATION_ADJUSTMENT", Event::adjusted, Event::adjust_failed},
    {"EXPIRE", Event::hold_expired},
    {"CAPTURE", Event::captured, Event::capture_failed},
    {"CAPTURE_FAILED", Event::capture_failed},
    {"CANCELLATION", Event::voided, Event::void_failed},
    {"TECHNICAL_CANCEL", Event::voided, Event::void_failed},
    {"REFUND", Event::refunded, Event::refund_failed},
    {"REFUND_FAILED", Event::refund_failed},
    {"REFUNDED_REVERSED", Event::refund_failed},
    {"NOTIFICATION_OF_CHARGEBACK", Event::disputed},
    {"DISPUTE_OPENED_WITH_CHARGEBACK", Event::disputed},
    {"CHARGEBACK", Event::disputed},
    {"CHARGEBACK_REVERSED", Event::dispute_won, {}, 1},
    {"ISSUER_RESPONSE_TIMEFRAME_EXPIRED", Event::dispute_won, {}, 1},
    {"PREARBITRATION_WON", Event::dispute_won, {}, 2},
    {"SCHEME_ARBITRATION_WON", Event::dispute_won, {}, 3},
    {"SECOND_CHARGEBACK", Event::dispute_lost, {}, 2},
    {"DISPUTE_DEFENSE_PERIOD_ENDED", Event::dispute_lost, {}, 1},
    {"PREARBITRATION_LOST", Event::dispute_lost, {}, 2},
    {"SCHEME_ARBITRATION_LOST", Event::dispute_lost, {}, 3},
}};

// Facts are read from these texts, never from the JSON again, which can spell one signed text in many ways.
struct SignedFields {
  std::string reference, original_reference, account, merchant_reference, value, currency, code, success;

  [[nodiscard]] std::string joined() const {
    return concat(reference, ":", original_reference, ":", account, ":", merchant_reference, ":", value, ":",
                  currency, ":", code, ":", success);
  }
  // Only merchantReference may hold a colon. Otherwise the signed text could be cut into other fields.
  [[nodiscard]] bool is_ambiguous() const {
    return std::ranges::count(joined(), ':') != 7 + std::ranges::count(merchant_reference, ':');
  }
};

SignedFields signed_fields_of(const JsonField& item) {
  const auto text = [](const JsonField& field) {
    return field.is_number() || field.is_bool() ? simdjson::minify(field.value_unsafe())
                                                : std::string(text_of(field));
  };
  return {text(item["pspReference"]),        text(item["originalReference"]),
          text(item["merchantAccountCode"]), text(item["merchantReference"]),
          text(item["amount"]["value"]),     text(item["amount"]["currency"]),
          text(item["eventCode"]),           text(item["success"])};
}

std::int64_t whole_number_or_negative(std::string_view text) {
  std::int64_t number = -1;
  const char* const end = text.data() + text.size();
  return std::from_chars(text.data(), end, number).ptr == end ? number : -1;
}

std::optional<Time> time_in(const JsonField& field) {
  std::tm parts{};
  if (strptime(as_name(text_of(field)).c_str(), "%Y-%m-%dT%H:%M:%S%z", &parts) == nullptr) return {};
  const std::chrono::seconds offset{parts.tm_gmtoff};
  return Time{std::chrono::seconds{timegm(&parts)} - offset};
}

// A reversal is a cancellation or a refund, and only an unsigned field says which.
std::string_view effective_code(const JsonField& item, WebhookEvent& event) {
  if (event.type != "CANCEL_OR_REFUND") return event.type;
  const std::string_view action = text_of(item["additionalData"]["modification.action"]);
  if (action != "cancel" && action != "refund")
    event.problem = "it doesn't say whether it was a cancellation or a refund";
  return action == "cancel" ? "CANCELLATION" : "REFUND";
}

void read_item(const JsonField& item, const SignedFields& fields, WebhookEvent& event) {
  const bool success = fields.success == "true";
  const auto* meaning = std::ranges::find(meanings, effective_code(item, event), &Meaning::code);
  if (meaning == meanings.end() || (!success && !meaning->if_false)) return;
  ReportedFact fact{.event = success ? meaning->if_true : *meaning->if_false,
                    .acquirer_ref = as_name(fields.reference),
                    .amount = as_amount(whole_number_or_negative(fields.value), event),
                    .currency = as_name(fields.currency),
                    .provider_key = parse_uuid(fields.merchant_reference),
                    .payment_ref = as_name(fields.original_reference),
                    .response_code = success ? "" : name_in(item["reason"]),
                    .stage = meaning->stage,
                    .occurred_at = meaning->stage || meaning->if_true == Event::adjusted
                                       ? time_in(item["eventDate"])
                                       : std::nullopt};
  if (fact.event == Event::hold_expired && !fact.payment_ref.empty()) fact.acquirer_ref = fact.payment_ref;
  // An approval of nothing only checks a card. Taking the charge's amount for it would invent a payment.
  if (!fact.amount && role_of(fact.event) == Role::success && fact.event != Event::voided) return;
  add_fact(event, fact);
}

WebhookEvent open_item(const Verifier& verifier, const JsonField& item) {
  const std::string_view signature = text_of(item["additionalData"]["hmacSignature"]);
  if (signature.empty()) return {malformed("the item has no additionalData.hmacSignature")};
  const SignedFields fields = signed_fields_of(item);
  const std::string text = fields.joined();
  if (!verifier.matches(std::array<std::string_view, 1>{text}, std::array{signature}))
    return {wrong_signature()};
  if (fields.is_ambiguous()) return {malformed("a signed field has a colon in it")};

  WebhookEvent event{.identity = sha256({text}), .type = as_name(fields.code)};
  event.id =
      concat(as_name(fields.reference), ":", event.type, ":", fields.success == "true" ? "true" : "false");
  if (fields.success != "true" && fields.success != "false")
    event.problem = "its success is neither true nor false";
  read_item(item, fields, event);
  return event;
}

}  // namespace

std::vector<WebhookEvent> open_adyen_items(const Verifier& verifier, const JsonField& root) {
  simdjson::dom::array items;
  if (root["notificationItems"].get(items) != simdjson::SUCCESS || items.size() == 0) {
    return {{malformed("the body is not JSON with notificationItems")}};
  }
  if (items.size() > most_items) return {{malformed("the body has more than 1000 items")}};
  std::vector<WebhookEvent> events;
  for (const simdjson::dom::element item : items)
    events.push_back(open_item(verifier, item["NotificationRequestItem"]));
  return events;
}

}  // namespace idem
