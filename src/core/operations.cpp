#include "core/operations.h"

#include <limits>
#include <map>
#include <set>
#include <tuple>

#include "core/holds.h"

namespace idem {
namespace {

constexpr EntryNumber never = std::numeric_limits<EntryNumber>::max();

// An operation goes by two kinds of name: the caller's ref, and the acquirer's. An entry that gives both
// joins them. Two commands stay apart even if an acquirer gives them one name, as Stripe does with captures.
class Names {
 public:
  Names(std::span<const Entry> entries, bool auto_capture) : auto_capture_(auto_capture) {
    for (const Entry& entry : entries) {
      if (entry.ref.starts_with(reversal_prefix) && !entry.acquirer_ref.empty())
        reversal_refs_.insert(entry.acquirer_ref);
      if (entry.acquirer.empty() || entry.acquirer_ref.empty()) continue;
      std::string_view& known = acquirers_.try_emplace(entry.acquirer_ref, entry.acquirer).first->second;
      known = std::min(known, entry.acquirer);
    }
    std::vector<std::pair<Node*, Node*>> links;
    for (const Entry& entry : entries) {
      const auto [first, second] = nodes_of(entry);
      node_of_entry_.push_back(first);
      if (role_of(entry.event) == Role::command) first->second.command = entry.number;
      if (second != nullptr) links.emplace_back(first, second);
    }
    std::ranges::sort(links, {},
                      [](const auto& link) { return std::pair(rank(link.first), rank(link.second)); });
    for (const auto& [first, second] : links) join(root(first), root(second));
  }

  using Name = std::tuple<Family, bool, std::string_view, std::string_view>;
  struct Links;
  using Node = std::pair<const Name, Links>;
  struct Links {
    Node* parent = nullptr;
    EntryNumber command = never;
  };
  using Rank = std::pair<EntryNumber, Name>;

  // One value for all the entries of an operation. Nothing for an entry that belongs to none.
  std::optional<Rank> operation_of(const Entry& entry) {
    Node* node = node_of_entry_.at(entry.number - 1);
    return node == nullptr ? std::nullopt : std::optional(rank(root(node)));
  }

 private:
  static Rank rank(const Node* node) { return {node->second.command, node->first}; }

  static Node* root(Node* node) {
    Node* top = node;
    while (top->second.parent != nullptr) top = top->second.parent;
    while (node != top) node = std::exchange(node->second.parent, top);
    return top;
  }

  static void join(Node* one, Node* other) {
    if (one == other || (one->second.command != never && other->second.command != never)) return;
    if (rank(other) < rank(one)) std::swap(one, other);
    other->second.parent = one;
  }

  Node* node(const Name& name) { return &*nodes_.try_emplace(name).first; }

  // A surplus that was captured at once is reversed by a refund, which is no refund of the charge's own
  // money.
  [[nodiscard]] Family family_for(const Entry& entry) const {
    const Family family = family_of(entry.event);
    const bool reverses =
        entry.ref.starts_with(reversal_prefix) || reversal_refs_.contains(entry.acquirer_ref);
    return auto_capture_ && family == Family::refund && reverses ? Family::void_ : family;
  }

  std::pair<Node*, Node*> nodes_of(const Entry& entry) {
    if (entry.event == Event::created || entry.event == Event::released) return {};
    // It stands apart, so that it neither answers a command nor moves a total.
    if (entry.mismatched) return {node({family_of(entry.event), true, entry.acquirer_ref, "\n"}), nullptr};
    const bool is_note = role_of(entry.event) == Role::internal;
    Node* const noted = is_note ? node_of_entry_.at(entry.parent.value() - 1) : nullptr;
    const Family family = is_note ? std::get<Family>(noted->first) : family_for(entry);
    // Whatever it is called, there is only one automatic capture.
    if (auto_capture_ && family == Family::capture) return {node({family, false, {}, {}}), nullptr};

    Node* const ours = is_note ? noted : entry.ref.empty() ? nullptr : node({family, false, entry.ref, {}});
    if (entry.acquirer_ref.empty()) return {ours, nullptr};
    // An entry that leaves out the acquirer means whichever one uses that reference.
    const std::string_view acquirer =
        entry.acquirer.empty() ? acquirers_[entry.acquirer_ref] : entry.acquirer;
    Node* const theirs = node({family, true, entry.acquirer_ref, acquirer});
    return ours == nullptr ? std::pair(theirs, ours) : std::pair(ours, theirs);
  }

