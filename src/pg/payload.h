// Payload arguments (text, varchar, json, jsonb or bytea) and jsonb arguments, held to the limits.
#pragma once

#include "core/base/sha256.h"
#include "pg/call.h"

namespace idem::pg {

class Payload {
 public:
  enum class Kind { null, text, jsonb, bytes };

  // Throws on any other type, and on text or bytes that are too large.
  Payload(Oid type, NullableDatum value, std::string_view what, std::optional<std::size_t> own_limit = {});
  Payload(const Call& call, int index, std::string_view what)
      : Payload(call.type_of(index), call.argument(index), what) {}

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] Digest fingerprint() const;

  // The bytes of any payload but a jsonb, with text in UTF-8.
  [[nodiscard]] std::string_view bytes() const { return view_bytes(datum_); }

  // At most one of these two has a value.
  [[nodiscard]] std::optional<Text> as_text() const;
  [[nodiscard]] std::optional<Bytea> as_bytes() const;

 private:
  Kind kind_ = Kind::null;
  Datum datum_;
  std::string_view what_;
};

// A jsonb argument that will be stored.
std::optional<Json> limited_json(const Call& call, int index, std::string_view what);

bool same_json(std::optional<Json> left, std::optional<Json> right);

}  // namespace idem::pg
