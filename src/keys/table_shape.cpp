#include "keys/table_shape.h"

#include "keys/key_row.h"
#include "pg/distribution.h"
#include "pg/versions.h"

namespace idem::keys {
namespace {

Oid known_table = InvalidOid;
TableShape known_shape;
std::uint64_t changes_seen = 0;

void forget_table(Datum /*unused*/, Oid changed) {
  ++changes_seen;
  if (changed == InvalidOid || changed == known_table) known_table = InvalidOid;
}

// The functions down to open_by_name call the server unguarded.

// Any other index runs the user's code, which needs a pinned search_path, or makes its own conflicts.
bool has_only_plain_indexes(Relation table) {
  List* indexes = RelationGetIndexList(table);
  bool plain = true;
  for (int i = 0; i < list_length(indexes); ++i) {
    Relation index = index_open(list_nth_oid(indexes, i), AccessShareLock);
    plain = plain && !index->rd_index->indisexclusion && RelationGetIndexExpressions(index) == NIL &&
            RelationGetIndexPredicate(index) == NIL &&
            (!index->rd_index->indisunique || is_on_scope_and_key(index));
    index_close(index, AccessShareLock);
  }
  return plain;
}

bool has_only_installed_columns(TupleDesc columns) {
  using namespace column;
  constexpr std::array never_null{created_at, expires_at, sweep_at, attempt, scope, key};
  bool same = columns->natts == count && columns->constr != nullptr && columns->constr->num_check == 0;
  for (int i = 0; same && i < columns->natts; ++i) {
    const auto* column = TupleDescAttr(columns, i);
    same = column->attnotnull == (std::ranges::count(never_null, static_cast<Index>(i)) != 0);
  }
  return same;
}

TableShape shape_of(Relation table, bool distributed) {
  const Form_pg_class entry = table->rd_rel;
  return {.as_installed = !distributed && table->trigdesc == nullptr && table->rd_rules == nullptr &&
                          !entry->relrowsecurity && !entry->relhassubclass && !entry->relispartition &&
                          has_only_installed_columns(RelationGetDescr(table)) &&
                          has_only_plain_indexes(table),
          .row_security = entry->relrowsecurity,
          .distributed = distributed};
}

// Taking the lock is what brings news of a change.
Relation open_known(LOCKMODE lock) {
  if (!OidIsValid(known_table)) return nullptr;
  Relation table = try_table_open(known_table, lock);
  if (table == nullptr || OidIsValid(known_table)) return table;
  table_close(table, lock);
  return nullptr;
}

Relation open_by_name(LOCKMODE lock) {
  static bool registered = false;
  if (!registered) CacheRegisterRelcacheCallback(forget_table, 0);
  registered = true;
  return table_openrv(makeRangeVar(pstrdup("idempotency"), pstrdup("keys"), -1), lock);
}

}  // namespace

bool is_on_scope_and_key(Relation index) {
  const int2vector& columns = index->rd_index->indkey;
  return columns.dim1 == 2 && columns.values[0] == column::scope + 1 && columns.values[1] == column::key + 1;
}

OpenTable open_key_table(LOCKMODE lock) {
  if (Relation table = pg::guarded([&] { return open_known(lock); })) return {table, known_shape};

  known_table = InvalidOid;
  Relation table = pg::guarded([&] { return open_by_name(lock); });
  pg::require_columns(RelationGetDescr(table), column::types);
  if (table->rd_tableam != GetHeapamTableAmRoutine()) throw pg::mismatched_installation();
  // News that arrives while the shape is being read must not be overwritten.
  const std::uint64_t changes_before = changes_seen;
  const bool distributed = pg::is_distributed();
  known_shape = pg::guarded([&] { return shape_of(table, distributed); });
  if (changes_seen == changes_before) known_table = RelationGetRelid(table);
  return {table, known_shape};
}

}  // namespace idem::keys
