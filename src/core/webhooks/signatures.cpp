#include "core/webhooks/signatures.h"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <charconv>

#include "core/base/sha256.h"
#include "core/base/text.h"

namespace idem {
namespace {

const unsigned char* bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

EVP_MAC_CTX* new_hmac_context() {
  EVP_MAC* algorithm = EVP_MAC_fetch(nullptr, "HMAC", nullptr);
  EVP_MAC_CTX* context = algorithm != nullptr ? EVP_MAC_CTX_new(algorithm) : nullptr;
  EVP_MAC_free(algorithm);
  std::string digest = "SHA256";
  const std::array parameters{OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest.data(), 0),
                              OSSL_PARAM_construct_end()};
  return context != nullptr && EVP_MAC_CTX_set_params(context, parameters.data()) == 1 ? context : nullptr;
}

Digest hmac(std::string_view key, std::span<const std::string_view> pieces) {
  static EVP_MAC_CTX* const context = new_hmac_context();
  bool ok = context != nullptr && !key.empty() && EVP_MAC_init(context, bytes(key), key.size(), nullptr) == 1;
  for (const std::string_view piece : pieces)
    ok = ok && EVP_MAC_update(context, bytes(piece), piece.size()) == 1;
  Digest digest{};
  std::size_t size = 0;
  if (!ok ||
      EVP_MAC_final(context, reinterpret_cast<unsigned char*>(digest.data()), &size, digest.size()) != 1) {
    throw Error(sqlstate::internal, "OpenSSL could not compute an HMAC");
  }
  return digest;
}

std::optional<std::string> from_hex(std::string_view text) {
  std::string result(text.size() / 2 + 1, '\0');
  std::size_t size = 0;
  const std::string terminated(text);
  const bool ok = text.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos &&
                  text.size() % 2 == 0 &&
                  OPENSSL_hexstr2buf_ex(reinterpret_cast<unsigned char*>(result.data()), result.size(), &size,
                                        terminated.c_str(), '\0') == 1;
  return ok ? std::optional(result.substr(0, size)) : std::nullopt;
}

std::optional<std::string> from_base64(std::string_view text) {
  for (int padding = 0; padding < 2 && text.ends_with('='); ++padding) text.remove_suffix(1);
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  if (text.size() % 4 == 1 || text.find_first_not_of(alphabet) != std::string_view::npos) return {};
  const std::string padded = std::string(text).append((4 - text.size() % 4) % 4, '=');
  std::string result(padded.size(), '\0');
  if (EVP_DecodeBlock(reinterpret_cast<unsigned char*>(result.data()), bytes(padded),
                      static_cast<int>(padded.size())) < 0)
    return {};
  return result.substr(0, text.size() * 3 / 4);
}

std::optional<std::string> decode(Encoding encoding, std::string_view text) {
  if (encoding == Encoding::text) return std::string(text);
  return encoding == Encoding::hex ? from_hex(text) : from_base64(text);
}

std::vector<std::string_view> values_of(const Delivery& delivery, std::string_view name) {
  std::vector<std::string_view> values;
  for (const Header& header : delivery.headers) {
    if (same_ignoring_case(header.name, name)) values.push_back(trimmed(header.value));
  }
  return values;
}

// What follows the prefix in each of the values' items that has it.
std::vector<std::string_view> items_after(std::string_view prefix, std::span<const std::string_view> values,
                                          char separator) {
  std::vector<std::string_view> items;
  for (std::string_view rest : values) {
    while (!rest.empty()) {
      const std::string_view item = trimmed(take_until(rest, separator));
      if (item.starts_with(prefix)) items.push_back(item.substr(prefix.size()));
    }
  }
  return items;
}

// What a delivery says is signed, before anything is believed.
struct Claimed {
  std::vector<std::string_view> signatures, timestamps, ids;
  std::string_view signed_text;
};

Claimed claims_of(const Scheme& scheme, const Delivery& delivery) {
  if (scheme.kind == SchemeKind::stripe) {
    const auto values = values_of(delivery, "stripe-signature");
    return {items_after("v1=", values, ','), items_after("t=", values, ','), {}, "{timestamp}.{body}"};
  }
  if (scheme.kind == SchemeKind::standard_webhooks) {
    const std::string_view family = values_of(delivery, "webhook-signature").empty() ? "svix" : "webhook";
    const auto header = [&](std::string_view name) { return values_of(delivery, concat(family, name)); };
    Claimed claimed{items_after("v1,", header("-signature"), ' '), header("-timestamp"), header("-id"),
                    "{id}.{timestamp}.{body}"};
    // A proxy joins repeated headers with a comma and a space.
    for (std::string_view& signature : claimed.signatures) signature = take_until(signature, ',');
    return claimed;
  }
  return {
      items_after(scheme.prefix, values_of(delivery, scheme.header), ','),
      scheme.signs_time() ? values_of(delivery, scheme.timestamp_header) : std::vector<std::string_view>{},
      {},
      scheme.signed_text};
}

// One value, however often it is repeated. With two, one could be signed and the other checked.
std::optional<std::string_view> only(const std::vector<std::string_view>& values) {
  if (values.empty() || values[0].empty() || std::ranges::count(values, values[0]) != std::ssize(values))
    return {};
  return values[0];
}

std::optional<Time> parse_timestamp(std::string_view text) {
  std::uint64_t seconds = 0;
  const char* const end = text.data() + text.size();
  if (text.empty() || text.size() > 11 || std::from_chars(text.data(), end, seconds).ptr != end) return {};
  return Time{std::chrono::seconds{seconds}};
}

std::vector<std::string_view> fill_in(std::string_view text, std::span<const Header> fields) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const auto field =
        std::ranges::find_if(fields, [&](const Header& other) { return text.starts_with(other.name); });
    const std::size_t size =
        field != fields.end() ? field->name.size() : std::min(text.find('{', 1), text.size());
    pieces.push_back(field != fields.end() ? field->value : text.substr(0, size));
    text.remove_prefix(size);
  }
  return pieces;
}

}  // namespace

