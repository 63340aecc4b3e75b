#include "pg/table_sql.h"

#include <numeric>

namespace idem::pg {
namespace {

std::string joined(std::span<const std::size_t> columns, std::string_view separator, auto text_of) {
  std::string text;
  for (const std::size_t column : columns) text += concat(text.empty() ? "" : separator, text_of(column));
  return text;
}

// The statement, and then the same for Citus. A read takes the key's columns as its parameters. A write takes
// all the columns, and then the xmin and ctid of the version that it replaces.
std::array<std::string, 2> sql_for(const Layout& layout, Query query, std::size_t key_size,
                                   std::uint64_t changed) {
  std::vector<std::size_t> all(layout.names.size());
  std::iota(all.begin(), all.end(), 0);
  const auto name = [&](std::size_t column) { return concat("\"", layout.names[column], "\""); };
  const auto parameter = [](std::size_t column) { return concat("$", column + 1); };
  const auto equation = [&](std::size_t column) { return concat(name(column), " = ", parameter(column)); };
  const std::string table = concat("idempotency.", layout.table);
  const std::string columns = joined(all, ", ", name);

  std::size_t place = 0;
  const std::string by_key = joined(std::span(layout.key).first(key_size), " AND ", [&](std::size_t column) {
    return concat(name(column), " = ", parameter(place++));
  });
  const std::string select =
      concat("SELECT ", columns, layout.optimistic ? ", xmin, ctid" : "", " FROM ", table, " WHERE ", by_key);
  // Under SERIALIZABLE, an index scan would lock its page and fail the writes of neighbouring rows.
  const std::string the_row = concat(joined(layout.key, " AND ", equation),
                                     layout.optimistic ? concat(" AND xmin = ", parameter(all.size()),
                                                                " AND ctid = ", parameter(all.size() + 1))
                                                       : "");
  std::vector<std::size_t> rest = all;
  std::erase_if(rest, [&](std::size_t column) { return std::ranges::count(layout.key, column) != 0; });

  switch (query) {
    case Query::select:
      return {concat(select, " ORDER BY ", joined(layout.key, ", ", name))};
    case Query::select_latest:
      // An answer that writes nothing must still wait for the standby of the row's node.
      return {select, select + " AND idempotency.make_durable()"};
    case Query::lock:  // A shard move waits for a write, but would leave a mere row lock behind.
      return {select + " FOR NO KEY UPDATE",
              concat("UPDATE ", table, " SET ", name(rest.back()), " = ", name(rest.back()), " WHERE ",
                     by_key, " RETURNING ", columns)};
    case Query::try_lock:
      return {select + " FOR NO KEY UPDATE SKIP LOCKED"};
    case Query::insert:
    case Query::insert_if_absent:
      // With a conflict target, this raises a unique violation during REINDEX CONCURRENTLY.
      return {concat("INSERT INTO ", table, " (", columns, ") VALUES (", joined(all, ", ", parameter), ")",
                     query == Query::insert ? "" : " ON CONFLICT DO NOTHING")};
    case Query::update:
      if (changed == 0) changed = std::uint64_t{1} << rest.back();
      std::erase_if(rest, [&](std::size_t column) { return (changed >> column & 1) == 0; });
      return {concat("UPDATE ", table, " SET ", joined(rest, ", ", equation), " WHERE ", the_row)};
    default:
      return {concat("DELETE FROM ", table, " WHERE ", the_row)};
  }
}

Statement& statement_for(Layout& layout, Query query, std::size_t key_size, std::uint64_t changed = 0) {
  auto& [sql, statement] = layout.statements[{static_cast<int>(query), key_size, changed}];
  if (sql.front().empty()) {
    sql = sql_for(layout, query, key_size, changed);
    statement = {sql.front().c_str(), sql.back().empty() ? nullptr : sql.back().c_str()};
  }
  return statement;
}

// Under READ COMMITTED a statement's own snapshot is the latest.
Snapshot latest_snapshot() {
  return IsolationUsesXactSnapshot() ? guarded(GetLatestSnapshot) : InvalidSnapshot;
}

std::vector<Oid> types_with_version(const Layout& layout) {
  std::vector<Oid> types = layout.types;
  if (layout.optimistic) types.insert(types.end(), {XIDOID, TIDOID});
  return types;
}

}  // namespace

RowVersion blank_version(std::size_t width) {
  auto* datums = static_cast<Datum*>(palloc0(width * (sizeof(Datum) + sizeof(bool))));
  return {datums, reinterpret_cast<bool*>(datums + width)};
}

std::vector<RowVersion> read_rows(Layout& layout, Query query, UntypedTable::Key key) {
  std::vector<Oid> key_types;
  for (const std::size_t column : std::span(layout.key).first(key.size()))
    key_types.push_back(layout.types[column]);
  const std::array<bool, INDEX_MAX_KEYS> no_nulls{};
  const std::vector<Oid> types = types_with_version(layout);
  MemoryContext lasting = CurrentMemoryContext;

  Session session;
  const Rows rows =
      session.execute(statement_for(layout, query, key.size()), {key_types, key.data(), no_nulls.data()},
                      query == Query::select_latest ? latest_snapshot() : InvalidSnapshot);
  std::vector<RowVersion> versions(rows.size());
  for (std::size_t row = 0; RowVersion & version : versions) {
    version = guarded([&] {
      MemoryContext previous = MemoryContextSwitchTo(lasting);
      const RowVersion blank = blank_version(types.size());
      MemoryContextSwitchTo(previous);
      return blank;
    });
    rows.read_copy(row++, types, version.datums, version.nulls);
    if (!layout.optimistic) continue;
    version.writer = DatumGetTransactionId(version.datums[layout.types.size()]);
    version.place = *reinterpret_cast<ItemPointer>(DatumGetPointer(version.datums[layout.types.size() + 1]));
  }
  return versions;
}

bool write_row(Layout& layout, Query query, const Datum* datums, const bool* nulls, const RowVersion& old) {
  const std::size_t width = layout.types.size();
  const std::vector<Oid> types = types_with_version(layout);
  Session session;
  const RowVersion all = guarded([&] { return blank_version(width + 2); });
  std::copy_n(datums, width, all.datums);
  std::copy_n(nulls, width, all.nulls);
  all.datums[width] = TransactionIdGetDatum(old.writer);
  all.datums[width + 1] = PointerGetDatum(&old.place);
  const Rows written =
      session.execute(statement_for(layout, query, 0, old.changed), {types, all.datums, all.nulls},
                      layout.optimistic ? latest_snapshot() : InvalidSnapshot);
  guarded(CommandCounterIncrement);
  return !written.empty();
}

}  // namespace idem::pg
