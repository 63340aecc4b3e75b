// Kept SQL statements.
#pragma once

#include "pg/datum.h"
#include "pg/settings.h"

namespace idem::pg {

// Prepared on first use, with the types of that use's arguments, and kept for the life of the process.
struct Statement {
  const char* sql;
  const char* distributed_sql = nullptr;  // where Citus needs it said another way
  SPIPlanPtr plan = nullptr;
  bool planned_as_distributed = false;
};

// A statement's result. It, and views of its values, last until the Session ends.
class Rows {
 public:
  Rows() = default;
  Rows(SPITupleTable* table, std::uint64_t count) : table_(table), count_(count) {}

  // Rows returned, or else rows changed.
  [[nodiscard]] std::size_t size() const { return count_; }
  [[nodiscard]] bool empty() const { return count_ == 0; }

  [[nodiscard]] HeapTuple tuple(std::size_t row) const;
  [[nodiscard]] TupleDesc columns() const { return table_->tupdesc; }

  // Reads a row's columns. A NULL read into a string leaves it empty.
  template <class... T>
  void read_into(std::size_t row, T&... fields) const {
    Values<sizeof...(T)> values;
    read(tuple(row), types_of<T...>, values.datums.data(), values.nulls.data());
    std::size_t column = 0;
    ((fields = values.template get<T>(column++)), ...);
  }

  template <class T>
  [[nodiscard]] T scalar() const {
    T value{};
    read_into(0, value);
    return value;
  }

  // Fills in the columns of a row, which must have these types, with values that outlive the Session.
  void read_copy(std::size_t row, std::span<const Oid> types, Datum* datums, bool* nulls) const;

 private:
  void read(HeapTuple source, std::span<const Oid> types, Datum* datums, bool* nulls) const;

  SPITupleTable* table_ = nullptr;
  std::uint64_t count_ = 0;
};

struct Arguments {
  std::span<const Oid> types;
  const Datum* datums;
  const bool* nulls;
};

class Session : Scoped {
 public:
  Session();
  ~Session() noexcept(false);

  template <class... T>
  Rows run(Statement& statement, const T&... arguments) {
    const auto values = values_of(arguments...);
    return execute(statement, {types_of<T...>, values.datums.data(), values.nulls.data()});
  }

  // Without a snapshot, the statement sees what the transaction's isolation level lets it see.
  Rows execute(Statement& statement, const Arguments& arguments, Snapshot snapshot = InvalidSnapshot);

 private:
  PinnedSettings pinned_;
};

// For statements that take a batch from the start of an index. Any other plan reads all that is left each
// time.
PinnedSettings in_index_order();

// Holds what the server allocates during one turn of a long loop.
class ScratchMemory : Scoped {
 public:
  ScratchMemory();
  ~ScratchMemory() noexcept(false);

 private:
  MemoryContext scratch_;
  MemoryContext previous_;
};

}  // namespace idem::pg
