#include "simulator/notice.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <array>
#include <ctime>
#include <iomanip>
#include <map>
#include <sstream>

namespace simulator {
namespace {

using Digest = std::array<unsigned char, 32>;

Digest hmac(const std::string& key, const std::string& text) {
  Digest digest{};
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
       reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(), nullptr);
  return digest;
}

std::string in_hex(const Digest& digest) {
  std::ostringstream text;
  for (const int byte : digest) text << std::hex << std::setw(2) << std::setfill('0') << byte;
  return text.str();
}

std::string in_base64(const Digest& digest) {
  std::array<unsigned char, 45> text{};
  return {text.begin(), text.begin() + EVP_EncodeBlock(text.data(), digest.data(), sizeof digest)};
}

std::string from_hex(const std::string& hex) {
  std::string bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2)
    bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  return bytes;
}

// No value here needs escaping.
std::string text(const std::string& value) { return '"' + value + '"'; }

std::string object(const std::map<std::string, std::string>& members) {
  std::string json;
  for (const auto& [name, value] : members) json += (json.empty() ? "" : ",") + text(name) + ":" + value;
  return "{" + json + "}";
}

std::string amount_of(const Notice& notice) {
  return std::to_string((notice.entry.request.kind == "void" ? notice.payment : notice.entry).request.amount);
}

std::string adyen_code(const Request& request) {
  static const std::map<std::string, std::string> codes{{"authorization", "AUTHORISATION"},
                                                        {"capture", "CAPTURE"},
                                                        {"void", "CANCELLATION"},
                                                        {"refund", "REFUND"}};
  return codes.at(request.kind);
}

std::string adyen_signed_text(const Notice& notice) {
  const Request& request = notice.entry.request;
  return notice.entry.reference + ":" + request.payment_ref + ":Shop:" + request.provider_key + ":" +
         amount_of(notice) + ":" + request.currency + ":" + adyen_code(request) +
         (notice.entry.approved() ? ":true" : ":false");
}

std::string adyen_body(const Notice& notice, const std::string& signature) {
  const Request& request = notice.entry.request;
  const std::string item =
      object({{"eventCode", text(adyen_code(request))},
              {"success", text(notice.entry.approved() ? "true" : "false")},
              {"reason", text(notice.entry.decline_code)},
              {"pspReference", text(notice.entry.reference)},
              {"originalReference", text(request.payment_ref)},
              {"merchantAccountCode", text("Shop")},
              {"merchantReference", text(request.provider_key)},
              {"amount", object({{"value", amount_of(notice)}, {"currency", text(request.currency)}})},
              {"additionalData", object({{"hmacSignature", text(signature)}})}});
  return object({{"notificationItems", "[" + object({{"NotificationRequestItem", item}}) + "]"}});
}

std::string stripe_currency(const Entry& entry) {
  std::string code = entry.request.currency;
  for (char& letter : code) letter = static_cast<char>(std::tolower(letter));
  return text(code);
}

std::string stripe_metadata(const Entry& entry) {
  if (entry.request.provider_key.empty()) return "{}";
  return object({{"provider_key", text(entry.request.provider_key)}});
}

std::string stripe_refund(const Entry& entry) {
  return object({{"object", text("refund")},
                 {"id", text(entry.reference)},
                 {"payment_intent", text(entry.request.payment_ref)},
                 {"amount", std::to_string(entry.request.amount)},
                 {"currency", stripe_currency(entry)},
                 {"status", text(entry.approved() ? "succeeded" : "failed")},
                 {"metadata", stripe_metadata(entry)}});
}

struct StripeState {
  std::string event;
  std::string status;
};

StripeState stripe_state(const Entry& entry) {
  if (entry.request.kind == "refund") return {entry.approved() ? "refund.created" : "refund.failed", ""};
  if (!entry.approved()) return {"payment_intent.payment_failed", "requires_payment_method"};
  if (entry.takes_money()) return {"payment_intent.succeeded", "succeeded"};
  if (entry.request.kind == "void") return {"payment_intent.canceled", "canceled"};
  return {"payment_intent.amount_capturable_updated", "requires_capture"};
}

// It bears the authorization's provider key, even when the news is of a capture or a void.
std::string stripe_intent(const Notice& notice) {
  const auto& [entry, payment] = notice;
  const std::string status = stripe_state(entry).status;
  return object({{"object", text("payment_intent")},
                 {"id", text(payment.reference)},
                 {"status", text(status)},
                 {"amount", std::to_string(payment.request.amount)},
                 {"amount_capturable", status == "requires_capture" ? amount_of(notice) : "0"},
                 {"amount_received", entry.takes_money() ? amount_of(notice) : "0"},
                 {"currency", stripe_currency(entry)},
                 {"capture_method", text(payment.request.auto_capture ? "automatic" : "manual")},
                 {"cancellation_reason", status == "canceled" ? text("requested_by_customer") : "null"},
                 {"last_payment_error",
                  entry.approved() ? "null" : object({{"decline_code", text(entry.decline_code)}})},
                 {"metadata", stripe_metadata(payment)}});
}

std::string stripe_body(const Notice& notice) {
  const Entry& entry = notice.entry;
  const std::string subject = entry.request.kind == "refund" ? stripe_refund(entry) : stripe_intent(notice);
  return object({{"object", text("event")},
                 {"id", text("evt_" + entry.request.kind + "_" + entry.reference)},
                 {"api_version", text("2025-03-31.basil")},
                 {"type", text(stripe_state(entry).event)},
                 {"data", object({{"object", subject}})}});
}

}  // namespace

bool is_announced(Dialect dialect, const Entry& entry) {
  if (dialect != Dialect::stripe) return dialect == Dialect::adyen;
  return entry.approved() || !entry.request.changes_a_hold();
}

Delivery write_delivery(Dialect dialect, const Notice& said, const Notice& signed_for,
                        const std::string& secret) {
  if (dialect == Dialect::adyen)
    return {"{}", adyen_body(said, in_base64(hmac(from_hex(secret), adyen_signed_text(signed_for))))};
  const std::string now = std::to_string(std::time(nullptr));
  const std::string signature = in_hex(hmac(secret, now + "." + stripe_body(signed_for)));
  return {object({{"Stripe-Signature", text("t=" + now + ",v1=" + signature)}}), stripe_body(said)};
}

}  // namespace simulator
