// Which entries are about the same operation, and what they say of it together.
#pragma once

#include "core/calls.h"

namespace idem {

// Whether an operation's facts are in the totals.
enum class Standing { counted, deferred, beyond_limit };

struct Operation {
  Family family = Family::none;
  const Entry* command = nullptr;     // none if it was made outside
  std::vector<const Entry*> entries;  // in order of arrival
  std::string_view ref, acquirer, acquirer_ref;

  Money amount = 0;  // as the acquirer reports it, or else as commanded, or else the charge's
  Money most = 0;    // the largest that was asked for or reported
  bool amounts_differ = false;
  bool final = true;
  bool confirmed = false;  // a person vouches for it, so no limit applies
  bool reviewed = false;   // a person has seen all that it says
  bool escalated = false;  // no safe call is left, so it was handed to a person
  Call call;
  Standing standing = Standing::counted;

  [[nodiscard]] bool has(Role role) const { return (roles_ & bit(role)) != 0; }
  void add(Role role) { roles_ |= bit(role); }
  void drop(Role role) { roles_ &= ~bit(role); }

  [[nodiscard]] bool unanswered() const { return !has(Role::success) && !has(Role::failure); }
  [[nodiscard]] bool has_ended() const { return has(Role::good_end) || has(Role::bad_end); }
  [[nodiscard]] EntryNumber first_entry() const { return entries.empty() ? 0 : entries.front()->number; }
  [[nodiscard]] bool contains(EntryNumber number) const;

 private:
  static unsigned bit(Role role) { return 1U << static_cast<unsigned>(role); }
  unsigned roles_ = 0;
};

// Commanded operations in the order of their commands, then the others by name. So the result doesn't depend
// on the order in which facts arrived. It points into `entries`.
std::vector<Operation> group_operations(const std::optional<Terms>& terms, std::span<const Entry> entries,
                                        std::span<const Attempt> attempts);

}  // namespace idem
