// What a line of a settlement file means for the charge that it names.
#pragma once

#include "core/charges/ledger.h"
#include "core/settlement/settlement_file.h"

namespace idem {

enum class Discrepancy {
  missing_internally,
  refund_missing_internally,
  chargeback_missing_internally,
  amount_mismatch,
  currency_mismatch,
  duplicate_settlement,
  unknown_type,
  missing_at_acquirer,
  authorized_never_settled,
  not_reconciled
};
template <>
inline constexpr auto names<Discrepancy> = words("missing_internally", "refund_missing_internally",
                                                 "chargeback_missing_internally", "amount_mismatch",
                                                 "currency_mismatch", "duplicate_settlement", "unknown_type",
                                                 "missing_at_acquirer", "authorized_never_settled",
                                                 "not_reconciled");

struct Match {
  std::optional<Discrepancy> discrepancy{};
  std::optional<EntryNumber> operation{};  // an entry of the operation that the line is about
  std::optional<Money> expected{};
  std::optional<Entry> entry{};  // to submit, if it matches
};

// A file's own entries have a parent, which tells them from a `settled` that the application reported.
inline bool is_from_a_file(const Entry& entry) {
  return entry.event == Event::reconciled || (entry.event == Event::settled && entry.parent);
}

// For a line that names no charge.
Match unmatched(LineKind kind);

// `before` is what the line was last found to be.
Match match_line(const Ledger& ledger, std::string_view currency, const SettlementLine& line,
                 std::optional<Discrepancy> before);

// Ours, and in no file yet: a capture or refund that succeeded, or a hold that nobody has used.
struct Unreported {
  Discrepancy kind;
  EntryNumber operation;
  std::string_view acquirer, acquirer_ref;
  Money amount;
  Time since;
};

std::vector<Unreported> unreported_in(const Ledger& ledger);

}  // namespace idem
