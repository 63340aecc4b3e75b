// Seeded properties of the readers of headers and events, whose input comes from strangers.
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <boost/test/unit_test.hpp>
#include <random>
#include <utility>

#include "core/base/text.h"
#include "core/webhooks/webhook_events.h"

using namespace idem;

namespace {

using Texts = std::vector<std::string>;
constexpr int rounds = 5000;
const std::string key = "key";
const std::string timestamp = "1700000000";

const Scheme stripe{SchemeKind::stripe, Encoding::text, Encoding::hex};
const Scheme standard{SchemeKind::standard_webhooks, Encoding::base64, Encoding::base64};
const Scheme adyen{SchemeKind::adyen, Encoding::hex, Encoding::base64};
const Scheme own{SchemeKind::header,  Encoding::text, Encoding::hex, "sig", "v0=", "time",
                 "{timestamp}:{body}"};

std::string signature_of(const Scheme& scheme, const std::string& text) {
  std::array<unsigned char, 32> mac{};
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
       reinterpret_cast<const unsigned char*>(text.data()), text.size(), mac.data(), nullptr);
  if (scheme.signature_encoding == Encoding::hex) return to_hex(std::string(mac.begin(), mac.end()));
  std::array<unsigned char, 45> base64{};
  EVP_EncodeBlock(base64.data(), mac.data(), mac.size());
  return {base64.begin(), base64.end() - 1};
}

struct Message {
  Texts headers;  // names and values by turns
  std::string body;
};

Message signed_message(const Scheme& scheme, const std::string& body) {
  const auto sign = [&](const std::string& start) { return signature_of(scheme, start + body); };
  if (scheme.kind == SchemeKind::stripe)
    return {{"Stripe-Signature", "t=" + timestamp + ",v1=" + sign(timestamp + ".")}, body};
  if (scheme.kind == SchemeKind::header)
    return {{"Time", timestamp, "Sig", "v0=" + sign(timestamp + ":")}, body};
  return {{"webhook-id", "m1", "webhook-timestamp", timestamp, "webhook-signature",
           "v1," + sign("m1." + timestamp + ".")},
          body};
}

std::vector<WebhookEvent> events_of(const Scheme& scheme, const Message& message) {
  Delivery delivery{{}, message.body, {}};
  for (std::size_t place = 0; place < message.headers.size(); place += 2)
    delivery.headers.push_back({message.headers[place], message.headers[place + 1]});
  const Time now{std::chrono::seconds{std::stoll(timestamp)}};
  return open_delivery({scheme, {"other", key}, now, std::chrono::minutes{5}}, delivery);
}

// All that the rest of the program takes for granted.
bool is_sound(const WebhookEvent& event) {
  if (!event.objection.empty()) return event.id.empty() && event.facts.empty();
  const auto fits = [](const ReportedFact& fact) {
    const Money amount = fact.amount.value_or(1);
    return is_fact(fact.event) && !fact.acquirer_ref.empty() && amount >= 1 && amount <= largest_amount &&
           (!fact.amount || !fact.currency.empty()) &&
           std::ranges::all_of(Texts{fact.acquirer_ref, fact.currency, fact.payment_ref,
                                     fact.authorization_id, fact.response_code},
                               is_plain_name);
  };
  return !event.id.empty() && is_plain_name(event.type) && (event.problem.empty() || event.facts.empty()) &&
         std::ranges::all_of(event.facts, fits);
}

std::string summary_of(const WebhookEvent& event) {
  std::string text = concat(event.objection.text, "|", event.id, "|", event.problem);
  for (const ReportedFact& fact : event.facts) {
    text += concat("|", name_of(fact.event), " ", fact.acquirer_ref, " ", fact.payment_ref, " ",
                   fact.amount.value_or(0), " ", fact.currency);
  }
  return text;
}

// The fields are JSON values, in the order in which they are signed.
Message adyen_message(const Texts& fields, const std::string& signed_text) {
  return {{},
          concat(R"({"notificationItems":[{"NotificationRequestItem":{"pspReference":)", fields[0],
                 R"(,"originalReference":)", fields[1], R"(,"merchantAccountCode":)", fields[2],
                 R"(,"merchantReference":)", fields[3], R"(,"amount":{"value":)", fields[4],
                 R"(,"currency":)", fields[5], R"(},"eventCode":)", fields[6], R"(,"success":)", fields[7],
                 R"(,"additionalData":{"hmacSignature":")", signature_of(adyen, signed_text), R"("}}}]})")};
}

struct Dice {
  std::size_t below(std::size_t limit) { return random() % limit; }
  std::string one_of(const Texts& texts) { return texts[below(texts.size())]; }

