// One call of a SQL function: its checked arguments, and its result.
#pragma once

#include "pg/datum.h"
#include "pg/installation.h"

namespace idem::pg {

inline constexpr int longest_name = 255;

// Throws unless the text is 1 to 255 characters long, as scopes, keys and other ids must be.
void require_name(std::string_view text, std::string_view what);

Error null_argument(std::string_view what);

// The setting idempotency.trace_id.
NullableText current_trace_id();

class Rows;
struct Declaration;

class Call {
 public:
  explicit Call(FunctionCallInfo info);

  [[nodiscard]] FunctionCallInfo info() const { return info_; }

  template <class T>
  [[nodiscard]] std::optional<T> optional(int index) const {
    return from_sql<std::optional<T>>(argument_of_type(index, Sql<T>::type));
  }

  template <class T>
  [[nodiscard]] T required(int index, std::string_view what) const {
    const NullableDatum given = argument_of_type(index, Sql<T>::type);
    if (given.isnull) throw null_argument(what);
    return from_sql<T>(given);
  }

  [[nodiscard]] std::string_view name(int index, std::string_view what) const;
  [[nodiscard]] std::optional<std::string_view> optional_name(int index, std::string_view what) const;

  template <Named Enum, class... Allowed>
  [[nodiscard]] std::optional<Enum> choice(int index, std::string_view what, Allowed... allowed) const {
    const auto text = optional<std::string_view>(index);
    return text ? std::optional(parse_name<Enum>(*text, what, allowed...)) : std::nullopt;
  }

  // A count that bounds a batch.
  [[nodiscard]] std::int64_t positive_count(int index, std::string_view what) const;

  [[nodiscard]] Duration positive_duration(int index, std::string_view what, Duration fallback) const;

  // The argument, or else the setting idempotency.trace_id.
  [[nodiscard]] std::optional<std::string_view> trace_id(int index) const;

  // Of any type: ask type_of before reading it.
  [[nodiscard]] NullableDatum argument(int index) const;
  // The base type of a polymorphic argument.
  [[nodiscard]] Oid type_of(int index) const;

  // Results are built in the caller's memory, so they outlive any Session.
  template <class T>
  Datum value(const T& result) {
    require_result_type(Sql<T>::type);
    const InCallerMemory memory(*this);
    const NullableDatum converted = to_sql(result);
    info_->isnull = converted.isnull;
    return converted.value;
  }

  // The only row of a RETURNS TABLE function.
  template <class... T>
  Datum row(const T&... columns) {
    const InCallerMemory memory(*this);
    auto values = values_of(columns...);
    return form_row(types_of<T...>, values.datums.data(), values.nulls.data());
  }

  // The same, from the names and values of some text columns. The others are NULL.
  using NamedText = std::pair<const char*, std::string_view>;
  Datum some_columns(std::initializer_list<NamedText> texts);

  Datum no_row();

  // For any number of rows: begin_rows, add_row for each, and return nothing().
  void begin_rows();
  template <class... T>
  void add_row(const T&... columns) {
    auto values = values_of(columns...);
    store_row(types_of<T...>, values.datums.data(), values.nulls.data());
  }

  // Returns a statement's rows as they are.
  Datum rows(const Rows& source);

  static Datum nothing() { return 0; }

 private:
  class InCallerMemory : Scoped {
   public:
    explicit InCallerMemory(const Call& call) : previous_(MemoryContextSwitchTo(call.caller_memory_)) {}
    ~InCallerMemory() { MemoryContextSwitchTo(previous_); }

   private:
    MemoryContext previous_;
  };

  [[nodiscard]] NullableDatum argument_of_type(int index, Oid type) const;
  void require_result_type(Oid type) const;
  [[nodiscard]] TupleDesc result_columns() const;
  [[nodiscard]] ReturnSetInfo& result_set() const;
  Datum form_row(std::span<const Oid> types, Datum* datums, bool* nulls);
  void store_row(std::span<const Oid> types, Datum* datums, bool* nulls);

  FunctionCallInfo info_;
  Declaration* declaration_;
  MemoryContext caller_memory_ = CurrentMemoryContext;
};

// The second check is for an update that committed while the call waited for a lock.
template <class Body>
Datum run_call(FunctionCallInfo info, Body body) {
  require_matching_version();
  Call call(info);
  const Datum result = body(call);
  require_matching_version();
  return result;
}

}  // namespace idem::pg

// Exports `symbol` as a SQL-callable function that runs `Datum body(Call&)`.
#define IDEM_FUNCTION(symbol, body) IDEM_EXPORT(symbol, body, idem::pg::enter)
// The same, for one that is given a secret: no error of the call puts its statement in the log.
#define IDEM_SECRET_FUNCTION(symbol, body) IDEM_EXPORT(symbol, body, idem::pg::enter_unlogged)

#define IDEM_EXPORT(symbol, body, entrance)                                 \
  extern "C" {                                                              \
  PGDLLEXPORT Datum symbol(PG_FUNCTION_ARGS);                               \
  PG_FUNCTION_INFO_V1(symbol);                                              \
  Datum symbol(PG_FUNCTION_ARGS) {                                          \
    return entrance([fcinfo] { return idem::pg::run_call(fcinfo, body); }); \
  }                                                                         \
  }
