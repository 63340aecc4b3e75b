// C++ values as SQL values and back. An optional is a value that may be NULL.
#pragma once

#include "core/base/names.h"
#include "core/base/sha256.h"
#include "core/base/types.h"
#include "pg/boundary.h"

namespace idem::pg {

// A value that is only passed on, perhaps still toasted.
template <Oid type>
struct Opaque {
  Datum datum;
};
using Text = Opaque<TEXTOID>;
using Bytea = Opaque<BYTEAOID>;
using Json = Opaque<JSONBOID>;
using TextArray = Opaque<TEXTARRAYOID>;

// The contents of a text or bytea, detoasted if need be, and the reverse.
std::string_view view_bytes(Datum datum);
Datum copy_bytes(std::string_view bytes);

Json parse_json(const std::string& text);

// Quick, and not for storing.
inline std::uint64_t hash_of(std::string_view text, std::uint64_t seed) {
  return hash_bytes_extended(reinterpret_cast<const unsigned char*>(text.data()),
                             static_cast<int>(text.size()), seed);
}

// The elements of a text[] of any shape, in order.
std::vector<std::optional<std::string_view>> text_elements(TextArray array);

inline constexpr Time server_epoch = std::chrono::sys_days{std::chrono::year{2000} / 1 / 1};

template <class T>
struct Sql;

template <Oid oid>
struct Sql<Opaque<oid>> {
  static constexpr Oid type = oid;
  static Datum to(Opaque<oid> value) { return value.datum; }
  static Opaque<oid> from(Datum datum) { return {datum}; }
};

template <>
struct Sql<bool> {
  static constexpr Oid type = BOOLOID;
  static Datum to(bool value) { return BoolGetDatum(value); }
  static bool from(Datum datum) { return DatumGetBool(datum); }
};

template <>
struct Sql<std::int32_t> {
  static constexpr Oid type = INT4OID;
  static Datum to(std::int32_t value) { return Int32GetDatum(value); }
  static std::int32_t from(Datum datum) { return DatumGetInt32(datum); }
};

static_assert(FLOAT8PASSBYVAL, "64-bit values are converted unguarded, so they must not allocate");

template <>
struct Sql<std::int64_t> {
  static constexpr Oid type = INT8OID;
  static Datum to(std::int64_t value) { return Int64GetDatum(value); }
  static std::int64_t from(Datum datum) { return DatumGetInt64(datum); }
};

// A day is 24 hours and a month 30 days, so that no time zone changes the result.
template <>
struct Sql<Duration> {
  static constexpr Oid type = INTERVALOID;
  static Datum to(Duration value);
  static Duration from(Datum datum) {
    const Interval& value = *DatumGetIntervalP(datum);
    const std::int64_t days = std::int64_t{value.month} * DAYS_PER_MONTH + value.day;
    const __int128_t microseconds = __int128_t{days} * USECS_PER_DAY + value.time;
    return Duration{
        static_cast<std::int64_t>(std::clamp<__int128_t>(microseconds, PG_INT64_MIN, PG_INT64_MAX))};
  }
};

template <>
struct Sql<Time> {
  static constexpr Oid type = TIMESTAMPTZOID;
  static Datum to(Time value) { return TimestampTzGetDatum((value - server_epoch).count()); }
  static Time from(Datum datum) {
    // An operator may write 'infinity' into a row; it must not wrap round into the past.
    constexpr std::int64_t farthest = 100 * longest_duration.count();
    return server_epoch + Duration{std::clamp<std::int64_t>(DatumGetTimestampTz(datum), -farthest, farthest)};
  }
};

template <>
struct Sql<std::string_view> {
  static constexpr Oid type = TEXTOID;
  static Datum to(std::string_view value) { return copy_bytes(value); }
  static std::string_view from(Datum datum) { return view_bytes(datum); }
};

template <>
struct Sql<std::string> {
  static constexpr Oid type = TEXTOID;
  static Datum to(const std::string& value) { return copy_bytes(value); }
  static std::string from(Datum datum) { return std::string(view_bytes(datum)); }
};

template <>
struct Sql<Digest> {
  static constexpr Oid type = BYTEAOID;
  static Datum to(const Digest& value) { return copy_bytes(bytes_of(value)); }
  static Digest from(Datum datum) {
    Digest digest{};
    view_bytes(datum).copy(digest.data(), digest.size());
    return digest;
  }
};

template <>
struct Sql<Uuid> {
  static constexpr Oid type = UUIDOID;
  static Datum to(const Uuid& value);
  static Uuid from(Datum datum);
};

template <Named Enum>
struct Sql<Enum> {
  static constexpr Oid type = TEXTOID;
  static Datum to(Enum value) { return copy_bytes(name_of(value)); }
  static Enum from(Datum datum) { return parse_name<Enum>(view_bytes(datum), "a stored value"); }
};

constexpr Oid array_of(Oid element) {
  constexpr std::array<std::pair<Oid, Oid>, 5> arrays{{{TEXTOID, TEXTARRAYOID},
                                                       {UUIDOID, UUIDARRAYOID},
                                                       {INT4OID, INT4ARRAYOID},
                                                       {INT8OID, INT8ARRAYOID},
                                                       {TIMESTAMPTZOID, TIMESTAMPTZARRAYOID}}};
  return std::ranges::find(arrays, element, &std::pair<Oid, Oid>::first)->second;
}

template <class T>
T from_sql(NullableDatum value);

// The elements of an array of any shape, in order.
template <class T>
struct Sql<std::vector<T>> {
  static constexpr Oid type = array_of(Sql<T>::type);
  static std::vector<T> from(Datum datum) {
    std::vector<T> elements;
    guarded([&] {
      ArrayIterator iterator = array_create_iterator(DatumGetArrayTypeP(datum), 0, nullptr);
      for (NullableDatum element{}; array_iterate(iterator, &element.value, &element.isnull);)
        elements.push_back(from_sql<T>(element));
    });
    return elements;
  }
};

template <class T>
struct Sql<std::optional<T>> {
  static constexpr Oid type = Sql<T>::type;
};

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

template <class T>
NullableDatum to_sql(const T& value) {
  if constexpr (is_optional<T>) {
    return value ? to_sql(*value) : NullableDatum{0, true};
  } else {
    return {Sql<T>::to(value), false};
  }
}

template <class T>
T from_sql(NullableDatum value) {
  if constexpr (is_optional<T>) {
    return value.isnull ? T{} : T{from_sql<typename T::value_type>(value)};
  } else {
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      if (value.isnull) return {};
    }
    if (value.isnull) throw Error(sqlstate::internal, "unexpected NULL in an idempotency table");
    return Sql<T>::from(value.value);
  }
}

// The core writes absent text as empty, and SQL as NULL.
using NullableText = std::optional<std::string_view>;
inline NullableText null_if_empty(std::string_view text) { return text.empty() ? NullableText{} : text; }

// Values side by side, as the server's tuple and statement functions take them.
template <std::size_t size>
struct Values {
  std::array<Datum, size> datums{};
  std::array<bool, size> nulls{};

  template <class T>
  void set(std::size_t index, const T& value) {
    const NullableDatum converted = to_sql(value);
    datums[index] = converted.value;
    nulls[index] = converted.isnull;
  }

  template <class T>
  [[nodiscard]] T get(std::size_t index) const {
    return from_sql<T>({datums[index], nulls[index]});
  }
};

template <class... T>
Values<sizeof...(T)> values_of(const T&... values) {
  Values<sizeof...(T)> result;
  [[maybe_unused]] std::size_t index = 0;
  (result.set(index++, values), ...);
  return result;
}

template <class... T>
inline constexpr std::array<Oid, sizeof...(T)> types_of{Sql<T>::type...};

Error mismatched_installation();

// Throws unless the first columns have these types: the library must never misread another version's SQL.
void require_columns(TupleDesc columns, std::span<const Oid> types);

}  // namespace idem::pg
