// A table's row as a struct. Each struct names its table and primary key, and pairs each field with its
// column once, for both reading and writing:
//
//   struct NoteRow {
//     std::string_view id, text;
//     static constexpr const char* table = "notes";
//     static constexpr std::array key{"id"};
//     static auto columns(auto& row) { return std::tuple(Column{"id", row.id}, Column{"text", row.text}); }
//   };
#pragma once

#include <tuple>

#include "pg/datum.h"

namespace idem::pg {

// The core writes absent text as empty, and so an empty string_view is stored as NULL.
template <class Field>
struct Column {
  const char* name;
  Field& field;

  using Value = std::remove_const_t<Field>;
  static constexpr Oid type = Sql<Value>::type;
  void read(NullableDatum value) const { field = from_sql<Value>(value); }
  [[nodiscard]] NullableDatum written() const {
    if constexpr (std::is_same_v<Value, std::string_view>) return to_sql(null_if_empty(field));
    return to_sql(field);
  }
};
template <class Field>
Column(const char*, Field&) -> Column<Field>;

// An optional duration as a bigint, at half the size of an interval.
template <class Field>
struct MicrosecondsColumn {
  const char* name;
  Field& field;

  static constexpr Oid type = INT8OID;
  void read(NullableDatum value) const {
    if (!value.isnull) field = Duration{from_sql<std::int64_t>(value)};
  }
  [[nodiscard]] NullableDatum written() const {
    return field ? to_sql(field->count()) : NullableDatum{0, true};
  }
};
template <class Field>
MicrosecondsColumn(const char*, Field&) -> MicrosecondsColumn<Field>;

template <class Row>
inline constexpr std::size_t width_of = std::tuple_size_v<decltype(Row::columns(std::declval<Row&>()))>;

// `visit(column, index)`, in the order of the declaration.
template <class Row>
void each_column(Row& row, auto visit) {
  std::apply(
      [&](const auto&... column) {
        std::size_t index = 0;
        (visit(column, index++), ...);
      },
      std::remove_const_t<Row>::columns(row));
}

template <class Row>
Values<width_of<Row>> values_in(const Row& row) {
  Values<width_of<Row>> values;
  each_column(row, [&](const auto& column, std::size_t index) {
    const NullableDatum value = column.written();
    values.datums[index] = value.value;
    values.nulls[index] = value.isnull;
  });
  return values;
}

// Its text points into the datums.
template <class Row>
Row row_from(const Datum* datums, const bool* nulls) {
  Row row{};
  each_column(row, [&](const auto& column, std::size_t index) {
    column.read({datums[index], nulls[index]});
  });
  return row;
}

}  // namespace idem::pg
