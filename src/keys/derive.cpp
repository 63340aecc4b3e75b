// idem_key: a key from business facts, the same whatever type or session carried them.
#include "core/keys/fingerprint.h"
#include "pg/payload.h"
#include "pg/settings.h"

namespace idem::keys {
namespace {

// A scalar's text, or the JSON of an array or row.
Datum text_of(Oid type, Datum value) {
  return pg::guarded([&] {
    if (type == BOOLOID) return DirectFunctionCall1(booltext, value);
    if (type == BPCHAROID) return DirectFunctionCall1(rtrim1, value);
    if (type_is_array(type)) return DirectFunctionCall1(array_to_json, value);
    if (type_is_rowtype(type)) return DirectFunctionCall1(row_to_json, value);
    Oid output = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type, &output, &is_varlena);
    return pg::copy_bytes(OidOutputFunctionCall(output, value));
  });
}

Datum stable_text_of(Oid type, Datum value) {
  constexpr std::array<Oid, 6> same_everywhere{INT2OID, INT4OID, INT8OID, NUMERICOID, UUIDOID, BOOLOID};
  if (std::ranges::count(same_everywhere, type) != 0) return text_of(type, value);
  const pg::PinnedSettings pinned({{"DateStyle", "ISO, MDY"},
                                   {"TimeZone", "UTC"},
                                   {"IntervalStyle", "postgres"},
                                   {"extra_float_digits", "1"},
                                   {"bytea_output", "hex"},
                                   {"lc_monetary", "C"},
                                   {"quote_all_identifiers", "off"},
                                   {"search_path", "pg_catalog, pg_temp"}});
  return text_of(type, value);
}

// What the #>> '{}' operator gives: a JSON string without its quotes, and NULL for a JSON null.
NullableDatum json_as_text(Oid type, Datum value) {
  return pg::guarded([&] {
    LOCAL_FCINFO(info, 2);
    InitFunctionCallInfoData(*info, nullptr, 2, InvalidOid, nullptr, nullptr);
    info->args[0] = {value, false};
    info->args[1] = {PointerGetDatum(construct_empty_array(TEXTOID)), false};
    const Datum text = type == JSONOID ? json_extract_path_text(info) : jsonb_extract_path_text(info);
    return NullableDatum{text, info->isnull};
  });
}

bool is_json_container(Oid type, Datum value) {
  if (type == JSONBOID) return pg::guarded([&] { return !JB_ROOT_IS_SCALAR(DatumGetJsonbP(value)); });
  return opens_json_container(pg::view_bytes(value));
}

// Nothing for a NULL.
std::optional<Digest> fingerprint_of_part(Oid type, NullableDatum part) {
  constexpr std::string_view what = "a part of the key";
  if (part.isnull) return {};
  if (type == JSONOID || type == JSONBOID) {
    if (is_json_container(type, part.value)) return pg::Payload(type, part, what).fingerprint();
    return fingerprint_of_part(TEXTOID, json_as_text(type, part.value));
  }
  if (type != TEXTOID && type != VARCHAROID && type != BYTEAOID) {
    return fingerprint_of_part(TEXTOID, {stable_text_of(type, part.value), false});
  }
  return fingerprint_of_key_part(pg::Payload(type, part, what).bytes(), pg::check_cancel);
}

class KeyBuilder {
 public:
  void add(Oid type, NullableDatum part) {
    pg::check_cancel();
    const std::optional<Digest> digest = fingerprint_of_part(type, part);
    has_value_ = has_value_ || digest;
    key_.add(digest ? *digest : fingerprint_of_null());
  }

  [[nodiscard]] std::string finish() const {
    if (has_value_) return key_.text();
    throw Error(sqlstate::null_value, "idem_key needs at least one part that is not NULL",
                "Requests that lack their facts would all share one key.");
  }

 private:
  DerivedKey key_;
  bool has_value_ = false;
};

// The parts as the elements of one array: the text[] form, or an explicit VARIADIC.
void add_elements(KeyBuilder& key, Datum parts) {
  Oid type = InvalidOid;
  ArrayIterator elements = pg::guarded([&] {
    ArrayType* array = DatumGetArrayTypeP(parts);
    type = getBaseType(ARR_ELEMTYPE(array));
    return array_create_iterator(array, 0, nullptr);
  });
  for (NullableDatum part{};
       pg::guarded([&] { return array_iterate(elements, &part.value, &part.isnull); });) {
    key.add(type, part);
  }
}

Datum derive_from_array(pg::Call& call) {
  KeyBuilder key;
  if (!call.argument(0).isnull) add_elements(key, call.argument(0).value);
  return call.value(key.finish());
}

Datum derive_from_any(pg::Call& call) {
  if (get_fn_expr_variadic(call.info()->flinfo)) return derive_from_array(call);
  KeyBuilder key;
  for (int index = 0; index < call.info()->nargs; ++index) key.add(call.type_of(index), call.argument(index));
  return call.value(key.finish());
}

}  // namespace
}  // namespace idem::keys

IDEM_FUNCTION(idem_key_from_any, idem::keys::derive_from_any)
IDEM_FUNCTION(idem_key_from_array, idem::keys::derive_from_array)
