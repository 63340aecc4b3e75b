#include "core/operations.h"

#include <limits>
#include <map>

#include "core/adjustments.h"

namespace idem {
namespace {

constexpr EntryNumber never = std::numeric_limits<EntryNumber>::max();

// Answered, but the acquirer that answered has given it no reference.
bool is_nameless(const Operation& operation) {
  if (operation.unanswered() || operation.mismatched) return false;
  if (operation.family == Family::adjustment && operation.command != nullptr && !operation.command->parent)
    return false;
  return std::ranges::none_of(operation.entries, [&](const Entry* entry) {
    return !entry->acquirer_ref.empty() && could_be_same(entry->acquirer, operation.acquirer);
  });
}

// What follows a success, such as a settlement, shows that there was one.
bool has_outcome(const Operation& operation, Role outcome) {
  return operation.has(outcome) || (outcome == Role::success && operation.has_ended());
}

// An approval that may answer a later command must not be taken for an earlier one's, whose hold has ended.
bool is_known_only_to_the_acquirer(const Operation& operation) {
  if (operation.family == Family::authorization && operation.standing == Standing::deferred) return false;
  return operation.ref.empty() && !operation.acquirer_ref.empty() && !operation.mismatched;
}

EntryNumber first_answer(const Operation& operation) {
  const auto answer = std::ranges::find_if(operation.entries, [](const Entry* entry) {
    const Role role = role_of(entry->verdict.value_or(entry->event));
    return role == Role::success || role == Role::failure;
  });
  return answer == operation.entries.end() ? never : (*answer)->number;
}

// How well a named operation fits as the report of a nameless one, from 1 to 4. It can't report a command
// that was given after it arrived, nor one that a person has told it apart from.
int fit_of(const Operation& nameless, const Operation& named) {
  const auto both = [&](Role role) { return has_outcome(nameless, role) && has_outcome(named, role); };
  const auto agree = [&](Role role) { return has_outcome(nameless, role) == has_outcome(named, role); };
  const bool told_apart = named.verdict != nullptr && named.verdict->number > first_answer(nameless);
  if (!(both(Role::success) || both(Role::failure)) || !could_be_same(nameless.acquirer, named.acquirer) ||
      named.first_entry() < nameless.command_number() || told_apart) {
    return 0;
  }
  return 1 + (nameless.acquirer == named.acquirer ? 2 : 0) +
         (agree(Role::success) && agree(Role::failure) ? 1 : 0);
}

// An answer with no reference, and a webhook with no ref, are one movement if they agree in all else. They
// pair off one to one, so a second reference is a second operation.
void join_nameless(Operations& operations) {
  struct Candidates {
    std::list<Operation*> nameless;
    std::list<Operations::iterator> named;
  };
  if (std::ranges::none_of(operations, is_known_only_to_the_acquirer)) return;
  std::map<std::pair<Family, Money>, Candidates> by_amount;
  for (auto operation = operations.begin(); operation != operations.end(); ++operation) {
    Candidates& alike =
        by_amount[{operation->family, operation->family == Family::void_ ? 0 : operation->amount}];
    if (is_nameless(*operation)) alike.nameless.push_back(&*operation);
    if (is_known_only_to_the_acquirer(*operation)) alike.named.push_back(operation);
  }
  for (auto& [amount, alike] : by_amount) {
    // The latest command chooses first, as it has the fewest to choose from. It takes the first to arrive, so
    // that a later report doesn't part a pair.
    alike.named.sort([](auto one, auto other) { return one->first_entry() < other->first_entry(); });
    alike.nameless.sort(
        [](const auto* one, const auto* other) { return one->command_number() > other->command_number(); });
    for (int wanted = 4; wanted > 0; --wanted) {
      alike.nameless.remove_if([&, &named = alike.named](Operation* nameless) {
        const auto twin =
            std::ranges::find_if(named, [&](auto other) { return fit_of(*nameless, *other) >= wanted; });
        if (twin == named.end()) return false;
        absorb(*nameless, **twin);
        operations.erase(*twin);
        named.erase(twin);
        return true;
      });
    }
  }
}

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
  fill_in_amounts(operations, terms->amount);
  defer_possible_answers(operations);
  join_nameless(operations);
  defer_premature_adjustments(operations);
  fill_in_amounts(operations, terms->amount);
  return operations;
}

}  // namespace idem