  std::string damaged(std::string text) {
    const std::string piece = one_of({"", ",", "=", " ", ".", "\"", "{", "t=", "v1=", "v1,", "-",
                                      "99999999999999999999", std::string(1, static_cast<char>(below(256)))});
    const std::size_t place = below(text.size() + 1);
    return text.replace(place, below(4), piece);
  }
  // Mostly the usual JSON value.
  std::string usually(const std::string& value) {
    if (below(8) != 0) return value;
    return one_of({"null", "true", "0", "-1", "1.5", "999999999999999", "9223372036854775807", "[]", "{}",
                   R"("")", R"({"id":"x"})", R"("\u0000")", R"("\u00e9")",
                   '"' + std::string(256, 'x') + '"'});
  }
  std::string stripe_object(int depth) {
    const std::string status = one_of({"succeeded", "failed", "pending", "won", "lost", "needs_response"});
    std::string text = R"({"status":)" + usually('"' + status + '"');
    for (const char* name : {"id", "currency", "payment_intent", "charge", "latest_charge", "reason"})
      text += concat(",\"", name, "\":", usually(R"("usd")"));
    for (const char* name : {"amount", "amount_capturable", "amount_received"})
      text += concat(",\"", name, "\":", usually("100"));
    if (depth > 0)
      text += R"(,"refunds":{"data":[)" + usually(stripe_object(0)) + "," + stripe_object(0) + "]}";
    return text + "}";
  }

  std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(webhook_readers, Dice)

BOOST_AUTO_TEST_CASE(any_body_verifies_until_it_changes) {
  for (int round = 0; round < rounds; ++round) {
    const Scheme scheme = std::array{stripe, standard, own}.at(below(3));
    Message message = signed_message(scheme, damaged(damaged(R"({"id":"evt_1","type":"ping"})")));
    const WebhookEvent event = events_of(scheme, message).at(0);
    BOOST_REQUIRE_MESSAGE(event.objection.empty() && is_sound(event), message.body);
    const std::string body = std::exchange(message.body, damaged(message.body));
    BOOST_REQUIRE(events_of(scheme, message).at(0).objection.empty() == (message.body == body));
  }
}

BOOST_AUTO_TEST_CASE(damaged_headers_never_make_a_new_event) {
  int refused = 0;
  for (int round = 0; round < rounds; ++round) {
    const Scheme scheme = std::array{stripe, standard, own}.at(below(3));
    Message message = signed_message(scheme, R"({"id":"evt_1","type":"ping"})");
    const WebhookEvent original = events_of(scheme, message).at(0);
    if (below(4) == 0) {
      const Texts repeated = message.headers;
      message.headers.insert(message.headers.end(), repeated.begin(), repeated.end());
    }
    std::string& text = message.headers[below(message.headers.size())];
    text = damaged(text);
    const WebhookEvent event = events_of(scheme, message).at(0);
    BOOST_REQUIRE_MESSAGE(
        is_sound(event) && (!event.objection.empty() || event.identity == original.identity), text);
    refused += event.objection.empty() ? 0 : 1;
  }
  BOOST_TEST(refused > rounds / 2);
}

BOOST_AUTO_TEST_CASE(odd_stripe_events_give_sound_facts_or_none) {
  int with_facts = 0;
  int unreadable = 0;
  for (int round = 0; round < rounds; ++round) {
    const std::string type =
        one_of({"payment_intent.succeeded", "payment_intent.amount_capturable_updated",
                "payment_intent.canceled", "refund.updated", "charge.refunded", "charge.dispute.closed"});
    const std::string body =
        concat(R"({"id":)", usually(R"("e")"), R"(,"api_version":)", usually(R"("2020-08-27")"),
               R"(,"type":")", type, R"(","data":{"object":)", usually(stripe_object(1)), "}}");
    const WebhookEvent event = events_of(stripe, signed_message(stripe, body)).at(0);
    BOOST_REQUIRE_MESSAGE(event.objection.empty() && is_sound(event), body);
    with_facts += event.facts.empty() ? 0 : 1;
    unreadable += event.problem.empty() ? 0 : 1;
  }
  BOOST_TEST(with_facts > rounds / 4);
  BOOST_TEST(unreadable > rounds / 20);
}

BOOST_AUTO_TEST_CASE(an_adyen_item_means_what_its_signed_text_says) {
  const std::string text = "123::Shop:a:b:100:EUR:CAPTURE:true";
  const std::vector<Texts> spellings{{R"("123")", "123"}, {R"("")", "null", "[]", R"({"id":"other"})"},
                                     {R"("Shop")"},       {R"("a:b")"},
                                     {"100", R"("100")"}, {R"("EUR")"},
                                     {R"("CAPTURE")"},    {R"("true")", "true"}};
  const std::string meaning = "|123:CAPTURE:true||captured 123  100 EUR";
  for (int round = 0; round < rounds; ++round) {
    Texts fields;
    for (const Texts& choices : spellings) fields.push_back(one_of(choices));
    Message message = adyen_message(fields, text);
    BOOST_REQUIRE_EQUAL(summary_of(events_of(adyen, message).at(0)), meaning);
    message.body = damaged(message.body);
    const WebhookEvent event = events_of(adyen, message).at(0);
    BOOST_REQUIRE_MESSAGE(is_sound(event) && (!event.objection.empty() || summary_of(event) == meaning),
                          message.body);
  }
  const Texts recut{R"("123")", R"("")", R"("Shop:a")", R"("b")", "100", R"("EUR")", R"("CAPTURE")", "true"};
  BOOST_TEST(events_of(adyen, adyen_message(recut, text)).at(0).objection.text ==
             "a signed field has a colon in it");
}

BOOST_AUTO_TEST_SUITE_END()
