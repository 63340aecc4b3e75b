#include "charges/charge_store.h"

#include "attempts/call_queue.h"
#include "core/base/sha256.h"
#include "core/charges/provider_key.h"
#include "pg/distribution.h"
#include "pg/transaction.h"

namespace idem::charges {
namespace {

using pg::null_if_empty;
using pg::NullableText;
using std::optional;

#define CHARGE_COLUMNS                                                                           \
  "coalesce(first_amount, amount), auto_capture, currency, trace_id, version, entries, purged, " \
  "attempt_writes > 0, "
#define THE_CHARGE " WHERE scope = $1 AND charge_id = $2"
#define SELECT_CHARGE                            \
  "SELECT " CHARGE_COLUMNS                       \
  "EXISTS (SELECT FROM idempotency.acquirers), " \
  "EXISTS (SELECT FROM idempotency.waiting_facts) FROM idempotency.charges" THE_CHARGE
// A delegated call can't reach the inbox, which is on the coordinator.
#define SELECT_FROM_SHARD "SELECT " CHARGE_COLUMNS "false, false FROM idempotency.charges" THE_CHARGE

pg::Statement read_charge{SELECT_CHARGE, SELECT_FROM_SHARD};
pg::Statement try_lock_charge{SELECT_CHARGE " FOR NO KEY UPDATE SKIP LOCKED",
                              SELECT_FROM_SHARD " FOR NO KEY UPDATE SKIP LOCKED"};
// A shard move waits for a write, but would leave a mere row lock behind.
pg::Statement lock_charge{SELECT_CHARGE " FOR NO KEY UPDATE",
                          "UPDATE idempotency.charges SET entries = entries" THE_CHARGE
                          " RETURNING " CHARGE_COLUMNS "false, false"};
pg::Statement find_any_acquirer{"SELECT FROM idempotency.acquirers LIMIT 1"};

// The bound keeps an unlocked read consistent with the row that was read before it.
pg::Statement read_history{R"(
  SELECT entry, event, ref, acquirer, acquirer_ref, amount, amount_stated, final, parent, verdict, provider_key,
         at, deadline, lapse_warning, mismatched, authorization_id, currency, payment_ref, response_code, stage,
         occurred_at, review
  FROM idempotency.charge_history WHERE scope = $1 AND charge_id = $2 AND entry <= $3 ORDER BY entry)"};

pg::Statement reserve_id{
    "INSERT INTO idempotency.charges (scope, charge_id) VALUES ($1, $2) ON CONFLICT DO NOTHING"};

pg::Statement insert_charge{R"(
  INSERT INTO idempotency.charges (scope, charge_id, amount, auto_capture, currency, card_brand, country, acquirers,
                                   downstream_key, trace_id, metadata, created_at, claim_scope, claim_key, claimed_at,
                                   state, version, entries)
  VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, 'created', 1, 1) ON CONFLICT DO NOTHING)"};

pg::Statement insert_first_entry{R"(
  INSERT INTO idempotency.charge_history (scope, charge_id, entry, at, deadline, event, outcome, amount, trace_id,
                                          state, version, change_id)
  VALUES ($1, $2, 1, $3, $3, 'created', 'applied', $4, $5, 'created', 1, 0))"};

pg::Statement update_terms{R"(
  UPDATE idempotency.charges
  SET amount = $3, auto_capture = $4, currency = $5, card_brand = $6, country = $7, acquirers = $8,
      downstream_key = $9, trace_id = $10, metadata = $11, created_at = $12, claim_scope = $13, claim_key = $14,
      claimed_at = $15
  WHERE scope = $1 AND charge_id = $2)"};

pg::Statement update_totals{R"(
  UPDATE idempotency.charges
  SET state = $3, authorized = $4, captured = $5, refunded = $6, refund_pending = $7, settled = $8, version = $9,
      entries = $10, review_at = $11, acquirer = $12, unreported_since = $13, amount = $14, first_amount = nullif($15, $14)
  WHERE scope = $1 AND charge_id = $2)"};

pg::Statement insert_entry{R"(
  INSERT INTO idempotency.charge_history (
    scope, charge_id, entry, event, ref, acquirer, acquirer_ref, amount, amount_stated, final, parent, verdict,
    provider_key, at, deadline, lapse_warning, outcome, authorization_id, response_code, details, trace_id, state,
    authorized, captured, refunded, refund_pending, version, change_id, mismatched, currency, payment_ref, stage,
    occurred_at, review)
  VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23,
          $24, $25, $26, $27, $28, $29, $30, $31, $32, $33, $34))"};

