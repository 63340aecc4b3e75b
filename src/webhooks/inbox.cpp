#include "webhooks/inbox.h"

#include <set>

#include "attempts/acquirers.h"
#include "core/base/text.h"
#include "pg/columns.h"
#include "pg/distribution.h"
#include "pg/transaction.h"

namespace idem::charges {
namespace {

using pg::null_if_empty;

pg::Statement find_by_key{
    "SELECT scope, charge_id FROM idempotency.charge_history WHERE provider_key = $1 LIMIT 1"};

// OFFSET keeps a plan made for tiny tables from becoming a join, but Citus can't push it down.
#define NAMING_CHARGES(column, fence)                                                \
  "SELECT DISTINCT scope, charge_id FROM idempotency.charge_history h WHERE " column \
  " = $1 "                                                                           \
  "AND coalesce(acquirer = $2, true) AND EXISTS (SELECT FROM idempotency.charges c " \
  "WHERE (c.scope, c.charge_id) = (h.scope, h.charge_id) AND c.amount IS NOT NULL " fence ") LIMIT 2"
pg::Statement find_by_reference{NAMING_CHARGES("acquirer_ref", "OFFSET 0"),
                                NAMING_CHARGES("acquirer_ref", "")};
pg::Statement find_by_authorization{NAMING_CHARGES("authorization_id", "OFFSET 0"),
                                    NAMING_CHARGES("authorization_id", "")};

#define FACT_COLUMNS                                                                               \
  "acquirer, endpoint, event_id, event_type, fact, acquirer_ref, amount, currency, provider_key, " \
  "payment_ref, "                                                                                  \
  "authorization_id, response_code, quirk, stage, occurred_at"

pg::Statement keep_fact{
    "INSERT INTO idempotency.waiting_facts (" FACT_COLUMNS
    ", received_at, retry_at, unmatched_at"
    ") VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $16, $17)"};

pg::Statement lock_naming{
    "SELECT id, " FACT_COLUMNS
    " FROM idempotency.waiting_facts WHERE names && $1 ORDER BY id FOR UPDATE SKIP LOCKED"};

pg::Statement lock_due{
    "SELECT id, " FACT_COLUMNS
    " FROM idempotency.waiting_facts WHERE retry_at <= $1 ORDER BY retry_at LIMIT $2 FOR UPDATE SKIP LOCKED"};

pg::Statement forget_fact{"DELETE FROM idempotency.waiting_facts WHERE id = $1"};

// Each wait is as long as all before it. The retries end with the deadline, but a charge that turns up
// later still collects the fact. On Citus it can't, so there they go on.
pg::Statement postpone{R"(
  UPDATE idempotency.waiting_facts
  SET retry_at = CASE WHEN $2 < unmatched_at OR $3 THEN $2 + greatest($2 - received_at, interval '1 millisecond') END WHERE id = $1)"};

struct Waiting {
  std::int64_t id = 0;
  Origin origin;
  ReportedFact fact;
};

Waiting waiting_in(const pg::Rows& rows, std::size_t row) {
  Waiting waiting;
  auto& [id, origin, fact] = waiting;
  rows.read_into(row, id, origin.acquirer, origin.endpoint, origin.event_id, origin.event_type, fact.event,
                 fact.acquirer_ref, fact.amount, fact.currency, fact.provider_key, fact.payment_ref,
                 fact.authorization_id, fact.response_code, fact.quirk, fact.stage, fact.occurred_at);
  return waiting;
}

pg::TextArray names_in(const Charge& charge) {
  std::set<std::string_view> names;
  for (const Entry& entry : charge.entries) names.insert({entry.acquirer_ref, entry.authorization_id});
  names.erase("");
  const std::vector<std::string_view> list(names.begin(), names.end());
  return pg::column_of(std::span(list), std::identity{});
}

void keep(pg::Session& session, const ReportedFact& fact, const Origin& origin) {
  pg::make_durable();
  session.run(keep_fact, null_if_empty(origin.acquirer), origin.endpoint, origin.event_id, origin.event_type,
              fact.event, fact.acquirer_ref, fact.amount, fact.currency, fact.provider_key,
              null_if_empty(fact.payment_ref), null_if_empty(fact.authorization_id),
              null_if_empty(fact.response_code), fact.quirk, fact.stage, fact.occurred_at, pg::now(),
              pg::now() + pg::settings().review_deadline.get());
}

// Nothing if the fact must go on waiting.
std::optional<Delivered> apply(ChargeStore& charges, StoredCharge& charge, const ReportedFact& fact,
                               const Origin& origin) {
  static pg::Statement describe{
      "SELECT jsonb_build_object('endpoint', $1, 'event_id', $2, 'event_type', $3, 'currency', $4)"};
  pg::Session& session = charges.session();
  EntryNotes notes{
      .response_code = null_if_empty(fact.response_code),
      .details = session.run(describe, origin.endpoint, origin.event_id, origin.event_type, fact.currency)
                     .scalar<pg::Json>()};
  const std::string currency = in_upper_case(fact.currency.empty() ? charge.currency : fact.currency);
  const Source source{origin.acquirer, charge.currency, read_exponent(session, origin.acquirer, currency)};
  if (family_of(fact.event) == Family::authorization || fact.event == Event::captured) {
    notes.authorization_id = null_if_empty(fact.authorization_id);
  }

  std::string spare;
  const std::optional<std::vector<Entry>> entries = entries_for(charge, fact, source, spare);
  if (!entries) return {};
  Delivered delivered{.outcome = Outcome::duplicate, .charge = charge.id};
  for (const Entry& entry : *entries) {
    Decision decision = charges.submit(charge, {entry}, notes);

    delivered = {decision.outcome,      std::move(decision.reason),  charge.id, decision.ref, entry.amount,
                 decision.totals.state, entry.amount ? currency : ""};
    if (entry.event == Event::released)
      delivered = {{}, {ReasonCode::hold_released, "It is the release of a hold, not a refund."}, charge.id};
  }
  if (!delivered.state) delivered.state = Ledger(charge).totals.state;
  return delivered;
}

// For a fact that arrived while the transaction that names its charge was still open.
Datum retry_batch(pg::Call& call) {
  const std::int64_t batch_size = call.positive_count(0, "batch_size");
  ChargeStore charges;
  const pg::Rows due = charges.session().run(lock_due, pg::now(), batch_size);
  for (std::size_t row = 0; row < due.size(); ++row) {
    const auto [id, origin, fact] = waiting_in(due, row);
    const std::optional<ChargeId> found = find_charge(charges, fact, origin.acquirer);
    // Never waiting for a charge, this can't deadlock with the application.
    std::optional<StoredCharge> charge = found ? charges.lock(*found, pg::Wait::no) : std::nullopt;
    if (charge && apply(charges, *charge, fact, origin)) {
      charges.session().run(forget_fact, id);
    } else {
      charges.session().run(postpone, id, pg::now(), pg::is_distributed());
    }
  }
  return call.value(std::ssize(due) == batch_size);
}

}  // namespace

std::optional<ChargeId> find_charge(ChargeStore& charges, const ReportedFact& fact,
                                    std::string_view acquirer) {
  pg::Rows found = fact.provider_key ? charges.session().run(find_by_key, fact.provider_key) : pg::Rows();
  const std::array<std::pair<pg::Statement*, std::string_view>, 4> ways{
      {{&find_by_reference, fact.payment_ref},
       {&find_by_reference, fact.acquirer_ref},
       {&find_by_reference, fact.authorization_id},
       {&find_by_authorization, fact.authorization_id}}};
  for (const auto& [statement, name] : ways) {
    if (found.size() != 1 && !name.empty())
      found = charges.session().run(*statement, name, null_if_empty(acquirer));
  }
  // A name that two charges share is not guessed at.
  if (found.size() != 1) return {};
  ChargeId id;
  found.read_into(0, id.scope, id.charge_id);
  return id;
}

Delivered deliver(ChargeStore& charges, std::span<const ReportedFact> facts, const Origin& origin) {
  const std::optional<ChargeId> id = find_charge(charges, facts.back(), origin.acquirer);
  std::optional<StoredCharge> charge = id ? charges.lock(*id) : std::nullopt;
  // A webhook is never delegated, so it can reach the inbox.
  if (charge && pg::is_distributed()) charge->facts_are_waiting = true;
  Delivered last;
  bool any_applied = false;
  for (const ReportedFact& fact : facts) {
    if (std::optional<Delivered> delivered = charge ? apply(charges, *charge, fact, origin) : std::nullopt) {
      last = std::move(*delivered);
      any_applied = any_applied || last.outcome == Outcome::applied;
      continue;
    }
    keep(charges.session(), fact, origin);
    last = {Outcome::deferred,
            {id ? ReasonCode::awaiting_predecessor : ReasonCode::awaiting_charge,
             "Kept. It will be applied when its charge, or the fact that comes before it, is known."},
            id,
            {},
            fact.amount,
            {},
            fact.amount ? in_upper_case(fact.currency) : ""};
  }
  if (any_applied && last.outcome == Outcome::duplicate) last.outcome = Outcome::applied;
  if (charge && collect_waiting_facts(charges, *charge)) last.state = Ledger(*charge).totals.state;
  return last;
}

bool has_waiting_capture(ChargeStore& charges, const StoredCharge& charge) {
  static pg::Statement find{
      "SELECT FROM idempotency.waiting_facts WHERE names && $1 AND quirk = 'running_total' LIMIT 1"};
  return charge.facts_are_waiting && !charges.session().run(find, names_in(charge)).empty();
}

bool collect_waiting_facts(ChargeStore& charges, StoredCharge& charge) {
  if (!charge.facts_are_waiting || !charge.terms) return false;
  bool any = false;
  // One fact can give the name, or the capture, that another waits for. Each turn deletes a row, or is the
  // last.
  for (bool progress = true; progress; any = any || progress) {
    progress = false;
    const pg::Rows rows = charges.session().run(lock_naming, names_in(charge));
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const auto [id, origin, fact] = waiting_in(rows, row);
      const std::optional<ChargeId> found = find_charge(charges, fact, origin.acquirer);
      if (found != charge.id || !apply(charges, charge, fact, origin)) continue;
      charges.session().run(forget_fact, id);
      progress = true;
    }
  }
  return any;
}

}  // namespace idem::charges

IDEM_FUNCTION(idem_retry_waiting_facts, idem::charges::retry_batch)
