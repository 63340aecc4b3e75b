#include "pg/distribution.h"

#include "pg/call.h"
#include "pg/session.h"

namespace idem::pg {
namespace {

Oid known_table = InvalidOid;
bool known_answer = false;

void forget_answer(Datum /*unused*/, Oid changed) {
  if (changed == InvalidOid || changed == known_table) known_table = InvalidOid;
}

// Call guarded. A worker node's shell table has no trigger to give it away.
bool is_listed_by_citus(Oid table) {
  const Oid catalog_id = get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE);
  if (!OidIsValid(catalog_id)) return false;
  Relation catalog = table_open(catalog_id, AccessShareLock);
  ScanKeyData condition;
  ScanKeyInit(&condition, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));
  SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, nullptr, 1, &condition);
  const bool found = HeapTupleIsValid(systable_getnext(scan));
  systable_endscan(scan);
  table_close(catalog, AccessShareLock);
  return found;
}

Datum report_distributed(Call& call) { return call.value(is_distributed()); }

Datum report_worker_node(Call& call) { return call.value(is_worker_node()); }

// Citus hashes the argument of a call that it delegates without checking for NULL, and crashes. The planner
// asks a function's support function first.
Datum refuse_null_scope(FunctionCallInfo info) {
  const auto* request = reinterpret_cast<SupportRequestSimplify*>(DatumGetPointer(info->args[0].value));
  if (request->type != T_SupportRequestSimplify) return 0;
  const auto* scope = static_cast<Const*>(linitial(request->fcall->args));
  if (IsA(scope, Const) && scope->constisnull && is_distributed()) throw null_argument("scope");
  return 0;
}

}  // namespace

bool is_distributed() {
  if (OidIsValid(known_table)) return known_answer;
  guarded([] {
    static bool registered = false;
    if (!registered) CacheRegisterRelcacheCallback(forget_answer, 0);
    registered = true;
    const Oid table = get_relname_relid("keys", get_namespace_oid("idempotency", true));
    known_answer = is_listed_by_citus(table);
    known_table = table;
  });
  return known_answer;
}

bool is_worker_node() {
  static Statement ask{"SELECT NOT citus_is_coordinator()"};
  return is_distributed() && Session().run(ask).scalar<bool>();
}

void require_coordinator(std::string_view function) {
  if (!is_worker_node()) return;
  throw Error(sqlstate::wrong_installation, concat(function, " cannot run on a Citus worker node"),
              "Connect to the coordinator.");
}

}  // namespace idem::pg

IDEM_FUNCTION(idem_is_distributed, idem::pg::report_distributed)
IDEM_FUNCTION(idem_is_worker_node, idem::pg::report_worker_node)

// Not an IDEM_FUNCTION: it reads no table, and runs each time a call is planned.
extern "C" {
PGDLLEXPORT Datum idem_refuse_null_scope(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(idem_refuse_null_scope);
Datum idem_refuse_null_scope(PG_FUNCTION_ARGS) {
  return idem::pg::enter([fcinfo] { return idem::pg::refuse_null_scope(fcinfo); });
}
}