pg::Statement read_attempts{R"(
  SELECT ref, attempt, action, acquirer, began_at, send_by, result, clears, retry_at
  FROM idempotency.attempts WHERE scope = $1 AND charge_id = $2 ORDER BY ref, attempt)"};

// Every write touches the charge's row, so that a REPEATABLE READ caller with an older view fails to lock it.
pg::Statement count_attempt_write{
    "UPDATE idempotency.charges SET attempt_writes = attempt_writes + 1 WHERE scope = $1 AND charge_id = $2"};

pg::Statement insert_attempt{R"(
  INSERT INTO idempotency.attempts (scope, charge_id, ref, attempt, kind, action, acquirer, began_at, send_by, trace_id,
                                    ref_hash)
  VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11))"};

pg::Statement update_attempt{R"(
  UPDATE idempotency.attempts
  SET finished_at = $5, latency = $5 - began_at, result = $6, clears = $7, retry_at = $8, acquirer_ref = $9,
      authorization_id = $10, response_code = $11, details = $12
  WHERE scope = $1 AND charge_id = $2 AND ref = $3 AND attempt = $4)"};

pg::Statement read_hold_lifetime{"SELECT (SELECT hold_lifetime FROM idempotency.acquirers WHERE name = $1)"};

NullableText trace_id_for(const StoredCharge& charge) {
  return charge.trace_id ? charge.trace_id : pg::current_trace_id();
}

std::string_view text_of(const Uuid& uuid) {
  const Datum value = pg::to_sql(uuid).value;
  return pg::guarded([&] { return DatumGetCString(DirectFunctionCall1(uuid_out, value)); });
}

Entry entry_of(const pg::Rows& rows, std::size_t row) {
  Entry entry;
  rows.read_into(row, entry.number, entry.event, entry.ref, entry.acquirer, entry.acquirer_ref, entry.amount,
                 entry.amount_stated, entry.final, entry.parent, entry.verdict, entry.provider_key, entry.at,
                 entry.deadline, entry.lapse_warning, entry.mismatched, entry.authorization_id,
                 entry.currency, entry.payment_ref, entry.response_code, entry.stage, entry.occurred_at,
                 entry.review);
  return entry;
}

// The row of the charge's own id also says when to consider it for purging.
void add_names(pg::Session& session, const ChargeId& id, std::initializer_list<NullableText> names) {
  static pg::Statement insert{R"(
    INSERT INTO idempotency.charge_names (scope, charge_id, name, charge_hash, idle_since)
    VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING)"};
  const pg::Bytea hash = short_hash(id.charge_id);
  for (const NullableText& name : names) {
    if (name)
      session.run(insert, id.scope, id.charge_id, name, hash,
                  name == id.charge_id ? optional(pg::now()) : std::nullopt);
  }
}

bool write_terms(pg::Session& session, pg::Statement& statement, const ChargeId& id, const NewCharge& charge,
                 Time at) {
  pg::make_durable();
  const pg::Rows written = session.run(
      statement, id.scope, id.charge_id, charge.terms.amount, charge.terms.auto_capture, charge.currency,
      charge.card_brand, charge.country, charge.acquirers, charge.downstream_key, charge.trace_id,
      charge.metadata, at, charge.claim_scope, charge.claim_key, charge.claimed_at);
  if (written.empty()) return false;
  add_names(session, id,
            {id.charge_id, charge.trace_id, charge.claim_key,
             charge.downstream_key ? NullableText(text_of(*charge.downstream_key)) : std::nullopt});
  return true;
}

}  // namespace

pg::Bytea short_hash(std::string_view id) {
  const Digest digest = sha256({id});
  return {pg::copy_bytes(bytes_of(digest).substr(0, 12))};
}

void require_history(const StoredCharge& charge) {
  if (charge.purged) {
    throw Error(
        sqlstate::charge_purged,
        concat("the history of charge \"", charge.id.charge_id, "\" has been purged"),
        "It can take no more events. Raise idempotency.charge_retention if that happens to live charges.");
  }
}

bool ChargeStore::insert(const ChargeId& id, const NewCharge& charge) {
  const Time at = pg::now();
  if (!write_terms(session_, insert_charge, id, charge, at)) return false;
  session_.run(insert_first_entry, id.scope, id.charge_id, at, charge.terms.amount, charge.trace_id);
  return true;
}

