// Single rows of the extension's tables, by their primary keys. Set work is SQL.
//
// There are two ways to do each thing, and both come from the row's declaration. While a table is as
// installed, table.cpp goes straight to the table and index access methods. Otherwise table_sql.cpp runs kept
// statements, which respect whatever has been added, and which Citus can route. The access methods check
// nothing for themselves: each entry point refuses read-only transactions, recovery and parallel mode.
#pragma once

#include "pg/row.h"
#include "pg/table_shape.h"

namespace idem::pg {

// One version of a row, as its declared columns. It lives in the memory context that it was read in.
struct RowVersion {
  Datum* datums = nullptr;
  bool* nulls = nullptr;
  ItemPointerData place{};
  TransactionId writer = InvalidTransactionId;
  std::uint64_t changed = 0;  // a bit for each column that we have changed since the row was read
};

enum class Use { read, write };
enum class Wait { no, yes };

// The part of Table that doesn't depend on the row's type.
class UntypedTable : Scoped {
 public:
  using Key = std::span<const Datum>;  // the primary key, or its first columns

  // The lock lasts until the transaction ends, as a statement's would. Opening for a write makes the
  // transaction durable.
  UntypedTable(Layout& layout, Use use);
  ~UntypedTable() noexcept(false);

  [[nodiscard]] const TableShape& shape() const { return layout_.shape; }

  // As a SELECT in this transaction would see them, in the order of the key.
  std::vector<RowVersion> find(Key key);
  // As a SELECT that began now would, whatever the isolation level.
  std::vector<RowVersion> find_latest(Key key);
  // As FOR NO KEY UPDATE would. With no wait, there is nothing if another transaction has it.
  std::optional<RowVersion> lock(Key key, Wait wait);
  // False if the row has changed since it was read. Only an optimistic table is spared 40001 for that.
  bool remove(const RowVersion& old);

 protected:
  struct Fields {
    const Datum* datums;
    const bool* nulls;
  };

  // For a key that the caller's lock has kept free. If it is taken all the same, that is false or 40001.
  bool insert(Fields row);
  // As INSERT ... ON CONFLICT DO NOTHING: it waits for an uncommitted twin, and is false if there is one.
  bool insert_if_absent(Fields row);
  bool update(RowVersion& old, Fields row);

  // Call these guarded. The first puts each version that the snapshot sees into slot(), and calls `visit`.
  void each_version(Key key, Snapshot snapshot, const std::function<void()>& visit);
  RowVersion copy_version();
  TupleTableSlot* slot();
  [[nodiscard]] Relation relation() const { return table_; }
  void require_scannable();

 private:
  [[nodiscard]] bool can_store(Fields row) const;
  [[nodiscard]] std::uint64_t differences(const RowVersion& old, Fields row) const;
  bool has_moved(RowVersion& old);
  TupleTableSlot* slot_with(Fields row);
  ResultRelInfo* open_indexes(bool speculative);

  Layout& layout_;
  LOCKMODE lock_;
  Relation table_;
  bool direct_;
  Relation primary_key_ = nullptr;
  TupleTableSlot* slot_ = nullptr;
  EState* executor_ = nullptr;
  ResultRelInfo* target_ = nullptr;
  bool speculative_ = false;  // whether target_ is ready for that kind of insertion
};

// A key's columns, converted. It must outlive the call that it is passed to.
template <class... T>
auto key_of(const T&... columns) {
  return values_of(columns...).datums;
}

template <class Row>
class Table : public UntypedTable {
 public:
  explicit Table(Use use) : UntypedTable(layout(), use) {}

  static Row row_of(const RowVersion& version) { return row_from<Row>(version.datums, version.nulls); }

  bool insert(const Row& row) { return UntypedTable::insert(fields_of(values_in(row))); }
  bool insert_if_absent(const Row& row) { return UntypedTable::insert_if_absent(fields_of(values_in(row))); }
  // A locked row can be written again through the same `old`. An optimistic table's must be read anew.
  bool update(RowVersion& old, const Row& row) {
    return UntypedTable::update(old, fields_of(values_in(row)));
  }

 private:
  static_assert(width_of<Row> <= 64, "RowVersion::changed has a bit for each column");

  static Fields fields_of(const Values<width_of<Row>>& values) {
    return {values.datums.data(), values.nulls.data()};
  }

  static Layout& layout() {
    static Layout declared = [] {
      Layout found;
      found.table = Row::table;
      Row row{};
      each_column(row, [&](const auto& column, std::size_t /*index*/) {
        found.names.push_back(column.name);
        found.types.push_back(column.type);
      });
      for (const std::string_view name : Row::key)
        found.key.push_back(std::ranges::find(found.names, name) - found.names.begin());
      found.optimistic = requires { Row::optimistic; };
      return found;
    }();
    return declared;
  }
};

}  // namespace idem::pg
