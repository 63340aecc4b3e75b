// One field of many rows as a SQL array, so that one statement can insert them all.
#pragma once

#include "pg/datum.h"

namespace idem::pg {

template <class Row, class Field>
auto column_of(std::span<const Row> rows, Field field) {
  constexpr Oid type = Sql<std::remove_cvref_t<std::invoke_result_t<Field, const Row&>>>::type;
  std::vector<Datum> datums(rows.size());
  const auto nulls = std::make_unique<bool[]>(rows.size());
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const NullableDatum value = to_sql(std::invoke(field, rows[index]));
    datums[index] = value.value;
    nulls[index] = value.isnull;
  }
  return Opaque<array_of(type)>{guarded([&] {
    int16 length = 0;
    bool by_value = false;
    char alignment = 0;
    get_typlenbyvalalign(type, &length, &by_value, &alignment);
    int count = static_cast<int>(rows.size());
    int first = 1;
    return PointerGetDatum(
        construct_md_array(datums.data(), nulls.get(), 1, &count, &first, type, length, by_value, alignment));
  })};
}

}  // namespace idem::pg
