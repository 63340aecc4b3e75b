// What has been done to idempotency.keys since it was installed. Cached until the table or its indexes
// change.
#pragma once

#include "pg/boundary.h"

namespace idem::keys {

struct TableShape {
  // Nothing was added that only the executor would respect: a trigger, rule, policy, constraint or column.
  bool as_installed = false;
  bool row_security = false;
  // Citus keeps the rows elsewhere, and the local table is an empty shell.
  bool distributed = false;
};

struct OpenTable {
  Relation relation;
  TableShape shape;
};

bool is_on_scope_and_key(Relation index);

// Throws if the table isn't one that this library can read.
OpenTable open_key_table(LOCKMODE lock);

}  // namespace idem::keys
