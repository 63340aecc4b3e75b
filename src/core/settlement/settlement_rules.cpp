#include "core/settlement/settlement_rules.h"

#include <tuple>

namespace idem {
namespace {

bool is_reported(const Operation& operation) {
  return std::ranges::any_of(operation.entries, [](const Entry* entry) { return is_from_a_file(*entry); });
}

bool names_it(const Operation& operation, const SettlementLine& line) {
  return std::ranges::any_of(operation.entries, [&](const Entry* entry) {
    return (line.provider_key && entry->provider_key == line.provider_key) ||
           (!line.reference.empty() &&
            (entry->acquirer_ref == line.reference || entry->authorization_id == line.reference));
  });
}

Family family_of(LineKind kind) {
  return kind == LineKind::capture  ? Family::capture
         : kind == LineKind::refund ? Family::refund
                                    : Family::dispute;
}

// The operation that the line names. Where a file names only the payment, or we never learned the operation's
// own name, it is the one that fits best: here alone the amount may choose, as nothing else can.
const Operation* operation_for(const Ledger& ledger, const SettlementLine& line) {
  const bool names_only_payment =
      line.reference.empty() || std::ranges::any_of(ledger.operations, [&](const Operation& operation) {
        return operation.family == Family::authorization &&
               names_it(operation, {.reference = line.reference});
      });
  const auto fit = [&](const Operation& operation) {
    const bool same_payment = operation.hold != nullptr && (operation.hold->goes_by(line.reference) ||
                                                            operation.hold->goes_by(line.payment_reference));
    return std::tuple(names_it(operation, line), same_payment, !operation.surplus, !is_reported(operation),
                      operation.amount == line.amount);
  };
  const Operation* best = nullptr;
  for (const Operation& operation : ledger.operations) {
    if (operation.family != family_of(line.kind) || !operation.has(Role::success) ||
        operation.standing != Standing::counted)
      continue;
    const bool nameless = operation.acquirer_ref.empty() ||
                          operation.acquirer_ref == line.payment_reference ||
                          (ledger.terms.auto_capture && operation.family == Family::capture);
    if (!names_it(operation, line) && !names_only_payment && !nameless) continue;
    if (best == nullptr || fit(operation) > fit(*best)) best = &operation;
  }
  return best;
}

Entry entry_for(const Operation& operation, const SettlementLine& line) {
  const EntryNumber first = Ledger::first_of(operation).number;
  if (line.kind != LineKind::capture)
    return {.event = Event::reconciled, .ref = operation.ref, .parent = first};
  Entry entry{.event = Event::settled, .ref = operation.ref, .acquirer = operation.acquirer, .parent = first};
  if (entry.ref.empty())
    entry.acquirer_ref = operation.acquirer_ref.empty() ? line.reference : operation.acquirer_ref;
  return entry;
}

}  // namespace

Match unmatched(LineKind kind) {
  if (kind == LineKind::unknown) return {Discrepancy::unknown_type};
  if (kind == LineKind::capture) return {Discrepancy::missing_internally};
  return {kind == LineKind::refund ? Discrepancy::refund_missing_internally
                                   : Discrepancy::chargeback_missing_internally};
}

Match match_line(const Ledger& ledger, std::string_view currency, const SettlementLine& line,
                 std::optional<Discrepancy> before) {
  const Operation* operation = operation_for(ledger, line);
  if (operation == nullptr) return unmatched(line.kind);
  Match match{.operation = Ledger::first_of(*operation).number, .expected = operation->amount};
  if (line.currency != currency) {
    match.discrepancy = Discrepancy::currency_mismatch;
  } else if (line.amount != operation->amount) {
    match.discrepancy = Discrepancy::amount_mismatch;
  }
  if (is_reported(*operation)) {
    // The right line that came after a wrong one is its correction.
    const bool corrected = match.discrepancy && match.discrepancy == before;
    match.discrepancy = corrected ? std::nullopt : std::optional(Discrepancy::duplicate_settlement);
  } else if (!match.discrepancy) {
    match.entry = entry_for(*operation, line);
  }
  return match;
}

std::vector<Unreported> unreported_in(const Ledger& ledger) {
  std::vector<Unreported> found;
  if (ledger.holds.own.empty()) return found;
  for (const Hold* hold : ledger.holds.own) {
    if (!hold->live() || ledger.captures.done > 0) continue;
    found.push_back({Discrepancy::authorized_never_settled, hold->approval->number, hold->acquirer,
                     hold->acquirer_ref, hold->amount, hold->approval->at});
  }
  for (const Operation& operation : ledger.operations) {
    const bool moved_money = (operation.family == Family::capture || operation.family == Family::refund) &&
                             operation.has(Role::success) && !operation.has(Role::failure) &&
                             operation.standing == Standing::counted && !operation.surplus;
    if (!moved_money || operation.has_ended() || is_reported(operation)) continue;
    const Entry& first = Ledger::first_of(operation);
    const Hold& hold = operation.hold != nullptr ? *operation.hold : *ledger.holds.own.front();
    const auto success = std::ranges::find(operation.entries, Role::success,
                                           [](const Entry* entry) { return role_of(entry->event); });
    found.push_back({Discrepancy::missing_at_acquirer, first.number,
                     hold.acquirer.empty() ? operation.acquirer : hold.acquirer,
                     operation.acquirer_ref.empty() ? hold.acquirer_ref : operation.acquirer_ref,
                     operation.amount, success != operation.entries.end() ? (*success)->at : first.at});
  }
  return found;
}

}  // namespace idem
