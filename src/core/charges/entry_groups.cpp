#include "core/charges/entry_groups.h"

#include <charconv>
#include <map>
#include <set>
#include <tuple>

namespace idem {
namespace {

enum class NameKind { ref, acquirer_ref, mismatched };
using Name = std::tuple<Family, NameKind, std::string_view, std::string_view>;

struct Links;
using Node = std::pair<const Name, Links>;
struct Links {
  Node* parent = nullptr;
  EntryNumber command = never;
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
    if (entry.event == Event::declined) declined_references_.insert(place.theirs);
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

  // What is known of one authorize command.
  struct Card {
    Node* node = nullptr;
    std::set<const Node*> references{};
    bool declined = false;
    const Entry* approval = nullptr;
  };

  std::map<EntryNumber, Card> cards() {
    std::map<EntryNumber, Card> found;
    for (const Entry& entry : entries_) {
      const auto [home, theirs] = place_of(entry.verdict ? entry.parent.value() : entry.number);
      if (home == nullptr || std::get<Family>(home->first) != Family::authorization ||
          root(home)->second.command == never)
        continue;
      Card& card = found[root(home)->second.command];
      card.node = root(home);
      card.declined = card.declined || entry.event == Event::declined;
      if (entry.verdict.value_or(entry.event) == Event::authorized) card.approval = &entry;
      if (theirs != nullptr) card.references.insert(theirs);
    }
    return found;
  }

  // A second card is often tried on the payment that the first was declined for, and the acquirer's reports
  // go on naming the first command. Their approval belongs to the latest command that has that reference, or
  // that was approved for as much with none.
  void follow_second_cards() {
    if (std::ranges::count(entries_, Event::authorize, &Entry::event) < 2) return;
    const std::map<EntryNumber, Card> all = cards();
    for (const Entry& entry : entries_) {
      Place& place = place_of(entry.number);
      if ((entry.event != Event::authorized && entry.event != Event::hold_expired) || place.theirs == nullptr)
        continue;
      const auto first = all.find(root(place.home)->second.command);
      if (first == all.end() || !first->second.declined) continue;
      for (auto later = std::next(first); later != all.end() && later->first < entry.number; ++later) {
        const Card& card = later->second;
        const std::optional<Money> asked = entries_[later->first - 1].amount;
        const bool nameless = card.references.empty() && card.approval != nullptr &&
                              declined_references_.contains(place.theirs) &&
                              could_be_same(card.approval->acquirer, entry.acquirer) &&
                              entry.amount.value_or(*asked) == asked;
        if (nameless || card.references.contains(place.theirs)) place.home = card.node;
      }
    }
  }

  std::span<const Entry> entries_;
  std::vector<Place> places_;
  std::map<Name, Links> nodes_;
  std::map<std::string_view, std::string_view> acquirers_;  // by the references that they use
  std::set<std::string_view> refunding_reversals_;
  std::set<const Node*> converted_, declined_references_;
};

}  // namespace

EntryNumber approval_reversed_by(std::string_view ref) {
  EntryNumber approval = 0;
  if (ref.starts_with(reversal_prefix))
    std::from_chars(ref.data() + reversal_prefix.size(), ref.data() + ref.size(), approval);
  return std::max(approval, 0);
}

std::vector<EntryGroup> group_by_name(std::span<const Entry> entries, bool auto_capture) {
  return Grouper(entries, auto_capture).groups();
}

}  // namespace idem
