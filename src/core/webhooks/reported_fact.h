// A fact as an acquirer reports it, before its charge is known, and what it means once that is.
#pragma once

#include <string>

#include "core/charges/ledger.h"

namespace idem {

enum class Quirk {
  none,
  running_total,  // the amount is of all the payment's captures so far
  maybe_release,  // an old Stripe version, which also calls the release of a hold a refund
};
template <>
inline constexpr auto names<Quirk> = words("none", "running_total", "maybe_release");

struct ReportedFact {
  Event event = Event::authorized;
  std::string acquirer_ref{};
  std::optional<Money> amount{};  // in the acquirer's minor units
  std::string currency{};
  // Ways to find the charge, beside acquirer_ref.
  std::optional<Uuid> provider_key{};
  std::string payment_ref{};
  std::string authorization_id{};
  std::string response_code{};
  Quirk quirk = Quirk::none;
  // Of a dispute's outcome, as in an Entry.
  std::optional<std::int32_t> stage{};
  std::optional<Time> occurred_at{};
};

struct Source {
  std::string_view acquirer;    // empty if it isn't known
  std::string_view currency;    // the charge's
  std::optional<int> exponent;  // the acquirer's for the fact's currency, if it departs from ISO's
};

// The entries to submit. Nothing if the charge can't yet tell what the fact means. They point into the
// arguments, and `spare` is room for one of their names.
std::optional<std::vector<Entry>> entries_for(const Charge& charge, const ReportedFact& fact,
                                              const Source& source, std::string& spare);

std::optional<Uuid> parse_uuid(std::string_view text);

}  // namespace idem