  bool auto_capture_;
  std::map<std::string_view, std::string_view> acquirers_;
  std::set<std::string_view> reversal_refs_;  // as the acquirers know them
  std::map<Name, Links> nodes_;
  std::vector<Node*> node_of_entry_;
};

void apply_verdict(Operation& operation, Event verdict) {
  if (family_of(verdict) != operation.family) return;  // It is about one hold, not the operation.
  const Role role = role_of(verdict);
  operation.add(role);
  operation.confirmed = true;
  operation.drop(role == Role::failure ? Role::success : Role::failure);
  if (role != Role::failure) operation.add(Role::success);
  if (role != Role::good_end && role != Role::success) operation.drop(Role::good_end);
  if (role != Role::bad_end && role != Role::success) operation.drop(Role::bad_end);
}

void read_entry(Operation& operation, const Entry& entry) {
  if (entry.event == Event::resolved) {
    operation.reviewed = true;
    if (entry.verdict) apply_verdict(operation, *entry.verdict);
    return;
  }
  const Role role = role_of(entry.event);
  if (role == Role::command) operation.command = &entry;
  if (is_fact(entry.event) && (!operation.has(role) || entry.amount)) operation.reviewed = false;
  if (entry.event == Event::escalated) {
    operation.escalated = true;
    operation.reviewed = false;
  }
  operation.add(role);
  if (operation.ref.empty()) operation.ref = entry.ref;
  operation.final = operation.command != nullptr ? operation.command->final : operation.final && entry.final;
}

// A success names the acquirer that matters, after a failover. The order of arrival must not decide.
std::string_view best_name(const Operation& operation, std::string_view Entry::*name) {
  const Entry* best = std::ranges::min(operation.entries, {}, [&](const Entry* entry) {
    return std::tuple((entry->*name).empty(), role_of(entry->event) != Role::success,
                      entry != operation.command, entry->acquirer_ref.empty(), entry->acquirer.empty(),
                      entry->acquirer, entry->acquirer_ref);
  });
  return best->*name;
}

// An authorization is declined only when every attempt is.
void follow_calls(Operation& operation, std::span<const Attempt> attempts) {
  operation.call = call_of(*operation.command, operation.entries, attempts);
  const bool still_trying = operation.call.unresolved() || operation.call.state == CallState::clear;
  if (!still_trying || operation.has(Role::success) || operation.confirmed) return;
  operation.drop(Role::failure);
  if (operation.acquirer == operation.call.acquirer()) return;
  operation.acquirer = operation.call.acquirer();
  operation.acquirer_ref = {};
  for (const Entry* entry : operation.entries) {
    if (entry->acquirer == operation.acquirer)
      operation.acquirer_ref = std::max(operation.acquirer_ref, entry->acquirer_ref);
  }
}

// Of differing reports the least counts, so that a wild one can't push counted money past a limit.
void settle_amount(Operation& operation, Money charge_amount) {
  const Money commanded = operation.command != nullptr ? operation.command->amount.value() : 0;
  std::optional<Money> least;
  Money mentioned = 0;
  operation.most = commanded;
  for (const Entry* entry : operation.entries) {
    if (!is_fact(entry->event)) continue;
    mentioned = std::max(mentioned, entry->amount.value_or(0));
    const Money reported = entry->amount.value_or(commanded);
    if (role_of(entry->event) != Role::success || reported == 0) continue;
    least = std::min(least.value_or(reported), reported);
    operation.most = std::max(operation.most, reported);
  }
  operation.amount = least.value_or(commanded > 0 ? commanded : mentioned > 0 ? mentioned : charge_amount);
  operation.amounts_differ = least && (least != operation.most || (commanded > 0 && commanded != least));
  operation.most = std::max(operation.most, operation.amount);
}

// A stranger may be the acquirer's report of a command that has had no answer yet. It can't be the report of
// a command that was given after it arrived, so a new command never takes counted money back out.
void defer_strangers(std::vector<Operation>& operations) {
  std::array<EntryNumber, names<Family>.size()> first_unanswered{};
  first_unanswered.fill(never);
  for (Operation& operation : operations) {
    EntryNumber& first = first_unanswered.at(static_cast<std::size_t>(operation.family));
    if (operation.command != nullptr) {
      if (operation.unanswered() && operation.acquirer_ref.empty())
        first = std::min(first, operation.command->number);
    } else if (first < operation.first_entry() && !operation.confirmed &&
               operation.standing == Standing::counted) {
      operation.standing = Standing::deferred;
    }
  }
}

}  // namespace

bool Operation::contains(EntryNumber number) const {
  return std::ranges::any_of(entries, [&](const Entry* entry) { return entry->number == number; });
}

std::vector<Operation> group_operations(const std::optional<Terms>& terms, std::span<const Entry> entries,
                                        std::span<const Attempt> attempts) {
  Names known(entries, terms && terms->auto_capture);
  std::map<Names::Rank, Operation> grouped;
  for (const Entry& entry : entries) {
    const std::optional<Names::Rank> rank = known.operation_of(entry);
    if (!rank) continue;
    Operation& operation = grouped[*rank];
    operation.family = std::get<Family>(rank->second);
    operation.entries.push_back(&entry);
    read_entry(operation, entry);
  }

  std::vector<Operation> operations;
  operations.reserve(grouped.size() + 1);
  for (auto& [rank, operation] : grouped) {
    operation.acquirer = best_name(operation, &Entry::acquirer);
    operation.acquirer_ref = best_name(operation, &Entry::acquirer_ref);
    if (operation.command != nullptr) follow_calls(operation, attempts);
    settle_amount(operation, terms ? terms->amount : 0);
    if (operation.entries.front()->mismatched && !operation.confirmed)
      operation.standing = Standing::beyond_limit;
    if (!terms) operation.standing = Standing::deferred;
    operations.push_back(std::move(operation));
  }
  defer_strangers(operations);
  return operations;
}

}  // namespace idem
