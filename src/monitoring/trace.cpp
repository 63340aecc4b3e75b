// idem_trace_note. The search itself is SQL.
#include "core/base/trace_id.h"
#include "maintenance/launcher.h"
#include "pg/payload.h"
#include "pg/session.h"
#include "pg/transaction.h"

namespace idem::charges {
namespace {

Datum add_note(pg::Call& call) {
  static pg::Statement insert{
      "INSERT INTO idempotency.trace_notes (trace_id, at, kind, summary, details) VALUES ($1, $2, $3, $4, "
      "$5)"};
  maintenance::begin_coordinator_write("idem_trace_note()");
  const pg::NullableText trace_id = call.trace_id(0);
  if (!trace_id) {
    throw Error(sqlstate::null_value, "trace_id must not be NULL or empty",
                "Pass one, or set idempotency.trace_id.");
  }
  const std::optional<pg::Text> summary = pg::Payload(TEXTOID, call.argument(1), "summary").as_text();
  if (!summary) throw pg::null_argument("summary");
  pg::Session().run(insert, trace_id, pg::now(), call.name(3, "kind"), summary,
                    pg::limited_json(call, 2, "details"));
  return pg::Call::nothing();
}

Datum trace_id_in(pg::Call& call) {
  return call.value(trace_id_of(call.required<std::string_view>(0, "text")));
}

}  // namespace
}  // namespace idem::charges

IDEM_FUNCTION(idem_trace_note, idem::charges::add_note)
IDEM_FUNCTION(idem_trace_id_of, idem::charges::trace_id_in)