void ChargeStore::fill_in(StoredCharge& charge, const NewCharge& terms) {
  write_terms(session_, update_terms, charge.id, terms, pg::now());
  charge.terms = terms.terms;
  charge.currency = terms.currency;
  charge.trace_id = terms.trace_id;
  submit(charge, {{.event = Event::created, .amount = terms.terms.amount}});
}

optional<StoredCharge> ChargeStore::load(pg::Statement& statement, const ChargeId& id) {
  const pg::Rows found = session_.run(statement, id.scope, id.charge_id);
  if (found.empty()) return {};
  StoredCharge charge;
  charge.id = id;
  optional<Money> amount;
  optional<bool> auto_capture;
  EntryNumber entry_count = 0;
  bool has_attempts = false;
  found.read_into(0, amount, auto_capture, charge.currency, charge.trace_id, charge.version, entry_count,
                  charge.purged, has_attempts, charge.uses_queue, charge.facts_are_waiting);
  if (pg::is_distributed()) charge.uses_queue = !session_.run(find_any_acquirer).empty();
  if (amount) charge.terms = {*amount, auto_capture.value()};

  // A statement of its own, whose snapshot is taken once the lock is held.
  const pg::Rows history = session_.run(read_history, id.scope, id.charge_id, entry_count);
  if (history.size() != static_cast<std::size_t>(entry_count)) {
    throw Error(sqlstate::data_corrupted,
                concat("the history of charge \"", id.charge_id, "\" is missing entries"));
  }
  charge.entries.reserve(history.size() + 1);
  for (std::size_t row = 0; row < history.size(); ++row) charge.entries.push_back(entry_of(history, row));

  const pg::Rows attempts = has_attempts ? session_.run(read_attempts, id.scope, id.charge_id) : pg::Rows();
  for (std::size_t row = 0; row < attempts.size(); ++row) {
    Attempt& attempt = charge.attempts.emplace_back();
    attempts.read_into(row, attempt.ref, attempt.number, attempt.action, attempt.acquirer, attempt.began_at,
                       attempt.send_by, attempt.result, attempt.clears, attempt.retry_at);
  }
  return charge;
}

optional<StoredCharge> ChargeStore::read(const ChargeId& id) { return load(read_charge, id); }

optional<StoredCharge> ChargeStore::lock(const ChargeId& id) {
  pg::make_durable();
  return load(lock_charge, id);
}

optional<StoredCharge> ChargeStore::try_lock(const ChargeId& id) {
  if (!pg::is_distributed()) return load(try_lock_charge, id);
  return session_.run(try_lock_charge, id.scope, id.charge_id).empty() ? std::nullopt : lock(id);
}

StoredCharge ChargeStore::lock_or_reserve(const ChargeId& id) {
  if (optional<StoredCharge> charge = lock(id)) return std::move(*charge);
  if (!session_.run(reserve_id, id.scope, id.charge_id).empty()) add_names(session_, id, {id.charge_id});
  return lock(id).value();
}

Uuid ChargeStore::provider_key_of(const StoredCharge& charge, const Entry& command) {
  static pg::Statement read_seed{
      "SELECT seed FROM idempotency.installation ORDER BY created_at, seed LIMIT 1"};
  // A test framework may have emptied every table.
  static pg::Statement draw_seed{"INSERT INTO idempotency.installation DEFAULT VALUES RETURNING seed"};
  const pg::Rows stored = session_.run(read_seed);
  const auto seed = (stored.empty() ? session_.run(draw_seed) : stored).scalar<Uuid>();
  if (!command.ref.starts_with(reversal_prefix))
    return provider_key_for(seed, charge.id.scope, charge.id.charge_id, command.ref);
  // A reversal's ref holds an entry's number, which may be another after a failover.
  const Ledger ledger(charge);
  const auto hold = std::ranges::find_if(
      ledger.holds.all, [&](const Hold& other) { return other.is_reported_by(*command.parent); });
  return provider_key_for(
      seed, charge.id.scope, charge.id.charge_id,
      concat(reversal_prefix, name_of(command.event), ":", hold->acquirer, ":", hold->acquirer_ref));
}

void ChargeStore::stamp(const StoredCharge& charge, Entry& entry) {
  // The feed orders a charge's entries by time, and clocks can step back or differ between nodes.
  entry.at = charge.entries.empty() ? pg::now() : std::max(pg::now(), charge.entries.back().at + Duration{1});
  entry.deadline = entry.at + pg::settings().review_deadline.get();
  if (entry.event == Event::authorized || entry.verdict == Event::authorized) {
    optional<Duration> lifetime;
    if (charge.uses_queue) session_.run(read_hold_lifetime, entry.acquirer).read_into(0, lifetime);
    entry.lapse_warning =
        entry.at + lapse_warning_after(lifetime.value_or(pg::settings().hold_lifetime.get()));
  }
}

