#include "pg/call.h"

#include <unordered_map>
#include <utility>

#include "core/base/trace_id.h"
#include "pg/session.h"

namespace idem::pg {

// Reading these from the catalog costs as much as a replay, so they are kept.
struct Declaration {
  std::vector<Oid> argument_types;
  Oid result_type = InvalidOid;
  TupleDesc result_columns = nullptr;
};

namespace {

Error name_too_long(std::string_view what) {
  return {sqlstate::too_long, concat(what, " is longer than ", longest_name, " characters")};
}

Declaration& declaration_of(Oid function) {
  static std::unordered_map<Oid, Declaration> known;
  if (const auto found = known.find(function); found != known.end()) return found->second;
  Oid* types = nullptr;
  int count = 0;
  const Oid result = guarded([&] { return get_func_signature(function, &types, &count); });
  return known[function] = {.argument_types = {types, types + count}, .result_type = result};
}

void require_result(TupleDesc columns, std::span<const Oid> types) {
  require_columns(columns, types);
  if (static_cast<std::size_t>(columns->natts) != types.size()) throw mismatched_installation();
}

NullableText checked_trace_id(std::string_view text) {
  if (text.empty()) return {};
  require_name(text, "trace_id");
  return trace_id_of(text);
}

}  // namespace

void require_name(std::string_view text, std::string_view what) {
  if (text.empty()) {
    throw Error(sqlstate::invalid_value,
                concat(what, " is empty; it must be 1 to ", longest_name, " characters"));
  }
  if (text.size() <= longest_name) return;
  if (text.size() > std::size_t{longest_name} * MAX_MULTIBYTE_CHAR_LEN ||
      guarded([&] { return pg_mbstrlen_with_len(text.data(), static_cast<int>(text.size())); }) >
          longest_name) {
    throw name_too_long(what);
  }
}

Error null_argument(std::string_view what) {
  return {sqlstate::null_value, concat(what, " must not be NULL")};
}

Call::Call(FunctionCallInfo info) : info_(info), declaration_(&declaration_of(info->flinfo->fn_oid)) {}

NullableDatum Call::argument(int index) const {
  if (index >= info_->nargs) throw mismatched_installation();
  return info_->args[index];
}

NullableDatum Call::argument_of_type(int index, Oid type) const {
  const std::vector<Oid>& declared = declaration_->argument_types;
  if (std::cmp_greater_equal(index, declared.size()) || declared[index] != type)
    throw mismatched_installation();
  return argument(index);
}

std::string_view Call::name(int index, std::string_view what) const {
  const auto text = required<std::string_view>(index, what);
  require_name(text, what);
  return text;
}

std::optional<std::string_view> Call::optional_name(int index, std::string_view what) const {
  if (argument(index).isnull) return {};
  return name(index, what);
}

std::int64_t Call::positive_count(int index, std::string_view what) const {
  const auto count = required<std::int32_t>(index, what);
  if (count <= 0) throw Error(sqlstate::invalid_value, concat(what, " must be positive"));
  return count;
}

Duration Call::positive_duration(int index, std::string_view what, Duration fallback) const {
  const Duration duration = optional<Duration>(index).value_or(fallback);
  if (duration <= Duration::zero() || duration > longest_duration) {
    throw Error(sqlstate::invalid_value, concat(what, " must be positive, and at most 100 years"));
  }
  return duration;
}

NullableText current_trace_id() { return checked_trace_id(settings().trace_id); }

std::optional<std::string_view> Call::trace_id(int index) const {
  const NullableText given = checked_trace_id(optional<std::string_view>(index).value_or(""));
  return given ? given : current_trace_id();
}

Oid Call::type_of(int index) const {
  return guarded([&] {
    const Oid type = get_fn_expr_argtype(info_->flinfo, index);
    // Only a user's type can be a domain worth a catalog lookup.
    return type < FirstGenbkiObjectId ? type : getBaseType(type);
  });
}

void Call::require_result_type(Oid type) const {
  if (declaration_->result_type != type) throw mismatched_installation();
}

TupleDesc Call::result_columns() const {
  TupleDesc& columns = declaration_->result_columns;
  if (columns != nullptr) return columns;
  columns = guarded([&] {
    Oid type = InvalidOid;
    TupleDesc found = nullptr;
    if (get_call_result_type(info_, &type, &found) != TYPEFUNC_COMPOSITE) {
      found = CreateTemplateTupleDesc(1);
      TupleDescInitEntry(found, 1, "value", type, -1, 0);
    }
    MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
    TupleDesc kept = CreateTupleDescCopy(found);
    MemoryContextSwitchTo(previous);
    return BlessTupleDesc(kept);
  });
  return columns;
}

ReturnSetInfo& Call::result_set() const {
  if (info_->resultinfo == nullptr || !IsA(info_->resultinfo, ReturnSetInfo)) {
    throw Error(sqlstate::internal, "set-valued function called in a context that cannot accept a set");
  }
  return *reinterpret_cast<ReturnSetInfo*>(info_->resultinfo);
}

// The executor takes a plain result from a set-returning function as a set of one row.
Datum Call::form_row(std::span<const Oid> types, Datum* datums, bool* nulls) {
  TupleDesc columns = result_columns();
  require_result(columns, types);
  return guarded([&] { return HeapTupleGetDatum(heap_form_tuple(columns, datums, nulls)); });
}

Datum Call::some_columns(std::initializer_list<NamedText> texts) {
  const InCallerMemory memory(*this);
  TupleDesc columns = result_columns();
  Values<FUNC_MAX_ARGS> all;
  all.nulls.fill(true);
  for (const auto& [name, text] : texts) {
    const int number = SPI_fnumber(columns, name);
    if (number <= 0 || TupleDescAttr(columns, number - 1)->atttypid != TEXTOID)
      throw mismatched_installation();
    all.set(number - 1, text);
  }
  return guarded(
      [&] { return HeapTupleGetDatum(heap_form_tuple(columns, all.datums.data(), all.nulls.data())); });
}

Datum Call::no_row() {
  result_set().isDone = ExprEndResult;
  info_->isnull = true;
  return nothing();
}

void Call::begin_rows() {
  ReturnSetInfo& rows = result_set();
  TupleDesc columns = result_columns();
  guarded([&] {
    MemoryContext previous = MemoryContextSwitchTo(rows.econtext->ecxt_per_query_memory);
    rows.returnMode = SFRM_Materialize;
    rows.setDesc = CreateTupleDescCopy(columns);
    rows.setResult =
        tuplestore_begin_heap((rows.allowedModes & SFRM_Materialize_Random) != 0, false, work_mem);
    MemoryContextSwitchTo(previous);
  });
}

Datum Call::rows(const Rows& source) {
  begin_rows();
  std::vector<Oid> types;
  types.reserve(source.columns()->natts);
  for (int i = 0; i < source.columns()->natts; ++i)
    types.push_back(TupleDescAttr(source.columns(), i)->atttypid);
  require_result(result_set().setDesc, types);
  for (std::size_t row = 0; row < source.size(); ++row) {
    guarded(
        [store = result_set().setResult, tuple = source.tuple(row)] { tuplestore_puttuple(store, tuple); });
  }
  return nothing();
}

void Call::store_row(std::span<const Oid> types, Datum* datums, bool* nulls) {
  ReturnSetInfo& rows = result_set();
  require_result(rows.setDesc, types);
  guarded([&] { tuplestore_putvalues(rows.setResult, rows.setDesc, datums, nulls); });
}

}  // namespace idem::pg
