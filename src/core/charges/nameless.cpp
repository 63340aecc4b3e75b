#include "core/charges/nameless.h"

#include <map>
#include <set>

namespace idem {
namespace {

// The acquirer that has answered the operation, but has given it no reference; after a failover, another may
// have.
std::optional<std::string_view> nameless_at(const Operation& operation) {
  if (operation.unanswered() || operation.mismatched) return {};
  if (operation.family == Family::adjustment && operation.command != nullptr && !operation.command->parent)
    return {};
  const auto gave_none = [&](std::string_view acquirer) {
    return std::ranges::none_of(operation.entries, [&](const Entry* entry) {
      return !entry->acquirer_ref.empty() && could_be_same(entry->acquirer, acquirer);
    });
  };
  if (gave_none(operation.acquirer)) return operation.acquirer;
  for (const Entry* entry : operation.entries) {
    if (entry->event == Event::authorized && gave_none(entry->acquirer)) return entry->acquirer;
  }
  return {};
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

class Matcher {
 public:
  Matcher(Operations& operations, std::span<const Entry> entries)
      : operations_(operations), entries_(entries) {
    for (const Entry& entry : entries) {
      if (entry.event != Event::authorized) continue;
      payments_.insert(entry.acquirer_ref);
      acquirers_.insert(entry.acquirer);
    }
    for (auto operation = operations.begin(); operation != operations.end(); ++operation) {
      if (nameless_at(*operation)) nameless_.push_back(&*operation);
      if (is_known_only_to_the_acquirer(*operation))
        named_[{operation->family, operation->amount_known ? amount_of(*operation) : 0}].push_back(operation);
    }
    // The latest command chooses first, as it has the fewest to choose from. Of approvals it takes the first
    // to arrive, so that a later one doesn't change which payment a call has gone to.
    nameless_.sort([](auto* one, auto* other) { return one->command_number() > other->command_number(); });
    for (auto& [amount, alike] : named_)
      alike.sort([](auto one, auto other) { return place_of(*one) < place_of(*other); });
  }

  // A report with no amount takes its operation's, so it fits any that the others have left.
  void match() {
    for (const bool by_amount : {true, false}) {
      for (int wanted = best_fit; wanted > 0; --wanted)
        nameless_.remove_if([&](Operation* nameless) {
          return join(*nameless, by_amount ? amount_of(*nameless) : 0, wanted);
        });
    }
    for (const Operation* nameless : nameless_) defer_possible_failures(*nameless);
  }

 private:
  static constexpr int best_fit = 4;

  static std::pair<bool, EntryNumber> place_of(const Operation& named) {
    return {!named.has(Role::success), named.family == Family::authorization ? named.first_entry() : 0};
  }

  static Money amount_of(const Operation& operation) {
    return operation.family == Family::void_ ? 0 : operation.amount;
  }

  // The report is about another of the charge's approvals than the one that the operation was for.
  [[nodiscard]] bool is_of_another_payment(const Operation& nameless, const Operation& named) const {
    const std::size_t number = nameless.command != nullptr ? nameless.command->parent.value_or(0)
                                                           : approval_reversed_by(nameless.ref);
    if (number == 0 || number > entries_.size()) return false;
    const Entry& approval = entries_[number - 1];
    const auto is_another = [](std::string_view theirs, std::string_view ours, const auto& known) {
      return !could_be_same(theirs, ours) && known.contains(theirs);
    };
    return is_another(named.acquirer, approval.acquirer, acquirers_) ||
           std::ranges::any_of(named.entries, [&](const Entry* entry) {
             return is_another(entry->payment_ref.empty() ? entry->acquirer_ref : entry->payment_ref,
                               approval.acquirer_ref, payments_);
           });
  }

  // It can't report a command that was given after it arrived, nor one that a person has told it apart from.
  [[nodiscard]] bool could_report(const Operation& nameless, const Operation& named) const {
    const bool told_apart = named.verdict != nullptr && !named.entries.front()->mismatched &&
                            named.verdict->number > first_answer(nameless);
    return named.first_entry() > nameless.command_number() &&
           could_be_same(nameless_at(nameless).value(), named.acquirer) && !told_apart &&
           !is_of_another_payment(nameless, named);
  }

  // 0 if they can't be one. Otherwise, naming the same acquirer counts for more than having the same
  // outcomes.
  [[nodiscard]] int fit_of(const Operation& nameless, const Operation& named) const {
    const auto both = [&](Role role) { return has_outcome(nameless, role) && has_outcome(named, role); };
    const auto agree = [&](Role role) { return has_outcome(nameless, role) == has_outcome(named, role); };
    if (!(both(Role::success) || both(Role::failure)) || !could_report(nameless, named)) return 0;
    return 1 + (nameless_at(nameless) == named.acquirer ? 2 : 0) +
           (agree(Role::success) && agree(Role::failure) ? 1 : 0);
  }

  bool join(Operation& nameless, Money amount, int wanted) {
    auto& alike = named_[{nameless.family, amount}];
    const auto twin =
        std::ranges::find_if(alike, [&](auto other) { return fit_of(nameless, *other) >= wanted; });
    if (twin == alike.end()) return false;
    absorb(nameless, **twin);
    operations_.erase(*twin);
    alike.erase(twin);
    return true;
  }

  // A capture or refund can fail after it has succeeded. Its failure waits for the report of that success,
  // which would join the two.
  void defer_possible_failures(const Operation& nameless) {
    if ((nameless.family != Family::capture && nameless.family != Family::refund) || !nameless.succeeded())
      return;
    for (const Money amount : {nameless.amount, Money{0}}) {
      named_[{nameless.family, amount}].remove_if([&](auto named) {
        const bool may_be_its = !has_outcome(*named, Role::success) && named->verdict == nullptr &&
                                could_report(nameless, *named);
        if (may_be_its) named->standing = Standing::deferred;
        return may_be_its;
      });
    }
  }

  Operations& operations_;
  std::span<const Entry> entries_;
  std::set<std::string_view> payments_, acquirers_;  // of the charge's approvals
  std::list<Operation*> nameless_;
  std::map<std::pair<Family, Money>, std::list<Operations::iterator>> named_;
};

}  // namespace

void join_nameless(Operations& operations, std::span<const Entry> entries) {
  if (std::ranges::any_of(operations, is_known_only_to_the_acquirer)) Matcher(operations, entries).match();
}

}  // namespace idem
