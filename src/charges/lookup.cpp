// idem_charge_lookup and idem_charge_operations.
#include "charges/charge_store.h"
#include "core/reviews.h"
#include "pg/transaction.h"

namespace idem::charges {
namespace {

using pg::null_if_empty;

Datum lookup(pg::Call& call) {
  static pg::Statement read_terms{R"(
    SELECT card_brand, country, acquirers, downstream_key, metadata, created_at
    FROM idempotency.charges WHERE scope = $1 AND charge_id = $2)"};
  const ChargeId id = charge_id_of(call);
  ChargeStore charges;
  const std::optional<StoredCharge> charge = charges.read(id);
  if (!charge || !charge->terms) return call.no_row();
  NewCharge terms{};
  Time created_at;
  charges.session()
      .run(read_terms, id.scope, id.charge_id)
      .read_into(0, terms.card_brand, terms.country, terms.acquirers, terms.downstream_key, terms.metadata,
                 created_at);

  const Ledger ledger(charge->terms, charge->entries);
  const std::vector<Review> reviews = due_reviews(ledger, pg::now());
  const bool unknown = std::ranges::count(reviews, ReviewKind::unanswered, &Review::kind) != 0;
  const Totals& totals = ledger.totals;
  return call.row(totals.state, totals.authorized, totals.captured, totals.refunded, totals.refund_pending,
                  totals.settled, charge->version, unknown, !reviews.empty(), ledger.capturable(),
                  ledger.refundable(), ledger.disputed, ledger.terms.amount, charge->currency,
                  ledger.terms.auto_capture, terms.card_brand, terms.country, terms.acquirers,
                  terms.downstream_key, charge->trace_id, terms.metadata, created_at,
                  charge->entries.back().at);
}

Datum operations(pg::Call& call) {
  ChargeStore charges;
  const std::optional<StoredCharge> charge = charges.read(charge_id_of(call));
  call.begin_rows();
  if (!charge) return pg::Call::nothing();
  const Ledger ledger(charge->terms, charge->entries);

  // An automatic capture may have no entry of its own. It began with its approval.
  const auto first_of = [&](const Operation* operation) {
    return operation->entries.empty() ? ledger.holds.own.value().approval : operation->entries.front();
  };
  std::vector<const Operation*> order;
  for (const Operation& operation : ledger.operations) order.push_back(&operation);
  std::ranges::stable_sort(order, {},
                           [&](const Operation* operation) { return first_of(operation)->number; });

  for (const Operation* operation : order) {
    const Entry* first = first_of(operation);
    const Entry* last = operation->entries.empty() ? first : operation->entries.back();
    const bool commanded = operation->command != nullptr;
    call.add_row(operation->family, null_if_empty(operation->ref), ledger.status_of(*operation),
                 operation->amount, operation->final, commanded, null_if_empty(operation->acquirer),
                 null_if_empty(operation->acquirer_ref),
                 commanded ? operation->command->provider_key : std::nullopt, first->at, last->at);
  }
  return pg::Call::nothing();
}

}  // namespace
}  // namespace idem::charges

IDEM_FUNCTION(idem_charge_lookup, idem::charges::lookup)
IDEM_FUNCTION(idem_charge_operations, idem::charges::operations)
