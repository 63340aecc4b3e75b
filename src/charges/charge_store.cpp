#include "charges/charge_store.h"

#include "attempts/call_queue.h"
#include "core/charges/provider_key.h"
#include "pg/transaction.h"

namespace idem::charges {
namespace {

using pg::NullableText;
using pg::Table;
using pg::Use;
using std::optional;

NullableText trace_id_for(const StoredCharge& charge) {
  return charge.trace_id ? charge.trace_id : pg::current_trace_id();
}

std::string_view text_of(const Uuid& uuid) {
  const Datum value = pg::to_sql(uuid).value;
  return pg::guarded([&] { return DatumGetCString(DirectFunctionCall1(uuid_out, value)); });
}

// A write under the charge's lock can only miss if plain SQL has changed the rows.
void require_written(bool written, const ChargeId& id) {
  if (!written)
    throw Error(sqlstate::data_corrupted,
                concat("the rows of charge \"", id.charge_id, "\" have been changed"));
}

void add_names(const ChargeId& id, std::initializer_list<NullableText> names) {
  Table<NameRow> table(Use::write);
  const pg::Bytea hash = short_hash(id.charge_id);
  for (const NullableText& name : names) {
    if (name)
      table.insert_if_absent({*name, id, hash, name == id.charge_id ? optional(pg::now()) : std::nullopt});
  }
}

void add_names(const ChargeRow& charge) {
  add_names(charge.id,
            {charge.id.charge_id, charge.trace_id, charge.claim_key,
             charge.downstream_key ? NullableText(text_of(*charge.downstream_key)) : std::nullopt});
}

// Every write touches the charge's row, so that a REPEATABLE READ caller with an older view fails to lock it.
void write_row(StoredCharge& charge) {
  require_written(Table<ChargeRow>(Use::write).update(charge.row_version, charge), charge.id);
}

void read_terms(StoredCharge& charge) {
  if (charge.amount)
    charge.terms = {charge.first_amount.value_or(*charge.amount), charge.auto_capture.value()};
}

// Each read takes a snapshot of its own, once any lock is held.
StoredCharge load(const pg::RowVersion& version) {
  StoredCharge charge{{}, Table<ChargeRow>::row_of(version), version, {}, {}};
  charge.version = charge.stored_version;
  read_terms(charge);
  const auto key = pg::key_of(charge.id.scope, charge.id.charge_id);

  charge.entries.reserve(charge.entry_count + 1);
  for (const pg::RowVersion& stored : Table<HistoryRow>(Use::read).find(key)) {
    const HistoryRow row = Table<HistoryRow>::row_of(stored);
    // With no lock, there may be entries that are newer than the charge's row.
    if (row.entry.number > charge.entry_count) break;
    charge.entries.push_back(row.entry);
    charge.entry_details.push_back(row.details);
  }
  if (std::ssize(charge.entries) != charge.entry_count) {
    throw Error(sqlstate::data_corrupted,
                concat("the history of charge \"", charge.id.charge_id, "\" is missing entries"));
  }

  if (charge.attempt_writes > 0) charge.attempt_versions = Table<AttemptRow>(Use::read).find(key);
  for (const pg::RowVersion& stored : charge.attempt_versions)
    charge.attempts.push_back(Table<AttemptRow>::row_of(stored).attempt);
  std::ranges::stable_sort(charge.attempts, {}, &Attempt::ref);
  return charge;
}

void record(StoredCharge& charge, const Decision& decision, const optional<pg::Json>& details) {
  const Entry& entry = decision.entry.value();
  const optional<std::int64_t> change_id =
      decision.version != charge.version ? optional<std::int64_t>(0) : std::nullopt;
  charge.entries.push_back(entry);
  charge.entry_details.push_back(details);
  charge.version = decision.version;
  save(charge, decision);
  const HistoryRow row{charge.id,           entry,           decision.outcome, details,  trace_id_for(charge),
                       charge.stored_state, decision.totals, decision.version, change_id};
  require_written(Table<HistoryRow>(Use::write).insert(row), charge.id);
  if (!charge.trace_id && pg::current_trace_id()) add_names(charge.id, {pg::current_trace_id()});
  if (charge.uses_queue) change_queue(charge.id, decision.work, entry.at);
}

}  // namespace

void require_history(const StoredCharge& charge) {
  if (charge.purged) {
    throw Error(
        sqlstate::charge_purged,
        concat("the history of charge \"", charge.id.charge_id, "\" has been purged"),
        "It can take no more events. Raise idempotency.charge_retention if that happens to live charges.");
  }
}

optional<StoredCharge> read_charge(const ChargeId& id) {
  const auto found = Table<ChargeRow>(Use::read).find(pg::key_of(id.scope, id.charge_id));
  return found.empty() ? std::nullopt : optional(load(found.front()));
}

bool insert_charge(const ChargeId& id, const NewCharge& terms) {
  ChargeRow row{terms, id};
  row.stored_state = ChargeState::created;
  row.stored_version = row.entry_count = 1;
  if (!Table<ChargeRow>(Use::write).insert_if_absent(row)) return false;
  add_names(row);
  const Entry first{
      .number = 1, .amount = terms.amount, .at = terms.created_at.value(), .deadline = *terms.created_at};
  require_written(Table<HistoryRow>(Use::write)
                      .insert({.id = id,
                               .entry = first,
                               .trace_id = terms.trace_id,
                               .state = row.stored_state,
                               .version = 1,
                               .change_id = 0}),
                  id);
  return true;
}

void save(StoredCharge& charge, const Summary& summary) {
  charge.summary = summary;
  charge.stored_state = charge.state(summary.totals);
  charge.stored_version = charge.version;
  charge.entry_count = static_cast<EntryNumber>(charge.entries.size());
  if (charge.terms) {
    charge.amount = summary.totals.amount;
    charge.first_amount =
        charge.amount != charge.terms->amount ? optional(charge.terms->amount) : std::nullopt;
  }
  write_row(charge);
}

void add_attempt(StoredCharge& charge, Family kind, const Attempt& attempt) {
  ++charge.attempt_writes;
  write_row(charge);
  const AttemptRow row{charge.id, short_hash(attempt.ref), attempt, kind, trace_id_for(charge)};
  require_written(Table<AttemptRow>(Use::write).insert(row), charge.id);
}

void record_result(StoredCharge& charge, const Attempt& attempt, std::string_view acquirer_ref,
                   const EntryNotes& notes) {
  const auto is_it = [&](const Attempt& other) {
    return other.ref == attempt.ref && other.number == attempt.number;
  };
  ++charge.attempt_writes;
  write_row(charge);
  std::ranges::replace_if(charge.attempts, is_it, attempt);
  for (pg::RowVersion& version : charge.attempt_versions) {
    AttemptRow row = Table<AttemptRow>::row_of(version);
    if (!is_it(row.attempt)) continue;
    const Time now = pg::now();
    row = {row.id, row.ref_hash,           attempt,      row.kind, row.trace_id,
           now,    now - attempt.began_at, acquirer_ref, notes};
    require_written(Table<AttemptRow>(Use::write).update(version, row), charge.id);
  }
}

void ChargeStore::fill_in(StoredCharge& charge, const NewCharge& terms) {
  static_cast<NewCharge&>(charge) = terms;
  read_terms(charge);
  add_names(charge);
  submit(charge, {{.event = Event::created, .amount = terms.amount}});
}

optional<StoredCharge> ChargeStore::lock(const ChargeId& id, pg::Wait wait) {
  // A delegated call can't reach the inbox, which is on the coordinator.
  static pg::Statement find_any{
      "SELECT EXISTS (SELECT FROM idempotency.acquirers), EXISTS (SELECT FROM idempotency.waiting_facts)",
      "SELECT EXISTS (SELECT FROM idempotency.acquirers), false"};
  const optional<pg::RowVersion> locked =
      Table<ChargeRow>(Use::write).lock(pg::key_of(id.scope, id.charge_id), wait);
  if (!locked) return {};
  StoredCharge charge = load(*locked);
  session_.run(find_any).read_into(0, charge.uses_queue, charge.facts_are_waiting);
  return charge;
}

StoredCharge ChargeStore::lock_or_reserve(const ChargeId& id) {
  if (optional<StoredCharge> charge = lock(id)) return std::move(*charge);
  if (Table<ChargeRow>(Use::write).insert_if_absent({{}, id})) add_names(id, {id.charge_id});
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
  static pg::Statement read_hold_lifetime{
      "SELECT (SELECT hold_lifetime FROM idempotency.acquirers WHERE name = $1)"};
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
  record(charge, decision, notes.details);
  return decision;
}

}  // namespace idem::charges
