#include "core/keys/fingerprint.h"

#include "core/base/json_text.h"

namespace idem {
namespace {

Digest fingerprint_verbatim(std::string_view bytes) { return sha256({"B", bytes}); }

}  // namespace

Digest fingerprint_of_null() { return sha256({"N"}); }

Digest fingerprint_of_json(const CanonicalJson& json) { return sha256({"J", json.encoding()}); }

Digest fingerprint_of_bytes(std::string_view bytes, CancelCheck check_cancel) {
  CanonicalJson json(check_cancel);
  return read_json_text(bytes, json) ? fingerprint_of_json(json) : fingerprint_verbatim(bytes);
}

bool opens_json_container(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && (text[first] == '{' || text[first] == '[');
}

Digest fingerprint_of_key_part(std::string_view text, CancelCheck check_cancel) {
  return opens_json_container(text) ? fingerprint_of_bytes(text, check_cancel) : fingerprint_verbatim(text);
}

}  // namespace idem