std::string_view ChargeStore::kept(std::string_view text) {
  return text.empty() ? text : std::string_view(kept_.emplace_front(text));
}

Decision ChargeStore::submit(StoredCharge& charge, Request request, const EntryNotes& notes) {
  require_history(charge);
  Entry& entry = request.entry;
  entry.authorization_id = notes.authorization_id.value_or("");
  entry.response_code = notes.response_code.value_or(entry.response_code);
  for (std::string_view* text : {&entry.ref, &entry.acquirer, &entry.acquirer_ref, &entry.authorization_id,
                                 &entry.currency, &entry.payment_ref, &entry.response_code})
    *text = kept(*text);
  stamp(charge, entry);
  Decision decision = decide(charge, request);
  if (!decision.entry) return decision;
  if (role_of(entry.event) == Role::command) decision.entry->provider_key = provider_key_of(charge, entry);
  record(charge, decision, notes);
  return decision;
}

void ChargeStore::save(const StoredCharge& charge, const Summary& summary) {
  const Totals& totals = summary.totals;
  const auto if_created = [&](Money amount) { return charge.terms ? optional(amount) : std::nullopt; };
  pg::make_durable();
  session_.run(update_totals, charge.id.scope, charge.id.charge_id, charge.state(totals), totals.authorized,
               totals.captured, totals.refunded, totals.refund_pending, totals.settled, charge.version,
               static_cast<EntryNumber>(charge.entries.size()), summary.review_at,
               null_if_empty(summary.acquirer), summary.unreported_since, if_created(totals.amount),
               if_created(charge.terms.value_or(Terms{}).amount));
}

void ChargeStore::record(StoredCharge& charge, const Decision& decision, const EntryNotes& notes) {
  const Entry& entry = decision.entry.value();
  const Totals& totals = decision.totals;
  const ChargeId& id = charge.id;
  const optional<std::int64_t> change_id =
      decision.version != charge.version ? optional<std::int64_t>(0) : std::nullopt;

  charge.entries.push_back(entry);
  charge.version = decision.version;
  save(charge, decision);
  session_.run(insert_entry, id.scope, id.charge_id, entry.number, entry.event, null_if_empty(entry.ref),
               null_if_empty(entry.acquirer), null_if_empty(entry.acquirer_ref), entry.amount,
               entry.amount_stated, entry.final, entry.parent, entry.verdict, entry.provider_key, entry.at,
               entry.deadline, entry.lapse_warning, decision.outcome, notes.authorization_id,
               null_if_empty(entry.response_code), notes.details, trace_id_for(charge), charge.state(totals),
               totals.authorized, totals.captured, totals.refunded, totals.refund_pending, decision.version,
               change_id, entry.mismatched, null_if_empty(entry.currency), null_if_empty(entry.payment_ref),
               entry.stage, entry.occurred_at, entry.review);
  if (!charge.trace_id && pg::current_trace_id()) add_names(session_, id, {pg::current_trace_id()});
  if (charge.uses_queue) change_queue(session_, id, decision.work, entry.at);
}

void ChargeStore::add_attempt(const StoredCharge& charge, Family kind, const Attempt& attempt) {
  session_.run(count_attempt_write, charge.id.scope, charge.id.charge_id);
  session_.run(insert_attempt, charge.id.scope, charge.id.charge_id, attempt.ref, attempt.number, kind,
               attempt.action, attempt.acquirer, attempt.began_at, attempt.send_by, trace_id_for(charge),
               short_hash(attempt.ref));
}

void ChargeStore::finish_attempt(StoredCharge& charge, const Attempt& attempt, std::string_view acquirer_ref,
                                 const EntryNotes& notes) {
  session_.run(count_attempt_write, charge.id.scope, charge.id.charge_id);
  session_.run(update_attempt, charge.id.scope, charge.id.charge_id, attempt.ref, attempt.number, pg::now(),
               attempt.result, attempt.clears, attempt.retry_at, null_if_empty(acquirer_ref),
               notes.authorization_id, notes.response_code, notes.details);
  for (Attempt& stored : charge.attempts) {
    if (stored.ref == attempt.ref && stored.number == attempt.number) stored = attempt;
  }
}

}  // namespace idem::charges
