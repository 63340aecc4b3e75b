#include "pg/distribution.h"

#include "pg/call.h"
#include "pg/session.h"
#include "pg/transaction.h"

namespace idem::pg {
namespace {

Oid known_table = InvalidOid;
bool known_answer = false;
planner_hook_type next_planner = nullptr;
const Query* whole_statement = nullptr;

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

Datum make_call_durable(Call& call) {
  make_durable();
  return call.value(true);
}

// A subquery that is about to be flattened looks like a whole statement in every other way.
PlannedStmt* note_statement(Query* query, const char* text, int options, ParamListInfo parameters) {
  const Query* outer = whole_statement;
  whole_statement = query;
  PlannedStmt* plan = next_planner(query, text, options, parameters);
  whole_statement = outer;
  return plan;
}

bool is_constant(const void* node) { return IsA(node, Const); }

// Citus delegates more than it safely can. It crashes on a NULL scope and on a subquery that the planner has
// flattened, and it evaluates the rest of the statement under the worker's settings. Call guarded.
bool is_safe_to_delegate(const PlannerInfo* planner, const FuncExpr& call) {
  if (planner == nullptr || planner->parse == nullptr || planner->parse != whole_statement) return false;
  const Query& query = *planner->parse;
  if (query.cteList != NIL || query.hasSubLinks || list_length(query.rtable) != 1) return false;
  const RTEKind source = static_cast<RangeTblEntry*>(linitial(query.rtable))->rtekind;
  if (source == RTE_FUNCTION && contain_mutable_functions(reinterpret_cast<Node*>(query.targetList)))
    return false;
  for (int index = 0; index < list_length(call.args); ++index) {
    if (!is_constant(list_nth(call.args, index))) return false;
  }
  return (source == RTE_FUNCTION || source == RTE_RESULT) &&
         !static_cast<Const*>(linitial(call.args))->constisnull;
}

// The planner asks this before Citus sees the call. Citus delegates only if the scope is a bare constant.
Datum limit_delegation(FunctionCallInfo info) {
  const auto* request = reinterpret_cast<SupportRequestSimplify*>(DatumGetPointer(info->args[0].value));
  if (request->type != T_SupportRequestSimplify || !is_distributed()) return 0;
  return guarded([&]() -> Datum {
    if (!is_constant(linitial(request->fcall->args)) || is_safe_to_delegate(request->root, *request->fcall))
      return 0;
    auto* call = static_cast<FuncExpr*>(copyObjectImpl(request->fcall));
    CoalesceExpr* scope = makeNode(CoalesceExpr);
    scope->coalescetype = TEXTOID;
    scope->coalescecollid = DEFAULT_COLLATION_OID;
    scope->args = lappend(NIL, linitial(call->args));
    linitial(call->args) = scope;
    return PointerGetDatum(call);
  });
}

}  // namespace

void watch_citus_planner() {
  if (planner_hook == nullptr || GetConfigOption("citus.version", true, false) == nullptr) return;
  next_planner = planner_hook;
  planner_hook = note_statement;
}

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
IDEM_FUNCTION(idem_make_durable, idem::pg::make_call_durable)
IDEM_FUNCTION(idem_is_worker_node, idem::pg::report_worker_node)

// Not an IDEM_FUNCTION: it reads no table, and runs each time a call is planned.
extern "C" {
PGDLLEXPORT Datum idem_limit_delegation(PG_FUNCTION_ARGS);
PG_FUNCTION_INFO_V1(idem_limit_delegation);
Datum idem_limit_delegation(PG_FUNCTION_ARGS) {
  return idem::pg::enter([fcinfo] { return idem::pg::limit_delegation(fcinfo); });
}
}
