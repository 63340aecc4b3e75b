// idem_charge_create and idem_charge_transition.
#include "attempts/call_queue.h"
#include "charges/arguments.h"
#include "keys/claim_link.h"
#include "maintenance/launcher.h"
#include "pg/transaction.h"
#include "webhooks/inbox.h"

namespace idem::charges {
namespace {

constexpr std::size_t most_acquirers = 100;

std::optional<pg::TextArray> acquirers_of(const pg::Call& call, int index) {
  const auto array = call.optional<pg::TextArray>(index);
  if (!array) return {};
  const auto names = pg::text_elements(*array);
  if (names.empty() || names.size() > most_acquirers) {
    throw Error(sqlstate::invalid_value,
                concat("acquirers must name 1 to ", most_acquirers, ", or be NULL for any"));
  }
  for (const pg::NullableText& name : names) {
    if (!name) throw pg::null_argument("a name in acquirers");
    pg::require_name(*name, "a name in acquirers");
  }
  return array;
}

Datum create(pg::Call& call) {
  maintenance::begin_write("idem_charge_create()");
  const ChargeId id = charge_id_of(call);
  const Terms terms{checked_amount(call.required<Money>(2, "amount")),
                    call.required<bool>(4, "auto_capture")};
  NewCharge wanted{.amount = terms.amount,
                   .currency = currency_of(call.required<std::string_view>(3, "currency")).code,
                   .auto_capture = terms.auto_capture,
                   .card_brand = call.optional_name(5, "card_brand"),
                   .country = call.optional_name(6, "country"),
                   .acquirers = acquirers_of(call, 7),
                   .downstream_key = call.optional<Uuid>(8),
                   .trace_id = call.trace_id(9),
                   .metadata = pg::limited_json(call, 10, "metadata"),
                   .created_at = pg::now()};
  using namespace std::string_view_literals;
  ChargeStore charges;
  const std::optional<keys::ClaimLink> claim =
      keys::find_claim(charges.session(), wanted.downstream_key, id.scope);
  if (claim) {
    wanted.claim_scope = claim->scope;
    wanted.claim_key = claim->key;
    wanted.claimed_at = claim->claimed_at;
    wanted.downstream_key = claim->downstream_key;
    if (!wanted.trace_id) wanted.trace_id = pg::null_if_empty(claim->trace_id);
  }
  if (insert_charge(id, wanted)) return call.row("created"sv, ChargeState::created);

  StoredCharge charge = charges.lock_or_reserve(id);
  if (!charge.terms) {
    charges.fill_in(charge, wanted);
    collect_waiting_facts(charges, charge);
    return call.row("created"sv, Ledger(charge).totals.state);
  }
  const bool same = charge.terms == terms && charge.currency == wanted.currency;
  return call.row(same ? "duplicate"sv : "mismatch"sv, charge.state(Ledger(charge).totals));
}

Request request_of(const pg::Call& call) {
  const auto event =
      call.choice<Event>(2, "event", [](Event other) { return role_of(other) != Role::internal; });
  if (!event) throw pg::null_argument("event");
  const Request request{.entry = {.event = *event,
                                  .ref = call.optional_name(3, "ref").value_or(""),
                                  .acquirer = optional_label(call, 8, "acquirer").value_or(""),
                                  .acquirer_ref = optional_label(call, 9, "acquirer_ref").value_or(""),
                                  .amount = call.optional<Money>(4),
                                  .final = call.required<bool>(7, "final"),
                                  .occurred_at = call.optional<Time>(13)},
                        .expected_state = call.choice<ChargeState>(5, "expected_state"),
                        .expected_version = call.optional<std::int64_t>(6)};
  check_request(request.entry);
  return request;
}

Datum transition(pg::Call& call) {
  maintenance::begin_write("idem_charge_transition()");
  const ChargeId id = charge_id_of(call);
  Request request = request_of(call);
  const EntryNotes notes = notes_of(call, 10);

  ChargeStore charges;
  StoredCharge charge =
      is_fact(request.entry.event) ? charges.lock_or_reserve(id) : charges.lock(id).value_or(StoredCharge{});
  request.overloaded = request.entry.event == Event::authorize && charge.uses_queue &&
                       retry_queue_is_full(charges.session(), id.scope);
  const Decision decision = charges.submit(charge, request, notes);
  const Totals totals =
      decision.entry && collect_waiting_facts(charges, charge) ? Ledger(charge).totals : decision.totals;
  return call.row(decision.outcome, pg::null_if_empty(decision.reason.text), charge.state(totals),
                  totals.authorized, totals.captured, totals.refunded, totals.refund_pending, charge.version,
                  pg::null_if_empty(decision.reason.code));
}

}  // namespace
}  // namespace idem::charges

IDEM_FUNCTION(idem_charge_create, idem::charges::create)
IDEM_FUNCTION(idem_charge_transition, idem::charges::transition)
