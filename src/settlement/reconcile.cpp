// idem_reconcile. Each file has a cursor, so a line is looked at once, and again only while it is a
// discrepancy.
#include "core/settlement/settlement_rules.h"
#include "maintenance/launcher.h"
#include "pg/transaction.h"
#include "settlement/messages.h"
#include "webhooks/inbox.h"

namespace idem::settlement {
namespace {

using charges::ChargeId;
using charges::ChargeStore;

constexpr std::int64_t batch_size = 500;

#define LINE_COLUMNS \
  "l.file_id, l.line, l.kind, l.reference, l.payment_reference, l.provider_key, l.currency, l.amount"

#define NEXT_FILE                                                                   \
  "SELECT file_id, acquirer, reconciled_through FROM idempotency.settlement_files " \
  "WHERE NOT reconciled AND coalesce(acquirer = $1, true) ORDER BY file_id LIMIT 1 FOR UPDATE"
pg::Statement lock_next_file{NEXT_FILE};
pg::Statement try_lock_next_file{NEXT_FILE " SKIP LOCKED"};

pg::Statement read_new_lines{"SELECT " LINE_COLUMNS R"(, $3, NULL::text FROM idempotency.settlement_lines l
  WHERE file_id = $1 AND line > $2 ORDER BY line LIMIT $4)"};

pg::Statement save_cursor{
    "UPDATE idempotency.settlement_files SET reconciled_through = $2, reconciled = $3 WHERE file_id = $1"};

#define OPEN_LINES(condition, order)                                                                        \
  "SELECT " LINE_COLUMNS                                                                                    \
  ", d.acquirer, d.kind FROM idempotency.line_discrepancies d, "                                            \
  "LATERAL (SELECT * FROM idempotency.settlement_lines WHERE (file_id, line) = (d.file_id, d.line) OFFSET " \
  "0) l "                                                                                                   \
  "WHERE d.accepted_because IS NULL AND " condition " ORDER BY " order                                      \
  " LIMIT $1 FOR UPDATE OF d SKIP LOCKED"
pg::Statement lock_due_lines{OPEN_LINES("d.recheck_at <= $2", "d.recheck_at")};
pg::Statement lock_open_lines{
    OPEN_LINES("(d.file_id, d.line) > ($2, $3) AND coalesce(d.acquirer = $4, true)", "d.file_id, d.line")};

// The worker looks again after as long as the discrepancy has been open, and at least daily.
pg::Statement save_discrepancy{R"(
  INSERT INTO idempotency.line_discrepancies AS d (file_id, line, kind, acquirer, scope, charge_id, entry, expected,
                                                   reference, found_at, recheck_at)
  VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $10 + interval '1 millisecond')
  ON CONFLICT (file_id, line) DO UPDATE
  SET kind = $3, scope = $5, charge_id = $6, entry = $7, expected = $8,
      recheck_at = $10 + least(greatest($10 - d.found_at, interval '1 millisecond'), interval '24 hours'))"};

pg::Statement postpone_discrepancy{R"(
  UPDATE idempotency.line_discrepancies SET recheck_at = $3 + interval '1 millisecond' WHERE file_id = $1 AND line = $2)"};

pg::Statement close_discrepancy{
    "DELETE FROM idempotency.line_discrepancies WHERE file_id = $1 AND line = $2"};

struct StoredLine : SettlementLine {
  std::int64_t file_id = 0;
  std::int32_t place = 0;
  std::string_view acquirer;
  std::optional<Discrepancy> before;
};

StoredLine line_in(const pg::Rows& rows, std::size_t row) {
  StoredLine line;
  rows.read_into(row, line.file_id, line.place, line.kind, line.reference, line.payment_reference,
                 line.provider_key, line.currency, line.amount, line.acquirer, line.before);
  return line;
}

// A file may name a payment by its authorization id, in either column.
std::optional<ChargeId> charge_named_by(ChargeStore& store, const StoredLine& line) {
  const ReportedFact fact{.acquirer_ref = std::string(line.reference),
                          .provider_key = line.provider_key,
                          .payment_ref = std::string(line.payment_reference),
                          .authorization_id = std::string(line.reference)};
  if (const std::optional<ChargeId> found = find_charge(store, fact, line.acquirer)) return found;
  return find_charge(store, {.authorization_id = fact.payment_ref}, line.acquirer);
}

// Only a later file corrects a line. Two lines of one file are two payments.
bool is_reported_later(ChargeStore& store, const ChargeId& id, const StoredLine& line, const Match& match) {
  static pg::Statement find_later{R"(
    SELECT FROM idempotency.charge_history
    WHERE scope = $1 AND charge_id = $2 AND parent = $3 AND idempotency.is_from_a_file(event, parent)
      AND details -> 'file_id' > to_jsonb($4))"};
  return !store.session().run(find_later, id.scope, id.charge_id, match.operation, line.file_id).empty();
}

void save_match(ChargeStore& store, const StoredLine& line, const ChargeId& id, const Match& match) {
  store.session().run(
      save_discrepancy, line.file_id, line.place, match.discrepancy, line.acquirer,
      pg::null_if_empty(id.scope), pg::null_if_empty(id.charge_id), match.operation, match.expected,
      pg::null_if_empty(line.reference.empty() ? line.payment_reference : line.reference), pg::now());
}

// It is looked at again with the discrepancies, and its file goes on.
void set_aside(ChargeStore& store, const StoredLine& line, const ChargeId& id = {}) {
  if (!line.before) return save_match(store, line, id, {Discrepancy::not_reconciled});
  store.session().run(postpone_discrepancy, line.file_id, line.place, pg::now());
}

// The worker never waits for a charge, so it can't deadlock with the application.
void reconcile_line(ChargeStore& store, const StoredLine& line, pg::Wait wait) {
  const bool is_matched = line.kind != LineKind::fee && line.kind != LineKind::other;
  const std::optional<ChargeId> id =
      is_matched && line.kind != LineKind::unknown ? charge_named_by(store, line) : std::nullopt;
  std::optional<charges::StoredCharge> charge = id ? store.lock(*id, wait) : std::nullopt;
  if (id && !charge) return set_aside(store, line, *id);

  Match match = charge       ? match_line(Ledger(*charge), charge->currency, line, line.before)
                : is_matched ? unmatched(line.kind)
                             : Match{};
  if (id && !match.entry && !match.discrepancy && !is_reported_later(store, *id, line, match))
    match.discrepancy = Discrepancy::duplicate_settlement;
  if (match.entry) {
    const std::string details = concat(R"({"file_id": )", line.file_id, R"(, "line": )", line.place, "}");
    store.submit(charge.value(), {*match.entry}, {.details = pg::parse_json(details)});
  }
  if (match.discrepancy) {
    save_match(store, line, id.value_or(ChargeId{}), match);
  } else if (line.before) {
    store.session().run(close_discrepancy, line.file_id, line.place);
  }
}

// Gives `work` the next lines of the oldest file that has any left. True if there may be more.
bool take_new_lines(pg::NullableText acquirer, std::int64_t most, pg::Wait wait, auto work) {
  ChargeStore store;
  const pg::Rows file =
      store.session().run(wait == pg::Wait::yes ? lock_next_file : try_lock_next_file, acquirer);
  if (file.empty()) return false;
  std::int64_t file_id = 0;
  std::string_view owner;
  std::int32_t cursor = 0;
  file.read_into(0, file_id, owner, cursor);
  const pg::Rows lines = store.session().run(read_new_lines, file_id, cursor, owner, most);
  for (std::size_t row = 0; row < lines.size(); ++row) {
    const StoredLine line = line_in(lines, row);
    work(store, line, wait);
    cursor = line.place;
  }
  store.session().run(save_cursor, file_id, cursor, std::ssize(lines) < most);
  return true;
}

void recheck_all(pg::NullableText acquirer) {
  std::pair<std::int64_t, std::int32_t> last;
  for (std::size_t count = batch_size; count == batch_size;) {
    ChargeStore store;
    const pg::Rows lines =
        store.session().run(lock_open_lines, batch_size, last.first, last.second, acquirer);
    count = lines.size();
    for (std::size_t row = 0; row < count; ++row) {
      const StoredLine line = line_in(lines, row);
      reconcile_line(store, line, pg::Wait::yes);
      last = {line.file_id, line.place};
    }
  }
}

Datum reconcile(pg::Call& call) {
  static pg::Statement find_acquirer{"SELECT FROM idempotency.acquirers WHERE name = $1"};
  static pg::Statement count_kinds{R"(
    SELECT kind, count(*) FROM idempotency.discrepancies WHERE coalesce(acquirer = $1, true) GROUP BY kind ORDER BY kind)"};
  maintenance::begin_coordinator_write("idem_reconcile()");
  const pg::NullableText acquirer = call.optional_name(0, "acquirer");
  if (acquirer && pg::Session().run(find_acquirer, acquirer).empty()) throw no_such_acquirer(*acquirer);
  {
    const pg::PinnedSettings pinned = pg::in_index_order();
    for (std::int64_t batches = 1; take_new_lines(acquirer, batch_size, pg::Wait::yes, reconcile_line);
         ++batches) {
      if (batches * batch_size % lines_between_reports == 0)
        pg::notice(concat("reconciled about ", batches * batch_size, " lines"));
    }
    recheck_all(acquirer);
  }
  pg::Session session;
  return call.rows(session.run(count_kinds, acquirer));
}

Datum reconcile_new_lines(pg::Call& call) {
  const pg::PinnedSettings pinned = pg::in_index_order();
  const bool skip = call.required<bool>(1, "set_aside");
  return call.value(take_new_lines({}, call.positive_count(0, "batch_size"), pg::Wait::no,
                                   [&](ChargeStore& store, const StoredLine& line, pg::Wait wait) {
                                     skip ? set_aside(store, line) : reconcile_line(store, line, wait);
                                   }));
}

Datum recheck_discrepancies(pg::Call& call) {
  const pg::PinnedSettings pinned = pg::in_index_order();
  const std::int64_t most = call.positive_count(0, "batch_size");
  ChargeStore store;
  // Not those that fall due again during this run, or it would never end.
  const pg::Rows lines = store.session().run(lock_due_lines, most, pg::statement_start());
  for (std::size_t row = 0; row < lines.size(); ++row)
    reconcile_line(store, line_in(lines, row), pg::Wait::no);
  return call.value(std::ssize(lines) == most);
}

Datum from_a_file(pg::Call& call) {
  return call.value(
      is_from_a_file({.event = call.required<Event>(0, "event"), .parent = call.optional<EntryNumber>(1)}));
}

Datum unreported(pg::Call& call) {
  const charges::StoredCharge charge =
      charges::read_charge(charges::charge_id_of(call)).value_or(charges::StoredCharge{});
  call.begin_rows();
  for (const Unreported& item : unreported_in(Ledger(charge))) {
    call.add_row(item.kind, item.operation, pg::null_if_empty(item.acquirer_ref), item.amount, item.since);
  }
  return pg::Call::nothing();
}

}  // namespace
}  // namespace idem::settlement

IDEM_FUNCTION(idem_reconcile, idem::settlement::reconcile)
IDEM_FUNCTION(idem_reconcile_new_lines, idem::settlement::reconcile_new_lines)
IDEM_FUNCTION(idem_recheck_discrepancies, idem::settlement::recheck_discrepancies)
IDEM_FUNCTION(idem_is_from_a_file, idem::settlement::from_a_file)
IDEM_FUNCTION(idem_unreported_in, idem::settlement::unreported)