std::optional<std::string> key_of(const Scheme& scheme, std::string_view secret) {
  if (secret != trimmed(secret)) return {};
  const bool is_api_key = secret.starts_with("sk_") || secret.starts_with("rk_") || secret.starts_with("pk_");
  if (scheme.kind == SchemeKind::stripe && is_api_key) return {};
  if (scheme.kind == SchemeKind::standard_webhooks && secret.starts_with("whsec_")) secret.remove_prefix(6);
  std::optional<std::string> key = decode(scheme.secret_encoding, secret);
  return key && !key->empty() ? key : std::nullopt;
}

std::string required_key_of(const Scheme& scheme, std::string_view secret) {
  if (std::optional<std::string> key = key_of(scheme, secret)) return std::move(*key);
  const std::string_view form =
      scheme.kind == SchemeKind::stripe ? "the endpoint's signing secret (whsec_...), not an API key"
      : scheme.kind == SchemeKind::standard_webhooks ? "base64 after whsec_"
                                                     : name_of(scheme.secret_encoding);
  throw Error(sqlstate::invalid_value, concat("the secret does not fit its scheme: it must be ", form,
                                              ", not empty, and with no space or line break around it"));
}

bool Verifier::matches(std::span<const std::string_view> pieces,
                       std::span<const std::string_view> signatures) const {
  constexpr std::size_t longest_signature = 2 * sizeof(Digest);
  bool found = false;
  for (const std::string& key : keys) {
    const Digest expected = hmac(key, pieces);
    for (const std::string_view signature : signatures) {
      if (signature.size() > longest_signature) continue;
      const std::string given = decode(scheme.signature_encoding, signature).value_or("");
      found |= given.size() == expected.size() &&
               CRYPTO_memcmp(given.data(), expected.data(), expected.size()) == 0;
    }
  }
  return found;
}

Verdict verify_headers(const Verifier& verifier, const Delivery& delivery) {
  const Claimed claimed = claims_of(verifier.scheme, delivery);
  if (claimed.signatures.empty()) return {malformed("the signature header is missing or malformed")};
  const std::string_view timestamp = only(claimed.timestamps).value_or("");
  const std::optional<Time> signed_at = parse_timestamp(timestamp);
  if (verifier.scheme.signs_time() && !signed_at) return {malformed("the timestamp is missing or malformed")};
  const std::string_view id = only(claimed.ids).value_or("");
  // With a dot in the id, the same signed text could be split into another id, time and body.
  if (verifier.scheme.kind == SchemeKind::standard_webhooks &&
      (id.empty() || id.find('.') != std::string_view::npos)) {
    return {malformed("the id header is missing or malformed")};
  }
  if (!delivery.url && claimed.signed_text.find("{url}") != std::string_view::npos)
    return {malformed("this scheme signs the url: pass it")};

  const std::array<Header, 4> fields{{{"{body}", delivery.body},
                                      {"{timestamp}", timestamp},
                                      {"{id}", id},
                                      {"{url}", delivery.url.value_or("")}}};
  if (!verifier.matches(fill_in(claimed.signed_text, fields), claimed.signatures)) return {wrong_signature()};
  if (signed_at && std::chrono::abs(verifier.now - *signed_at) > verifier.tolerance) {
    return {{ReasonCode::outside_tolerance,
             "the timestamp is outside the tolerance: the delivery is too old, or a clock is wrong"}};
  }
  return {.signed_id = id};
}

}  // namespace idem
