// For update scripts: brings one stored charge into line with this version's rules.
#include "attempts/call_queue.h"
#include "core/charges/reversals.h"
#include "core/charges/revision.h"

namespace idem::charges {
namespace {

struct StoredBooks {
  Summary summary;
  std::vector<std::string> queued;
};

StoredBooks read_books(pg::Session& session, const StoredCharge& charge) {
  static pg::Statement read_queue{
      "SELECT ref FROM idempotency.call_queue WHERE scope = $1 AND charge_id = $2 ORDER BY ref"};
  const ChargeId& id = charge.id;
  StoredBooks books{charge.summary, {}};
  books.summary.totals.state = charge.stored_state.value_or(ChargeState::created);
  books.summary.totals.amount = charge.amount.value_or(0);
  const pg::Rows rows = session.run(read_queue, id.scope, id.charge_id);
  for (std::size_t row = 0; row < rows.size(); ++row) rows.read_into(row, books.queued.emplace_back());
  return books;
}

// A dispute may now be for more than its charge.
void admit_larger_disputes(pg::Session& session, StoredCharge& charge) {
  static pg::Statement admit{R"(
    UPDATE idempotency.charge_history SET mismatched = false WHERE scope = $1 AND charge_id = $2 AND entry = $3)"};
  for (Entry& entry : charge.entries) {
    if (!entry.mismatched || !entry.currency.empty() || family_of(entry.event) != Family::dispute) continue;
    entry.mismatched = false;
    session.run(admit, charge.id.scope, charge.id.charge_id, entry.number);
  }
}

// The entries move no total by themselves, so none of them reaches the feed.
Datum revise(pg::Call& call) {
  const ChargeId id = charge_id_of(call);
  ChargeStore charges;
  StoredCharge charge = charges.lock(id).value();
  const StoredBooks stored = read_books(charges.session(), charge);
  const Money refundable = once_refundable(charge, stored.summary.totals);
  admit_larger_disputes(charges.session(), charge);
  const Charge before = charge;
  const Ledger ledger(before);
  const Revision revision = revision_of(ledger, stored.summary.totals, refundable,
                                        charge.uses_queue ? std::optional(stored.queued) : std::nullopt);
  const Summary summary = summary_of(ledger, reviews_of(ledger));

  // A command that expects the old version was decided on the old totals.
  const bool totals_differ = summary.totals != stored.summary.totals;
  if (totals_differ) ++charge.version;
  for (const std::string& ref : revision.newly_owed)
    charges.submit(charge, {{.event = Event::revised, .ref = ref}});
  if (revision.rise > 0) charges.submit(charge, {{.event = Event::revised, .amount = revision.rise}});
  for (const std::string& ref : change_in_work(stored.queued, work_of(ledger)).closed) {
    unqueue(id, ref);
    // A note on the surplus may have counted on this reversal.
    const EntryNumber approval = approval_reversed_by(ref);
    const bool was_noted = std::ranges::any_of(ledger.holds.all, [&](const Hold& hold) {
      return hold.is_reported_by(approval) && outstanding(hold) > 0 && !hold.resolutions.empty();
    });
    if (was_noted) charges.submit(charge, {{.event = Event::revised, .parent = approval}});
  }
  if (charge.entries.size() == before.entries.size()) {
    if (totals_differ) charges.submit(charge, {{.event = Event::revised}});
    if (!totals_differ && summary != stored.summary) save(charge, summary);
  }
  return pg::Call::nothing();
}

}  // namespace
}  // namespace idem::charges

IDEM_FUNCTION(idem_revise_charge, idem::charges::revise)
