#include "pg/session.h"

#include "pg/distribution.h"

namespace idem::pg {
namespace {

// Call guarded. Citus must see a statement's arguments to route it, so there the plan can't be generic.
void prepare(Statement& statement, std::span<const Oid> types, bool distributed) {
  const char* sql =
      distributed && statement.distributed_sql != nullptr ? statement.distributed_sql : statement.sql;
  SPIPlanPtr plan = SPI_prepare_cursor(sql, static_cast<int>(types.size()), const_cast<Oid*>(types.data()),
                                       distributed ? 0 : CURSOR_OPT_GENERIC_PLAN);
  if (plan == nullptr || SPI_keepplan(plan) != 0) elog(ERROR, "could not prepare: %s", sql);
  statement.plan = plan;
  statement.planned_as_distributed = distributed;
}

}  // namespace

HeapTuple Rows::tuple(std::size_t row) const {
  if (table_ == nullptr || row >= count_)
    throw Error(sqlstate::internal, "a statement returned too few rows");
  return table_->vals[row];
}

void Rows::read_copy(std::size_t row, std::span<const Oid> types, Datum* datums, bool* nulls) const {
  read(guarded([source = tuple(row)] { return SPI_copytuple(source); }), types, datums, nulls);
}

void Rows::read(HeapTuple source, std::span<const Oid> types, Datum* datums, bool* nulls) const {
  require_columns(table_->tupdesc, types);
  if (static_cast<std::size_t>(columns()->natts) != types.size()) throw mismatched_installation();
  guarded([&] { heap_deform_tuple(source, columns(), datums, nulls); });
}

// Statements run as the extension's owner, so no name may resolve through the caller's search_path. A plan
// made while a table was tiny must still use its index, and the cost of a scan that is "off" must not
// bring in the JIT compiler.
Session::Session()
    : pinned_({{"search_path", "pg_catalog, pg_temp"}, {"enable_seqscan", "off"}, {"jit", "off"}}) {
  guarded([] { SPI_connect(); });
}

Session::~Session() noexcept(false) {
  tidy([] { SPI_finish(); });
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): it needs the connection
Rows Session::execute(Statement& statement, const Arguments& arguments, Snapshot snapshot) {
  std::string nulls(arguments.types.size(), ' ');
  for (std::size_t i = 0; i < nulls.size(); ++i) {
    if (arguments.nulls[i]) nulls[i] = 'n';
  }
  const bool distributed = is_distributed();
  return guarded([&] {
    if (statement.plan == nullptr || statement.planned_as_distributed != distributed)
      prepare(statement, arguments.types, distributed);
    const int status = SPI_execute_snapshot(statement.plan, const_cast<Datum*>(arguments.datums),
                                            nulls.data(), snapshot, InvalidSnapshot, false, true, 0);
    if (status < 0) elog(ERROR, "%s: %s", SPI_result_code_string(status), statement.sql);
    return Rows(SPI_tuptable, SPI_processed);
  });
}

PinnedSettings in_index_order() {
  return PinnedSettings({{"enable_sort", "off"}, {"enable_indexscan", "on"}});
}

ScratchMemory::ScratchMemory()
    : scratch_(guarded([] {
        return AllocSetContextCreateInternal(CurrentMemoryContext, "idempotency scratch",
                                             ALLOCSET_DEFAULT_SIZES);
      })),
      previous_(MemoryContextSwitchTo(scratch_)) {}

ScratchMemory::~ScratchMemory() noexcept(false) {
  MemoryContextSwitchTo(previous_);
  tidy([&] { MemoryContextDelete(scratch_); });
}

}  // namespace idem::pg
