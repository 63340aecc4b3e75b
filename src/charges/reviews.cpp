// idempotency.reviews and idem_review_resolve.
#include "charges/arguments.h"
#include "core/charges/resolutions.h"
#include "maintenance/launcher.h"
#include "pg/transaction.h"
#include "webhooks/inbox.h"

namespace idem::charges {
namespace {

using pg::null_if_empty;

Datum list_reviews(pg::Call& call) {
  const StoredCharge charge = read_charge(charge_id_of(call)).value_or(StoredCharge{});
  const Ledger ledger(charge);
  call.begin_rows();
  for (const Review& review : due_reviews(ledger, pg::now())) {
    call.add_row(review.id, review.kind,
                 review.operation != nullptr ? std::optional(review.operation->family) : std::nullopt,
                 null_if_empty(review.ref), review.amount, null_if_empty(review.acquirer),
                 null_if_empty(review.acquirer_ref), review.since, advice_for(review.kind),
                 null_if_empty(review.currency.empty() ? charge.currency : review.currency),
                 std::string_view(review.pages ? "page" : "ticket"));
  }
  return pg::Call::nothing();
}

Datum resolve(pg::Call& call) {
  static pg::Statement sign_note{"SELECT jsonb_build_object('note', $1, 'by', session_user)"};
  maintenance::begin_write("idem_review_resolve()");
  const ChargeId id = charge_id_of(call);
  const auto review_id = call.required<EntryNumber>(2, "review_id");
  if (call.required<std::string_view>(3, "note").empty()) {
    throw Error(sqlstate::invalid_value, "note is empty; say what was checked and what was found");
  }
  const std::optional<pg::Text> note = pg::Payload(TEXTOID, call.argument(3), "note").as_text();
  const Finding finding{call.choice<Event>(4, "what_happened", is_fact), call.optional<Money>(5)};

  ChargeStore charges;
  std::optional<StoredCharge> charge = charges.lock(id);
  if (!charge) throw no_such_charge(id);
  const Decision decision =
      charges.submit(*charge, {resolution_of(*charge, review_id, finding)},
                     {.details = charges.session().run(sign_note, note).scalar<pg::Json>()});
  const Totals totals = collect_waiting_facts(charges, *charge) ? Ledger(*charge).totals : decision.totals;
  return call.row(charge->state(totals), totals.authorized, totals.captured, totals.refunded,
                  totals.refund_pending, charge->version);
}

}  // namespace
}  // namespace idem::charges

IDEM_FUNCTION(idem_reviews_of, idem::charges::list_reviews)
IDEM_FUNCTION(idem_review_resolve, idem::charges::resolve)
