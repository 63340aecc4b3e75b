// Which entries name the same operation.
//
// An operation goes by two kinds of name: the caller's ref, and the acquirer's reference. An entry that gives
// both joins them (union-find). Two commands stay apart even if an acquirer gives them one reference, as
// Stripe does with the captures of a PaymentIntent.
#pragma once

#include "core/charges/charge.h"

namespace idem {

// A reversal's ref is this, and then the number of the approval that it undoes. No command of a caller's can
// have such a ref.
inline constexpr std::string_view reversal_prefix = "reversal:";

// That number, or 0 if the ref is no reversal's.
EntryNumber approval_reversed_by(std::string_view ref);

// A resolution that says what a mismatched fact comes to in the charge's currency, so that the fact can
// count.
inline bool converts(const Entry& entry) {
  return entry.verdict && (entry.amount || entry.verdict == Event::voided);
}

struct EntryGroup {
  Family family = Family::none;
  std::vector<const Entry*> entries;  // in order of arrival
};

// Commanded groups in the order of their commands, then the others by name. So the result doesn't depend on
// the order in which facts arrived. It points into `entries`.
std::vector<EntryGroup> group_by_name(std::span<const Entry> entries, bool auto_capture);

}  // namespace idem
