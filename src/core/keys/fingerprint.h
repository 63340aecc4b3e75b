// What makes two requests the same, and two lists of business facts the same key. A leading letter keeps
// NULL, JSON and plain bytes apart. Like the canonical encoding, none of this may ever change.
#pragma once

#include <string>
#include <string_view>

#include "core/base/sha256.h"
#include "core/base/types.h"
#include "core/keys/canonical_json.h"

namespace idem {

Digest fingerprint_of_null();
Digest fingerprint_of_json(const CanonicalJson& json);
// As JSON if the bytes are JSON, and otherwise as they are.
Digest fingerprint_of_bytes(std::string_view bytes, CancelCheck check_cancel);

bool opens_json_container(std::string_view text);

// One part of a derived key: a JSON object or array as JSON, and anything else by its text.
Digest fingerprint_of_key_part(std::string_view text, CancelCheck check_cancel);

class DerivedKey {
 public:
  // Digests have one length, so parts can't run into each other.
  void add(const Digest& part) { parts_.append(bytes_of(part)); }
  [[nodiscard]] std::string text() const { return to_hex(bytes_of(sha256({"K", parts_}))); }

 private:
  std::string parts_;
};

}  // namespace idem
