#include "pg/datum.h"

#include <cstring>

namespace idem::pg {

std::string_view view_bytes(Datum datum) {
  auto* value = reinterpret_cast<varlena*>(DatumGetPointer(datum));
  if (VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value)) {
    value = guarded([&] { return pg_detoast_datum_packed(value); });
  }
  return {VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
}

Datum copy_bytes(std::string_view bytes) {
  return guarded([&] {
    auto* value = static_cast<varlena*>(palloc(VARHDRSZ + bytes.size()));
    SET_VARSIZE(value, VARHDRSZ + bytes.size());
    bytes.copy(VARDATA(value), bytes.size());
    return PointerGetDatum(value);
  });
}

std::vector<NullableText> text_elements(TextArray array) {
  return Sql<std::vector<NullableText>>::from(array.datum);
}

Json parse_json(const std::string& text) {
  return {guarded([&] { return DirectFunctionCall1(jsonb_in, CStringGetDatum(text.c_str())); })};
}

Datum Sql<Duration>::to(Duration value) {
  auto* interval = static_cast<Interval*>(guarded([] { return palloc(sizeof(Interval)); }));
  *interval = {.time = value.count() % USECS_PER_DAY,
               .day = static_cast<int32>(value.count() / USECS_PER_DAY),
               .month = 0};
  return IntervalPGetDatum(interval);
}

Datum Sql<Uuid>::to(const Uuid& value) {
  void* copy = guarded([] { return palloc(UUID_LEN); });
  std::memcpy(copy, value.bytes.data(), UUID_LEN);
  return PointerGetDatum(copy);
}

Uuid Sql<Uuid>::from(Datum datum) {
  Uuid value;
  std::memcpy(value.bytes.data(), DatumGetPointer(datum), UUID_LEN);
  return value;
}

Error mismatched_installation() {
  return {sqlstate::wrong_installation, "the idempotency extension's SQL objects do not match its library",
          "Run ALTER EXTENSION idempotency UPDATE, and undo any change to its columns."};
}

void require_columns(TupleDesc columns, std::span<const Oid> types) {
  bool same = static_cast<std::size_t>(columns->natts) >= types.size();
  for (int i = 0; same && static_cast<std::size_t>(i) < types.size(); ++i) {
    same = TupleDescAttr(columns, i)->atttypid == types[i];
  }
  if (!same) throw mismatched_installation();
}

}  // namespace idem::pg
