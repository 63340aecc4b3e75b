// What a row's struct declares, and what has been done to its table since it was installed.
#pragma once

#include <map>

#include "pg/session.h"

namespace idem::pg {

// Cached until relcache invalidation says that the table or one of its indexes has changed.
struct TableShape {
  // Nothing was added that only the executor would respect: a trigger, rule, policy, constraint or column.
  bool as_installed = false;
  bool row_security = false;
  bool distributed = false;  // Citus keeps the rows elsewhere, and the local table is an empty shell
  std::vector<AttrNumber> attributes;  // of the declared columns, which are found by name
};

// One for each kind of row, for the life of the process.
struct Layout {
  const char* table = nullptr;
  std::vector<const char*> names;
  std::vector<Oid> types;
  std::vector<std::size_t> key;
  // Its rows are written with no row lock, so a write names the version that it replaces, and may find it
  // gone.
  bool optimistic = false;

  Oid known_table = InvalidOid;
  TableShape shape;
  std::map<std::tuple<int, std::size_t, std::uint64_t>, std::pair<std::array<std::string, 2>, Statement>>
      statements;
};

// Also brings the layout's shape up to date. Throws if the table lacks a declared column.
Relation open_table(Layout& layout, LOCKMODE lock);

bool is_on_the_key(Relation index, const Layout& layout);

}  // namespace idem::pg
