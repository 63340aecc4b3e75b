#include "pg/table_shape.h"

#include "pg/distribution.h"

namespace idem::pg {
namespace {

std::vector<Layout*> layouts_in_use;
std::uint64_t changes_seen = 0;

void forget_table(Datum /*unused*/, Oid changed) {
  ++changes_seen;
  for (Layout* layout : layouts_in_use) {
    if (changed == InvalidOid || changed == layout->known_table) layout->known_table = InvalidOid;
  }
}

// The functions down to open_known call the server unguarded.

// A test of a column, or several, calls no function.
bool are_plain_tests(const List* tests) {
  for (int i = 0; i < list_length(tests); ++i) {
    const auto* test = static_cast<const Node*>(list_nth(tests, i));
    if (!IsA(test, Var) && !(IsA(test, NullTest) && IsA(reinterpret_cast<const NullTest*>(test)->arg, Var)))
      return false;
  }
  return true;
}

// Any other index runs the user's code, which needs a pinned search_path, or makes its own conflicts.
bool has_only_plain_indexes(Relation table, const Layout& layout) {
  List* indexes = RelationGetIndexList(table);
  bool plain = true;
  bool has_key = false;
  for (int i = 0; i < list_length(indexes); ++i) {
    Relation index = index_open(list_nth_oid(indexes, i), AccessShareLock);
    plain = plain && !index->rd_index->indisexclusion && RelationGetIndexExpressions(index) == NIL &&
            are_plain_tests(RelationGetIndexPredicate(index)) &&
            (!index->rd_index->indisunique || is_on_the_key(index, layout));
    has_key = has_key || index->rd_index->indisprimary;
    index_close(index, AccessShareLock);
  }
  return plain && has_key;
}

bool is_as_installed(Relation table, const Layout& layout) {
  const Form_pg_class entry = table->rd_rel;
  TupleDesc columns = RelationGetDescr(table);
  return table->rd_tableam == GetHeapamTableAmRoutine() && table->trigdesc == nullptr &&
         table->rd_rules == nullptr && !entry->relrowsecurity && !entry->relhassubclass &&
         !entry->relispartition && columns->natts == std::ssize(layout.names) && columns->constr != nullptr &&
         columns->constr->num_check == 0 && has_only_plain_indexes(table, layout);
}

// Taking the lock is what brings news of a change.
Relation open_known(const Layout& layout, LOCKMODE lock) {
  if (!OidIsValid(layout.known_table)) return nullptr;
  Relation table = try_table_open(layout.known_table, lock);
  if (table == nullptr || OidIsValid(layout.known_table)) return table;
  table_close(table, lock);
  return nullptr;
}

std::vector<AttrNumber> find_attributes(TupleDesc columns, const Layout& layout) {
  std::vector<AttrNumber> attributes;
  for (std::size_t index = 0; index < layout.names.size(); ++index) {
    const int number = SPI_fnumber(columns, layout.names[index]);
    if (number <= 0 || TupleDescAttr(columns, number - 1)->atttypid != layout.types[index])
      throw mismatched_installation();
    attributes.push_back(static_cast<AttrNumber>(number));
  }
  return attributes;
}

}  // namespace

bool is_on_the_key(Relation index, const Layout& layout) {
  const int2vector& columns = index->rd_index->indkey;
  return std::ranges::equal(std::span(columns.values, columns.dim1), layout.key, {}, {},
                            [&](std::size_t column) { return layout.shape.attributes[column]; });
}

Relation open_table(Layout& layout, LOCKMODE lock) {
  if (Relation table = guarded([&] { return open_known(layout, lock); })) return table;

  if (layouts_in_use.empty()) guarded([] { CacheRegisterRelcacheCallback(forget_table, 0); });
  if (std::ranges::count(layouts_in_use, &layout) == 0) layouts_in_use.push_back(&layout);
  layout.known_table = InvalidOid;
  Relation table = guarded(
      [&] { return table_openrv(makeRangeVar(pstrdup("idempotency"), pstrdup(layout.table), -1), lock); });
  // News that arrives while the shape is being read must not be overwritten.
  const std::uint64_t changes_before = changes_seen;
  TableShape& shape = layout.shape;
  shape.attributes = find_attributes(RelationGetDescr(table), layout);
  shape.distributed = is_distributed();
  shape.row_security = table->rd_rel->relrowsecurity;
  shape.as_installed = !shape.distributed && guarded([&] { return is_as_installed(table, layout); });
  if (changes_seen == changes_before) layout.known_table = RelationGetRelid(table);
  return table;
}

}  // namespace idem::pg
