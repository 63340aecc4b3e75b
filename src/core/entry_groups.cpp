#include "core/entry_groups.h"

#include <limits>
#include <map>
#include <set>
#include <tuple>

namespace idem {
namespace {

constexpr EntryNumber never = std::numeric_limits<EntryNumber>::max();

enum class NameKind { ref, acquirer_ref, mismatched };
using Name = std::tuple<Family, NameKind, std::string_view, std::string_view>;

struct Links;
using Node = std::pair<const Name, Links>;
struct Links {
  Node* parent = nullptr;
  EntryNumber command = never;
  bool declined = false;
};
using Rank = std::pair<EntryNumber, Name>;

Rank rank(const Node* node) { return {node->second.command, node->first}; }

Node* root(Node* node) {
  Node* top = node;
  while (top->second.parent != nullptr) top = top->second.parent;
  while (node != top) node = std::exchange(node->second.parent, top);
  return top;
}

void join(Node* one, Node* other) {
  if (one == other || (one->second.command != never && other->second.command != never)) return;
  if (rank(other) < rank(one)) std::swap(one, other);
  other->second.parent = one;
}

// Our own notes have no names of their own: each goes wherever its parent does.
bool is_note(const Entry& entry) { return role_of(entry.event) == Role::internal; }

class Grouper {
 public:
  Grouper(std::span<const Entry> entries, bool auto_capture) : entries_(entries), places_(entries.size()) {
    for (const Entry& entry : entries) {
      if (entry.ref.starts_with(reversal_prefix) &&
          (auto_capture || family_of(entry.event) == Family::refund))
        refunding_reversals_.insert(entry.ref);
      if (entry.acquirer.empty() || entry.acquirer_ref.empty()) continue;
      std::string_view& known = acquirers_.try_emplace(entry.acquirer_ref, entry.acquirer).first->second;
      known = std::min(known, entry.acquirer);
    }
  }

  std::vector<EntryGroup> groups() {
    for (const Entry& entry : entries_) place(entry);
    link_names();
    follow_second_cards();
    std::map<Rank, EntryGroup> grouped;
    for (const Entry& entry : entries_) {
      Node*& home = place_of(entry.number).home;
      if (is_note(entry) && entry.parent) home = place_of(*entry.parent).home;
      if (home == nullptr) continue;
      EntryGroup& group = grouped[rank(root(home))];
      group.family = std::get<Family>(home->first);
      group.entries.push_back(&entry);
    }
    std::vector<EntryGroup> result;
    result.reserve(grouped.size());
    for (auto& [order, group] : grouped) result.push_back(std::move(group));
    return result;
  }

 private:
  struct Place {
    Node* home = nullptr;
    Node* theirs = nullptr;
  };

  Place& place_of(EntryNumber number) { return places_.at(number - 1); }
  Node* node(const Name& name) { return &*nodes_.try_emplace(name).first; }

  // The reversal of money that was taken is a refund, whichever of the two words a report of it uses.
  [[nodiscard]] Family family_for(const Entry& entry) const {
    const Family family =
        family_of(entry.event == Event::accepted ? entries_[*entry.parent - 1].event : entry.event);
    return family == Family::void_ && refunding_reversals_.contains(entry.ref) ? Family::refund : family;
  }

  // An entry that leaves out the acquirer means whichever one uses that reference.
  Node* their_node(const Entry& entry, NameKind kind) {
    const std::string_view acquirer =
        entry.acquirer.empty() ? acquirers_[entry.acquirer_ref] : entry.acquirer;
    return node({family_for(entry), kind, entry.acquirer_ref, acquirer});
  }

  Place names_of(const Entry& entry) {
    Node* const theirs = entry.acquirer_ref.empty() ? nullptr : their_node(entry, NameKind::acquirer_ref);
    const bool has_own_name = !entry.ref.empty() || theirs == nullptr;
    return {has_own_name ? node({family_for(entry), NameKind::ref, entry.ref, {}}) : theirs, theirs};
  }

  void place(const Entry& entry) {
    Place& place = place_of(entry.number);
    if (is_note(entry) && entry.event != Event::accepted) {
      if (converts(entry)) converted_.insert(place_of(entry.parent.value()).home);
      return;
    }
    // A mismatched fact stands apart, so that it neither answers a command nor moves a total.
    place = entry.mismatched ? Place{their_node(entry, NameKind::mismatched)} : names_of(entry);
    if (role_of(entry.event) == Role::command) place.home->second.command = entry.number;
  }

  void link_names() {
    std::vector<std::pair<Node*, Node*>> links;
    for (const Entry& entry : entries_) {
      const Place& place = place_of(entry.number);
      const Place names = entry.mismatched && converted_.contains(place.home) ? names_of(entry) : place;
      if (names.home != place.home) links.emplace_back(names.home, place.home);
      if (names.theirs != nullptr && names.theirs != names.home) links.emplace_back(names.home, names.theirs);
    }
    std::ranges::sort(links, {},
                      [](const auto& link) { return std::pair(rank(link.first), rank(link.second)); });
    for (const auto& [first, second] : links) join(root(first), root(second));
  }

  // A second card is often tried on the payment that the first was declined for, and the acquirer's reports
  // go on naming the first command. Their approval belongs to the latest command that has that reference.
  void follow_second_cards() {
    std::map<const Node*, Node*> latest_command;
    for (const Entry& entry : entries_) {
      const auto [home, theirs] = place_of(entry.number);
      if (home == nullptr || std::get<Family>(home->first) != Family::authorization) continue;
      Node* const owner = root(home);
      if (owner->second.command == never) continue;
      owner->second.declined = owner->second.declined || entry.event == Event::declined;
      if (theirs == nullptr) continue;
      Node*& latest = latest_command.try_emplace(theirs, owner).first->second;
      if (latest->second.command < owner->second.command) latest = owner;
    }
    for (const Entry& entry : entries_) {
      Place& place = place_of(entry.number);
      if (entry.event != Event::authorized && entry.event != Event::hold_expired) continue;
      const auto latest = latest_command.find(place.theirs);
      if (latest != latest_command.end() && latest->second->second.command < entry.number &&
          root(place.home)->second.declined) {
        place.home = latest->second;
      }
    }
  }

  std::span<const Entry> entries_;
  std::vector<Place> places_;
  std::map<Name, Links> nodes_;
  std::map<std::string_view, std::string_view> acquirers_;  // by the references that they use
  std::set<std::string_view> refunding_reversals_;
  std::set<const Node*> converted_;
};

}  // namespace

std::vector<EntryGroup> group_by_name(std::span<const Entry> entries, bool auto_capture) {
  return Grouper(entries, auto_capture).groups();
}

}  // namespace idem
