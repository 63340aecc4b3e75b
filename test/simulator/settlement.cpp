#include "simulator/settlement.h"

#include <algorithm>

#include "simulator/statement.h"

namespace simulator {
namespace {

std::multiset<Discrepancy> reconcile(support::Connection& database, const std::string& acquirer,
                                     const Statement& statement) {
  database.run("UPDATE idempotency.acquirers SET settlement_delay = '1 ms' WHERE name = $1", {acquirer});
  // Reconciling between files opens discrepancies that the next file must close.
  for (const std::string& file : statement.files) {
    database.run("SELECT FROM idem_settlement_import($1, $2::text, $3)", {acquirer, file, statement.format});
    database.run("SELECT FROM idem_reconcile($1)", {acquirer});
  }
  const support::Result rows = database.run(
      "SELECT kind, acquirer_ref, coalesce(reported, expected) AS amount, charge_id "
      "FROM idempotency.discrepancies WHERE acquirer = $1",
      {acquirer});
  std::multiset<Discrepancy> listed;
  for (int row = 0; row < rows.size(); ++row)
    listed.insert({rows.text("kind", row), rows.optional("acquirer_ref", row).value_or(""),
                   std::stoll(rows.optional("amount", row).value_or("0")),
                   rows.optional("charge_id", row).value_or("")});
  return listed;
}

// The ids of the orders in doubt, and all their references.
std::set<std::string> in_doubt(const Book& book, const Records& records) {
  std::set<std::string> names;
  for (const auto& [id, charge] : records)
    if (std::ranges::any_of(charge.operations, &RecordedOperation::in_review)) names.insert(id);
  for (const Entry& entry : book)
    if (names.contains(entry.request.charge_id)) names.insert(entry.reference);
  return names;
}

void compare(const Statement& statement, std::multiset<Discrepancy> listed,
             const std::set<std::string>& excused, Settlement& settlement) {
  const auto note = [&](const char* finding, const Discrepancy& one) {
    if (excused.contains(one.charge_id) || excused.contains(one.reference)) return;
    settlement.findings.at(finding).insert(one.kind + " " + one.reference + " " + std::to_string(one.amount) +
                                           " " + one.charge_id);
  };
  for (const Discrepancy& expected : statement.expected) {
    if (listed.extract(expected)) {
      ++settlement.found[expected.kind];
    } else {
      note("discrepancy missed", expected);
    }
  }
  for (const Discrepancy& other : listed) note("discrepancy invented", other);
}

}  // namespace

Settlement settle(World& world, const Records& records) {
  support::Connection database = world.connect();
  Settlement settlement{.found = {}, .findings = {{"discrepancy missed", {}}, {"discrepancy invented", {}}}};
  for (Acquirer& acquirer : world.acquirers) {
    const Book book = acquirer.book();
    const Statement statement = write_statement(acquirer.profile().dialect, book, world.options.seed);
    compare(statement, reconcile(database, world.registered_name(acquirer.profile().name), statement),
            in_doubt(book, records), settlement);
  }
  return settlement;
}

}  // namespace simulator
