// idem_charge_lookup and idem_charge_operations.
#include "charges/charge_store.h"
#include "core/charges/listing.h"
#include "pg/transaction.h"

namespace idem::charges {
namespace {

using pg::null_if_empty;

Datum lookup(pg::Call& call) {
  const std::optional<StoredCharge> charge = read_charge(charge_id_of(call));
  if (!charge || !charge->terms || charge->purged) return call.no_row();
  const Ledger ledger(*charge);
  const std::vector<Review> reviews = due_reviews(ledger, pg::now());
  const bool unknown = std::ranges::count(reviews, ReviewKind::unanswered, &Review::kind) != 0 ||
                       std::ranges::any_of(ledger.operations, [&](const Operation& operation) {
                         return ledger.is_unknown(operation, pg::now());
                       });
  Tally surplus_captured, surplus_returned;
  for (const Hold& hold : ledger.holds.all) {
    if (hold.own) continue;
    surplus_captured += hold.captures;
    surplus_returned += {.done = hold.refunds.done + hold.disputes.done};
  }
  const Totals& totals = ledger.totals;
  return call.row(totals.state, totals.authorized, totals.captured, totals.refunded, totals.refund_pending,
                  totals.settled, charge->version, unknown, !reviews.empty(), ledger.capturable(),
                  ledger.refundable(), ledger.disputes.taken(), totals.amount, charge->currency,
                  ledger.terms.auto_capture, charge->card_brand, charge->country, charge->acquirers,
                  charge->downstream_key, charge->trace_id, charge->metadata, charge->created_at,
                  charge->entries.back().at, surplus_captured.done, surplus_returned.done);
}

Datum operations(pg::Call& call) {
  const std::optional<StoredCharge> charge = read_charge(charge_id_of(call));
  call.begin_rows();
  if (!charge) return pg::Call::nothing();
  for (const ListedOperation& row : list_operations(Ledger(*charge), pg::now())) {
    const bool commanded = row.command != nullptr;
    call.add_row(row.kind, null_if_empty(row.ref), row.status, row.amount, row.final, commanded,
                 null_if_empty(row.acquirer), null_if_empty(row.acquirer_ref),
                 commanded ? row.command->provider_key : std::nullopt, row.first->at, row.last->at,
                 null_if_empty(row.currency.empty() ? charge->currency : row.currency), row.surplus);
  }
  return pg::Call::nothing();
}

}  // namespace
}  // namespace idem::charges

IDEM_FUNCTION(idem_charge_lookup, idem::charges::lookup)
IDEM_FUNCTION(idem_charge_operations, idem::charges::operations)
