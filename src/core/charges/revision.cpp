#include "core/charges/revision.h"

#include <set>

#include "core/charges/hand_out.h"

namespace idem {
namespace {

// What 0.1.0 kept from further refunds for one refund or dispute. Where that depended on other operations,
// this errs high, which only holds more back for a person to confirm.
Money once_taken_by(const EntryGroup& group, Money charged) {
  std::set<Role> roles;
  std::set<Money> reported;
  Money commanded = 0;
  Money mentioned = 0;
  bool confirmed = false;
  for (const Entry* entry : group.entries) {
    const Event event = entry->verdict.value_or(entry->event);
    if (family_of(event) != group.family) continue;
    const Role role = role_of(event);
    if (entry->verdict) {
      confirmed = true;
      roles = {role};
      if (role != Role::failure) roles.insert(Role::success);
      continue;
    }
    roles.insert(role);
    Money& known = role == Role::command ? commanded : mentioned;
    known = std::max(known, entry->amount.value_or(0));
    if (role == Role::success) reported.insert(entry->amount.value_or(commanded));
  }
  reported.erase(0);
  const Money expected = commanded > 0 ? commanded : mentioned > 0 ? mentioned : charged;
  const Money amount = reported.empty() ? expected : *reported.begin();
  if (group.family == Family::dispute)
    return roles.contains(Role::good_end) && !roles.contains(Role::bad_end) ? 0 : amount;
  if (roles.contains(Role::failure)) return roles.contains(Role::success) ? amount : 0;
  return confirmed || reported.empty() ? amount : std::max(commanded, *reported.rbegin());
}

// In the queue, but only ever told to wait.
bool was_waiting(const Ledger& ledger, const Operation& operation, const Totals& before) {
  if (!operation.call.is_unsent() || operation.is_reversal()) return false;
  if (operation.family == Family::refund) return before.refunded + before.refund_pending > before.captured;
  if (operation.family != Family::void_) return false;
  if (operation.hold != nullptr) return before.authorized == 0;
  const Operation* open = ledger.holds.open_for(operation);
  return open != nullptr && !open->acquirer_ref.empty();
}

}  // namespace

Money once_refundable(const Charge& charge, const Totals& before) {
  if (!charge.terms) return 0;
  // No verdict had an amount, and so none joined a mismatched fact to another operation.
  std::vector<Entry> entries = charge.entries;
  for (Entry& entry : entries) {
    if (entry.verdict) entry.amount.reset();
  }
  Tally taken;
  for (const EntryGroup& group : group_by_name(entries, charge.terms->auto_capture)) {
    const bool was_a_void =
        charge.terms->auto_capture && std::ranges::any_of(group.entries, [](const Entry* entry) {
          return entry->ref.starts_with(reversal_prefix);
        });
    if (group.family == Family::dispute || (group.family == Family::refund && !was_a_void))
      taken += {.done = once_taken_by(group, charge.terms->amount)};
  }
  return std::max<Money>(0, before.captured - taken.done);
}

Revision revision_of(const Ledger& ledger, const Totals& before, Money refundable_before,
                     const std::optional<std::vector<std::string>>& queued) {
  Revision revision{.newly_owed = {}, .rise = ledger.refundable() - refundable_before};
  if (!queued) return revision;
  for (std::string& ref : work_of(ledger)) {
    const Operation* operation = ledger.commanded(ref);
    // A command that was given before any acquirer was set up has never been the poller's.
    const bool is_pollers = ref.starts_with(reversal_prefix) || !operation->call.attempts.empty();
    const bool was_queued = std::ranges::count(*queued, ref) != 0;
    if (was_queued ? operation != nullptr && was_waiting(ledger, *operation, before) : is_pollers)
      revision.newly_owed.push_back(std::move(ref));
  }
  return revision;
}

}  // namespace idem
