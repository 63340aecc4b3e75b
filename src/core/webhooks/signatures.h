// Webhook signatures: HMAC-SHA256 over what each scheme says, compared in constant time.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/base/names.h"
#include "core/base/reasons.h"
#include "core/base/types.h"

namespace idem {

enum class Encoding { text, hex, base64 };
template <>
inline constexpr auto names<Encoding> = words("text", "hex", "base64");

enum class SchemeKind { stripe, standard_webhooks, adyen, header };
template <>
inline constexpr auto names<SchemeKind> = words("stripe", "standard_webhooks", "adyen", "header");

struct Scheme {
  SchemeKind kind = SchemeKind::header;
  Encoding secret_encoding = Encoding::text;
  Encoding signature_encoding = Encoding::hex;
  // For the kind `header` only.
  std::string_view header{}, prefix{}, timestamp_header{};
  std::string_view signed_text{};  // with {body}, {url} and {timestamp} in it

  [[nodiscard]] bool signs_time() const {
    return kind == SchemeKind::header ? !timestamp_header.empty() : kind != SchemeKind::adyen;
  }
};

struct Header {
  std::string_view name, value;
};

struct Delivery {
  std::vector<Header> headers;  // a repeated header appears once for each value
  std::string_view body;
  std::optional<std::string_view> url;
};

// The key that a secret stands for. Nothing if the secret doesn't fit the scheme.
std::optional<std::string> key_of(const Scheme& scheme, std::string_view secret);
// The same, or an error that says what would fit, and doesn't repeat the secret.
std::string required_key_of(const Scheme& scheme, std::string_view secret);

struct Verifier {
  Scheme scheme;
  std::vector<std::string> keys;
  Time now;
  Duration tolerance;

  // Whether any of the signatures is that of the pieces, one after another, under any key.
  [[nodiscard]] bool matches(std::span<const std::string_view> pieces,
                             std::span<const std::string_view> signatures) const;
};

struct Verdict {
  Reason objection{};            // empty if the delivery is authentic and recent
  std::string_view signed_id{};  // if the signature covers an id outside the body
};

inline Reason wrong_signature() {
  return {ReasonCode::bad_signature, "the signature does not match: check the secret, and pass the raw body"};
}

inline Reason malformed(std::string_view what) { return {ReasonCode::malformed_delivery, what}; }

// For every kind but Adyen's, whose signatures are inside the body.
Verdict verify_headers(const Verifier& verifier, const Delivery& delivery);

}  // namespace idem
