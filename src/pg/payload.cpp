#include "pg/payload.h"

#include "core/keys/fingerprint.h"
#include "pg/settings.h"

namespace idem::pg {
namespace {

void require_size(std::size_t size, std::string_view what) {
  if (size <= static_cast<std::size_t>(settings().max_payload_size)) return;
  throw Error(sqlstate::limit_exceeded,
              concat(what, " is larger than the limit of ", settings().max_payload_size, " bytes"),
              "Pass a reference to it instead, or raise idempotency.max_payload_size.");
}

Jsonb* detoast_json(Datum datum) {
  return guarded([&] { return DatumGetJsonbP(datum); });
}

// Walks a jsonb within the limits, feeding a CanonicalJson if given one. Its size is that of its compact
// text, escapes aside: the binary form can be several times larger, or thousands of times smaller.
class JsonbWalk {
 public:
  JsonbWalk(std::string_view what, CanonicalJson* json) : what_(what), json_(json) {}

  void run(Jsonb* value) {
    is_scalar_ = JB_ROOT_IS_SCALAR(value);
    guarded([&] {
      JsonbIterator* iterator = JsonbIteratorInit(&value->root);
      JsonbValue item;
      for (JsonbIteratorToken token{}; (token = JsonbIteratorNext(&iterator, &item, false)) != WJB_DONE;) {
        CHECK_FOR_INTERRUPTS();
        visit(token, item);
        // Each value was counted with a separator, which the last one lacks.
        require_size(size_ - std::min(size_, depth_ + 1), what_);
      }
    });
  }

 private:
  void visit(JsonbIteratorToken token, const JsonbValue& item) {
    if (token == WJB_KEY || token == WJB_VALUE || token == WJB_ELEM) {
      size_ += 1 + scalar(item, token == WJB_KEY);
    } else if (!is_scalar_) {
      bracket(token);
    }
    just_opened_ = token == WJB_BEGIN_ARRAY || token == WJB_BEGIN_OBJECT;
  }

  void bracket(JsonbIteratorToken token) {
    const bool opens = token == WJB_BEGIN_ARRAY || token == WJB_BEGIN_OBJECT;
    depth_ = opens ? depth_ + 1 : depth_ - 1;
    size_ += !opens && just_opened_ ? 2 : 1;
    if (depth_ > deepest_json) throw json_too_deep();
    if (json_ == nullptr) return;
    if (token == WJB_BEGIN_ARRAY) json_->begin_array();
    if (token == WJB_END_ARRAY) json_->end_array();
    if (token == WJB_BEGIN_OBJECT) json_->begin_object();
    if (token == WJB_END_OBJECT) json_->end_object();
  }

  // Returns the size of its text.
  std::size_t scalar(const JsonbValue& item, bool is_name) {
    if (item.type == jbvString) {
      const std::string_view text(item.val.string.val, item.val.string.len);
      if (json_ != nullptr) is_name ? json_->name(text) : json_->string(text);
      return text.size() + 2;
    }
    if (item.type == jbvNumeric) {
      char* digits = DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(item.val.numeric)));
      const std::string_view text(digits);
      if (json_ != nullptr) json_->number(text);
      pfree(digits);
      return text.size();
    }
    if (json_ != nullptr) item.type == jbvBool ? json_->boolean(item.val.boolean) : json_->null();
    return item.type == jbvBool && !item.val.boolean ? 5 : 4;
  }

  std::string_view what_;
  CanonicalJson* json_;
  bool is_scalar_ = false;
  bool just_opened_ = false;
  std::size_t size_ = 0;
  std::size_t depth_ = 0;
};

Payload::Kind kind_of(Oid type, std::string_view what) {
  if (type == TEXTOID || type == VARCHAROID || type == JSONOID) return Payload::Kind::text;
  if (type == JSONBOID) return Payload::Kind::jsonb;
  if (type == BYTEAOID) return Payload::Kind::bytes;
  const char* name = guarded([&] { return format_type_be(type); });
  throw Error(sqlstate::wrong_type, concat(what, " must be text, varchar, json, jsonb or bytea, not ", name),
              "Cast it to text, or pass it through to_jsonb().");
}

}  // namespace

Payload::Payload(Oid type, NullableDatum value, std::string_view what, std::optional<std::size_t> own_limit)
    : datum_(value.value), what_(what) {
  if (value.isnull) return;
  kind_ = kind_of(type, what);
  if (kind_ == Kind::jsonb) return;
  const std::size_t size = guarded([&] { return toast_raw_datum_size(datum_); }) - VARHDRSZ;
  if (!own_limit) require_size(size, what);
  if (size > own_limit.value_or(size))
    throw Error(sqlstate::limit_exceeded,
                concat(what, " is larger than the limit of ", *own_limit, " bytes"));
}

Digest Payload::fingerprint() const {
  if (kind_ == Kind::null) return fingerprint_of_null();
  if (kind_ != Kind::jsonb) return fingerprint_of_bytes(bytes(), check_cancel);
  CanonicalJson json(check_cancel);
  Jsonb* value = detoast_json(datum_);
  json.expect_size(VARSIZE(value));
  JsonbWalk(what_, &json).run(value);
  return fingerprint_of_json(json);
}

std::optional<Text> Payload::as_text() const {
  if (kind_ == Kind::text) return Text{datum_};
  if (kind_ != Kind::jsonb) return {};
  Jsonb* value = detoast_json(datum_);
  JsonbWalk(what_, nullptr).run(value);
  return Text{copy_bytes(guarded([&] { return JsonbToCString(nullptr, &value->root, VARSIZE(value)); }))};
}

std::optional<Bytea> Payload::as_bytes() const {
  if (kind_ != Kind::bytes) return {};
  return Bytea{datum_};
}

std::optional<Json> limited_json(const Call& call, int index, std::string_view what) {
  if (call.argument(index).isnull) return {};
  Jsonb* value = detoast_json(call.argument(index).value);
  JsonbWalk(what, nullptr).run(value);
  return Json{PointerGetDatum(value)};
}

bool same_json(std::optional<Json> left, std::optional<Json> right) {
  if (!left || !right) return !left && !right;
  return guarded([&] { return DatumGetBool(DirectFunctionCall2(jsonb_eq, left->datum, right->datum)); });
}

}  // namespace idem::pg
