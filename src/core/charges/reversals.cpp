#include "core/charges/reversals.h"

#include "core/charges/targets.h"

namespace idem {
namespace {

bool is_whole(const Hold& hold) { return hold.approved == hold.asked; }

bool is_named(const Hold& hold) { return !hold.acquirer.empty() && !hold.acquirer_ref.empty(); }

// Two approvals for the whole amount, which can't be two reports of one.
bool is_second_payment(const Ledger& ledger, const Hold& hold) {
  const Hold* kept = ledger.holds.kept;
  if (hold.own || kept == nullptr || !is_whole(hold) || !is_whole(*kept)) return false;
  return !could_be_same(hold.acquirer, kept->acquirer) ||
         !could_be_same(hold.acquirer_ref, kept->acquirer_ref);
}

Family family_of_reversal(const Hold& hold) {
  return hold.captures.done > 0 ? Family::refund : Family::void_;
}

// Whether this leaves it in doubt that the customer is still out of pocket twice.
bool casts_doubt(const Ledger& ledger, const Operation& operation, const Hold& hold) {
  if (operation.family == Family::authorization || operation.family == Family::adjustment ||
      &operation == hold.reversal)
    return false;
  const bool is_this = operation.hold == &hold;
  if (operation.surplus && !is_this) return false;
  if (operation.family == Family::void_) {
    if (operation.has(Role::success))
      return is_this || ledger.terms.auto_capture || operation.standing != Standing::counted;
    return is_this && operation.unanswered();
  }
  if (operation.family == Family::capture) {
    const bool failed =
        operation.has(Role::bad_end) ||
        (operation.has(Role::failure) && (operation.has(Role::success) || ledger.terms.auto_capture));
    const bool unplaced =
        operation.involves_money() && (operation.standing != Standing::counted ||
                                       (operation.hold == nullptr && could_act_on(operation, hold)));
    return failed || unplaced || (is_this && (operation.unanswered() || operation.amounts_differ));
  }
  if (!operation.involves_money()) return is_this && operation.unanswered();
  if (is_this) return true;
  // Whoever saw two charges on the statement may have taken back either.
  return operation.command == nullptr &&
         (operation.hold == nullptr || operation.first_entry() > hold.approval->number);
}

}  // namespace

Money outstanding(const Hold& hold) {
  if (hold.own || hold.reversed_by_hand != nullptr) return 0;
  if (hold.captures.done > 0)
    return std::max<Money>(0, hold.captures.done - hold.refunds.done - hold.disputes.done);
  return hold.live() ? hold.amount : 0;
}

const Operation* doubt_about(const Ledger& ledger, const Hold& hold) {
  if (!is_second_payment(ledger, hold)) return nullptr;
  const auto found = std::ranges::find_if(
      ledger.operations, [&](const Operation& other) { return casts_doubt(ledger, other, hold); });
  return found == ledger.operations.end() ? nullptr : &*found;
}

bool may_reverse(const Ledger& ledger, const Hold& hold) {
  if (outstanding(hold) != hold.amount || !is_second_payment(ledger, hold) || !is_named(hold) ||
      !is_named(*ledger.holds.kept))
    return false;
  const Operation* reversal = hold.reversal;
  if (reversal != nullptr && (reversal->command == nullptr || !reversal->unanswered() ||
                              reversal->family != family_of_reversal(hold)))
    return false;
  return doubt_about(ledger, hold) == nullptr;
}

bool is_wrong_reversal(const Ledger& ledger, const Operation& reversal) {
  if (!reversal.may_have_happened()) return false;
  if (reversal.command == nullptr) return reversal.hold != nullptr && reversal.hold->own;
  if (reversal.hold == nullptr || !is_second_payment(ledger, *reversal.hold)) return true;
  // Somebody else has returned the other payment meanwhile, so that neither is left.
  const EntryNumber answered = reversal.news != nullptr ? reversal.news->number : never;
  return std::ranges::any_of(ledger.operations, [&](const Operation& other) {
    return other.family == Family::refund && other.command == nullptr && !other.surplus &&
           other.succeeded() && other.standing == Standing::counted && other.amount == reversal.amount &&
           other.first_entry() > reversal.command->number && other.first_entry() < answered;
  });
}

std::string reversal_ref(const Hold& hold) {
  return hold.reversal != nullptr ? std::string(hold.reversal->ref)
                                  : concat(reversal_prefix, hold.approval->number);
}

Entry reversal_of(const Hold& hold, std::string_view ref) {
  return {.event = event_of(family_of_reversal(hold), Role::command).value(),
          .ref = ref,
          .amount = hold.amount,
          .parent = hold.approval->number};
}

}  // namespace idem
