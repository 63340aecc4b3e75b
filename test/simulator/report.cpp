#include "simulator/report.h"

#include <algorithm>
#include <iostream>

#include "simulator/settlement.h"
#include "simulator/text.h"

namespace simulator {
namespace {

void print_line(const std::string& name, std::int64_t count, const std::string& note = "") {
  std::cout << std::setw(9) << count << "  " << name << note << '\n';
}

void print_counts(const char* title, const Counts& counts) {
  if (!counts.empty()) std::cout << title << '\n';
  for (const auto& [name, count] : counts) print_line(name, count);
}

Counts booked(const Book& books) {
  Counts counts;
  for (const Entry& entry : books) counts[entry.request.kind] += entry.approved() ? 1 : 0;
  return counts;
}

Counts reviews(support::Connection& database, const std::string& scope) {
  const support::Result rows = database.run(
      "SELECT concat_ws(' at ', kind, replace(acquirer, $1 || '-', '')) AS name, count(*) "
      "FROM idempotency.reviews WHERE scope = $1 GROUP BY 1",
      {scope});
  Counts counts{{"all", 0}};
  for (int row = 0; row < rows.size(); ++row)
    counts["all"] += counts[rows.text("name", row)] = rows.number("count", row);
  return counts;
}

bool print_findings(const Findings& findings) {
  std::cout << "Audit\n";
  for (const auto& [name, orders] : findings)
    print_line(name, std::ssize(orders), orders.empty() ? "" : ", such as " + *orders.begin());
  return std::ranges::all_of(findings, [](const auto& finding) { return finding.second.empty(); });
}

bool print_observations(const Observations& observations) {
  if (!observations.empty()) std::cout << "Observed\n";
  for (const Observation& seen : observations)
    std::cout << (seen.as_expected ? "  " : "  WRONG: ") << seen.text << '\n';
  return std::ranges::all_of(observations, &Observation::as_expected);
}

// A drill imports no files, since their errors would stay on somebody's list of discrepancies.
Findings examine(World& world, const Book& books, const Records& records) {
  Findings findings = audit(world.orders.all(), books, world.announced.counts(), records);
  if (!world.scenario.settles || world.options.drill) return findings;
  Settlement settlement = settle(world, records);
  print_counts("Settlement errors found", settlement.found);
  findings.merge(settlement.findings);
  return findings;
}

}  // namespace

bool report(World& world, const Observations& observations, Duration elapsed) {
  support::Connection database = world.connect();
  const Book books = world.books();
  std::cout << world.orders.arrived() << " payments in " << seconds_text(elapsed) << '\n';
  print_counts("Approved in the acquirers' books", booked(books));
  print_counts("Faults", world.faults.counts());
  print_counts("Worker deaths", world.deaths.counts());
  print_counts("Webhook outcomes", world.webhooks.counts());
  print_counts("Left for review", reviews(database, world.scope));
  print_counts("Unexpected errors", world.errors.counts());
  const bool as_expected = print_observations(observations);
  const Findings findings = examine(world, books, read_records(database, world.scope));
  const bool clean = print_findings(findings);
  const bool passed = clean && as_expected && world.errors.counts().empty();
  std::cout << (passed ? "PASSED\n" : "FAILED\n");
  return passed;
}

}  // namespace simulator
