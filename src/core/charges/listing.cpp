#include "core/charges/listing.h"

#include <map>

namespace idem {
namespace {

ListedOperation row_of(const Ledger& ledger, const Operation& operation, Time now) {
  const Entry* first = &Ledger::first_of(operation);
  ListedOperation row{operation.family,
                      operation.ref,
                      ledger.status_of(operation, now),
                      operation.amount,
                      operation.mismatched ? first->currency : "",
                      operation.final,
                      operation.command,
                      operation.acquirer,
                      operation.acquirer_ref,
                      first,
                      operation.entries.empty() ? first : operation.entries.back(),
                      operation.surplus};
  const Hold* hold = operation.hold;
  if (hold == nullptr || ledger.holds.all.size() < 2) return row;
  // Among several approvals, what each one implies must show whose it is.
  if (row.acquirer.empty()) row.acquirer = hold->acquirer;
  if (operation.family == Family::capture && ledger.terms.auto_capture) {
    if (row.acquirer_ref.empty()) row.acquirer_ref = hold->acquirer_ref;
  } else if (operation.entries.empty()) {
    row.first = row.last = hold->reversed_by_hand;
  }
  return row;
}

ListedOperation row_of(const Hold& hold, ListedOperation row) {
  row.status = name_of(hold.expired ? Event::hold_expired : Event::authorized);
  row.amount = hold.approved;
  row.acquirer = hold.acquirer;
  row.acquirer_ref = hold.acquirer_ref;
  row.surplus = !hold.own && (hold.live() || hold.captures.done > 0 || hold.is_being_reversed());
  return row;
}

}  // namespace

std::vector<ListedOperation> list_operations(const Ledger& ledger, Time now) {
  std::map<const Operation*, std::vector<const Hold*>> approvals;
  for (const Hold& hold : ledger.holds.all) {
    std::vector<const Hold*>& holds = approvals[hold.operation];
    holds.insert(hold.own ? holds.begin() : holds.end(), &hold);
  }
  std::vector<ListedOperation> rows;
  for (const Operation& operation : ledger.operations) {
    ListedOperation row = row_of(ledger, operation, now);
    const auto found = approvals.find(&operation);
    if (found == approvals.end()) {
      rows.push_back(row);
      continue;
    }
    // After a failover, the command's row is the approval that the charge kept.
    for (const Hold* hold : found->second) {
      if (hold != found->second.front()) {
        row.ref = {};
        row.command = nullptr;
        row.first = hold->approval;
        row.last = hold->reports.back();
      }
      rows.push_back(row_of(*hold, row));
    }
  }
  std::ranges::stable_sort(rows, {},
                           [](const ListedOperation& row) { return std::pair(row.first->number, row.kind); });
  return rows;
}

}  // namespace idem
