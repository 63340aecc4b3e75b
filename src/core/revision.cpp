#include "core/revision.h"

#include "core/hand_out.h"

namespace idem {
namespace {

// An answer and a webhook that used to count as two.
bool joins_two_reports(const Operation& operation) {
  const auto has = [&](auto test) { return std::ranges::any_of(operation.entries, test); };
  return has([](const Entry* entry) { return !entry->ref.empty(); }) &&
         has([](const Entry* entry) { return entry->ref.empty() && !entry->acquirer_ref.empty(); }) &&
         !has([](const Entry* entry) { return !entry->ref.empty() && !entry->acquirer_ref.empty(); });
}

// Reserved amounts were never stored. So this takes today's, and adds those that today's rules have freed.
Money refundable_before(const Ledger& ledger, const Totals& before) {
  const Money reserved = ledger.refunds.doubtful + ledger.disputes.taken() + ledger.held_back;
  Tally freed;
  for (const Operation& operation : ledger.operations) {
    const bool was_lost = operation.family == Family::dispute && !operation.involves_money() &&
                          operation.verdict == nullptr &&
                          std::ranges::count(operation.entries, Event::dispute_lost, &Entry::event) != 0;
    const bool counted_twice = (operation.family == Family::refund || operation.family == Family::dispute) &&
                               joins_two_reports(operation);
    const bool was_the_charges = operation.surplus && !operation.is_reversal() &&
                                 operation.involves_money() && operation.family != Family::capture &&
                                 !operation.entries.empty();
    if (was_lost || counted_twice || was_the_charges) freed += {.done = operation.amount};
  }
  const Money by_totals = before.captured - before.refunded - before.refund_pending - reserved;
  return std::max<Money>(0, std::min(by_totals, ledger.refundable() - freed.done));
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

Revision revision_of(const Ledger& ledger, const Totals& before,
                     const std::optional<std::vector<std::string>>& queued) {
  Revision revision{.newly_owed = {}, .rise = ledger.refundable() - refundable_before(ledger, before)};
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
