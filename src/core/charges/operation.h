// One operation, and what its entries say of it together.
#pragma once

#include <list>

#include "core/charges/calls.h"
#include "core/charges/entry_groups.h"

namespace idem {

struct Hold;

// Whether an operation's facts are in the totals.
enum class Standing { counted, deferred, beyond_limit };

struct Operation {
  Family family = Family::none;
  const Entry* command = nullptr;     // none if it was made outside
  std::vector<const Entry*> entries;  // in order of arrival
  std::string_view ref, acquirer, acquirer_ref;

  Money amount = 0;  // as a person states it, or else as reported, or else as commanded, or else the charge's
  Money most = 0;    // the largest that was asked for or reported
  bool amount_known = false;  // it is not merely the charge's
  bool amounts_differ = false;
  bool mismatched = false;  // its entries are, and no person has said what it comes to
  bool final = true;

  const Entry* verdict = nullptr;   // the latest resolution that said what happened
  const Entry* news = nullptr;      // the latest entry that told something new
  bool reviewed = false;            // a person has seen all that it says
  bool escalated = false;           // no safe call is left, so it was handed to a person
  bool calls_closed = false;        // and that person has answered
  const Entry* withheld = nullptr;  // the latest refusal to hand out its call
  AcquirerCalls call;
  Standing standing = Standing::counted;

  Hold* hold = nullptr;  // the approval that it acts on, if that can be told
  bool surplus = false;  // it is about an approval that the charge doesn't keep, and so outside the totals

  [[nodiscard]] bool has(Role role) const { return (roles_ & bit(role)) != 0; }
  void add(Role role) { roles_ |= bit(role); }
  void drop(Role role) { roles_ &= ~bit(role); }

  [[nodiscard]] bool unanswered() const { return !has(Role::success) && !has(Role::failure); }
  [[nodiscard]] bool succeeded() const { return has(Role::success) && !has(Role::failure); }
  [[nodiscard]] bool has_ended() const { return has(Role::good_end) || has(Role::bad_end); }
  [[nodiscard]] bool may_have_happened() const {
    return has(Role::success) || (unanswered() && call.unresolved());
  }
  // A person vouches for it, so no limit applies.
  [[nodiscard]] bool confirmed() const {
    return verdict != nullptr && role_of(*verdict->verdict) != Role::failure;
  }
  [[nodiscard]] bool is_reversal() const {
    return (family == Family::void_ || family == Family::refund) && ref.starts_with(reversal_prefix);
  }
  // By what has been reported, money moved or is held, and has not come back.
  [[nodiscard]] bool involves_money() const;
  // Reported as both a success and a failure, or as both won and lost.
  [[nodiscard]] bool is_contradicted() const;

  [[nodiscard]] EntryNumber first_entry() const { return entries.empty() ? 0 : entries.front()->number; }
  [[nodiscard]] EntryNumber command_number() const { return command != nullptr ? command->number : 0; }
  [[nodiscard]] bool contains(EntryNumber number) const;

 private:
  static unsigned bit(Role role) { return 1U << static_cast<unsigned>(role); }
  unsigned roles_ = 0;
};

// A list, because holds and reviews point into it while it is rearranged.
using Operations = std::list<Operation>;

Operation read_operation(EntryGroup group, std::span<const Attempt> attempts);

// A person has closed a review of this kind since the entry that caused it.
bool is_resolved(const Operation& operation, ReviewKind kind, const Entry& cause);

// Reads it again, with the other's entries too.
void absorb(Operation& operation, const Operation& other);

// We gave the authorization up, and no acquirer refused it. The entry's response code says why.
bool is_our_own_decline(const Entry& entry);

// The entries that report an approval, less those that a verdict has struck out.
std::vector<const Entry*> approvals_of(const Operation& authorization);

}  // namespace idem
