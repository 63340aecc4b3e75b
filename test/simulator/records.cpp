#include "simulator/records.h"

namespace simulator {
namespace {

void mark_reviews(support::Connection& database, const std::string& scope, Records& records) {
  const support::Result rows =
      database.run("SELECT charge_id, ref FROM idempotency.reviews WHERE scope = $1", {scope});
  for (int row = 0; row < rows.size(); ++row)
    for (RecordedOperation& operation : records[rows.text("charge_id", row)].operations)
      if (operation.ref == rows.optional("ref", row)) operation.in_review = true;
}

}  // namespace

Records read_records(support::Connection& database, const std::string& scope) {
  // Fetched first, because Citus can't call a function on the rows of a distributed table.
  const std::string ids =
      database.value("SELECT ARRAY(SELECT charge_id FROM idempotency.charges WHERE scope = $1)", {scope});
  // The capture that auto_capture implies is no call of its own. It shows in the totals.
  const support::Result rows = database.run(
      "SELECT charge_id, c.authorized, c.captured, c.refunded, c.refund_pending, o.kind, o.ref, o.status,"
      " o.provider_key, replace(o.acquirer, $1 || '-', '') AS acquirer, o.acquirer_ref "
      "FROM unnest($2::text[]) charge_id, idem_charge_lookup($1, charge_id) c, idem_charge_operations($1, "
      "charge_id) o "
      "WHERE NOT (c.auto_capture AND o.kind = 'capture' AND NOT o.commanded)",
      {scope, ids});
  Records records;
  for (int row = 0; row < rows.size(); ++row) {
    const auto text = [&](const char* column) { return rows.optional(column, row).value_or(""); };
    RecordedCharge& charge = records[text("charge_id")];
    charge.authorized = rows.number("authorized", row);
    charge.captured = rows.number("captured", row);
    charge.refunded = rows.number("refunded", row);
    charge.refund_pending = rows.number("refund_pending", row);
    charge.operations.push_back({text("kind"), text("ref"), text("status"), text("provider_key"),
                                 text("acquirer"), text("acquirer_ref")});
  }
  mark_reviews(database, scope, records);
  return records;
}

}  // namespace simulator
