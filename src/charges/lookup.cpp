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
  if (!charge || !charge->terms || charge->purged) return call.no_row();
  NewCharge terms{};
  Time created_at;
  charges.session()
      .run(read_terms, id.scope, id.charge_id)
      .read_into(0, terms.card_brand, terms.country, terms.acquirers, terms.downstream_key, terms.metadata,
                 created_at);

  const Ledger ledger(*charge);
  const std::vector<Review> reviews = due_reviews(ledger, pg::now());
  const bool unknown = std::ranges::count(reviews, ReviewKind::unanswered, &Review::kind) != 0 ||
                       std::ranges::any_of(ledger.operations, [&](const Operation& operation) {
                         return ledger.is_unsettled(operation) &&
                                operation.call.state == CallState::unknown &&
                                (operation.call.is_unknown() || !operation.call.in_flight(pg::now()));
                       });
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
  const Ledger ledger(*charge);

  std::vector<const Operation*> order;
  for (const Operation& operation : ledger.operations) order.push_back(&operation);
  std::ranges::stable_sort(order, {},
                           [&](const Operation* operation) { return ledger.first_of(*operation).number; });

  for (const Operation* operation : order) {
    const Entry* first = &ledger.first_of(*operation);
    const Entry* last = operation->entries.empty() ? first : operation->entries.back();
    // After a failover, the approval to show is the one that the charge kept.
    const std::optional<Hold>& own = ledger.holds.own;
    const auto [acquirer, acquirer_ref] = own && own->operation == operation
                                              ? std::pair(own->acquirer, own->acquirer_ref)
                                              : std::pair(operation->acquirer, operation->acquirer_ref);
    const bool commanded = operation->command != nullptr;
    call.add_row(operation->family, null_if_empty(operation->ref), ledger.status_of(*operation),
                 operation->amount, operation->final, commanded, null_if_empty(acquirer),
                 null_if_empty(acquirer_ref), commanded ? operation->command->provider_key : std::nullopt,
                 first->at, last->at);
  }
  return pg::Call::nothing();
}

}  // namespace
}  // namespace idem::charges

IDEM_FUNCTION(idem_charge_lookup, idem::charges::lookup)
IDEM_FUNCTION(idem_charge_operations, idem::charges::operations)
