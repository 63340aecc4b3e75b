#include "core/charges/operations.h"

#include <map>

#include "core/charges/adjustments.h"
#include "core/charges/nameless.h"

namespace idem {
namespace {

void fill_in_amounts(Operations& operations, Money first_amount) {
  const Adjustments adjustments(first_amount, operations);
  for (Operation& operation : operations) {
    if (operation.amount_known) continue;
    operation.amount = operation.most = operation.family == Family::authorization
                                            ? adjustments.asked_for(operation.first_entry())
                                            : adjustments.amount();
  }
}

// A fact that names none of our commands may still be the answer to a pending one, so it waits. It can't
// answer a command that was given after it arrived, so a new command never takes counted money back out.
void defer_possible_answers(Operations& operations) {
  struct Span {
    EntryNumber from, until;
  };
  std::map<Family, std::vector<Span>> awaited;
  for (Operation& operation : operations) {
    if (operation.command == nullptr) {
      const bool may_answer = std::ranges::any_of(awaited[operation.family], [&](const Span& span) {
        return span.from < operation.first_entry() && operation.first_entry() < span.until;
      });
      if (may_answer && operation.verdict == nullptr && operation.standing == Standing::counted)
        operation.standing = Standing::deferred;
      continue;
    }
    // A new authorization shows that the hold which earlier voids and adjustments were for has gone.
    for (const Family family : {Family::void_, Family::adjustment}) {
      if (operation.family != Family::authorization || !awaited.contains(family)) continue;
      for (Span& span : awaited[family]) span.until = std::min(span.until, operation.command->number);
    }
    const bool may_be_out = !operation.is_reversal() || !operation.call.is_unsent();
    if (operation.unanswered() && operation.acquirer_ref.empty() && may_be_out)
      awaited[operation.family].push_back({operation.command->number, never});
  }
}

}  // namespace

Operations find_operations(const std::optional<Terms>& terms, std::span<const Entry> entries,
                           std::span<const Attempt> attempts) {
  Operations operations;
  for (EntryGroup& group : group_by_name(entries, terms && terms->auto_capture))
    operations.push_back(read_operation(std::move(group), attempts));
  if (!terms) {
    for (Operation& operation : operations) operation.standing = Standing::deferred;
    return operations;
  }
  defer_possible_answers(operations);
  fill_in_amounts(operations, terms->amount);
  join_nameless(operations, entries);
  defer_premature_adjustments(operations);
  // Again, because those two steps decide which adjustments count.
  fill_in_amounts(operations, terms->amount);
  return operations;
}

}  // namespace idem
