// Fields of a provider's JSON. Only the event readers include this, since simdjson is slow to compile.
#pragma once

#include <simdjson.h>

#include "core/base/text.h"
#include "core/webhooks/webhook_events.h"

namespace idem {

using JsonField = simdjson::simdjson_result<simdjson::dom::element>;

// Empty if it is missing or no string.
inline std::string_view text_of(const JsonField& field) {
  std::string_view text;
  return field.get(text) == simdjson::SUCCESS ? text : std::string_view{};
}

// Empty if it could not be stored.
inline std::string as_name(std::string_view text) { return std::string(is_plain_name(text) ? text : ""); }

// An expanded object counts as its id.
inline std::string name_in(const JsonField& field) {
  return as_name(field.is_object() ? text_of(field["id"]) : text_of(field));
}

// Zero is no amount. Anything else that isn't one sets the event's problem.
inline std::optional<Money> as_amount(std::int64_t amount, WebhookEvent& event) {
  if (amount < 0 || amount > largest_amount) {
    event.problem = "its amount is missing, or is not a whole number in range";
    return {};
  }
  return amount > 0 ? std::optional(amount) : std::nullopt;
}

inline std::optional<Money> amount_in(const JsonField& field, WebhookEvent& event) {
  std::int64_t amount = 0;
  return as_amount(field.get(amount) == simdjson::SUCCESS ? amount : -1, event);
}

// A verdict on a dispute shows that there is one, whether or not we were told.
inline void add_fact(WebhookEvent& event, ReportedFact fact) {
  if (fact.event == Event::dispute_won || fact.event == Event::dispute_lost) {
    ReportedFact& dispute = event.facts.emplace_back(fact);
    dispute.event = Event::disputed;
    dispute.stage.reset();
    dispute.occurred_at.reset();
  }
  event.facts.push_back(std::move(fact));
}

void read_stripe_event(const JsonField& root, WebhookEvent& event);
std::vector<WebhookEvent> open_adyen_items(const Verifier& verifier, const JsonField& root);

}  // namespace idem
