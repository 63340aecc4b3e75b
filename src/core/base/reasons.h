// Why a call gave the answer that it did: a code for programs, and a sentence for people.
#pragma once

#include <string>

#include "core/base/names.h"

namespace idem {

// docs/reference.md lists these, and a released one keeps its meaning. A review's kind and an operation's
// status serve as codes too.
// clang-format off
enum class ReasonCode {
  no_such_charge, ref_reused, charge_changed, overloaded, already_authorized, already_captured, authorization_pending,
  capture_pending, void_pending, adjustment_pending, automatic_capture, no_hold, nothing_to_capture, nothing_captured,
  amount_too_large, partial_void, paid_in_parts,
  awaiting_predecessor, overtaken,
  in_flight, backing_off, acquirer_unavailable, acquirer_missing, money_moved, authorization_unknown,
  no_acquirer, not_sent, cancelled,
  bad_signature, malformed_delivery, outside_tolerance, no_secret, unreadable, awaiting_charge, hold_released
};
template <>
inline constexpr auto names<ReasonCode> = words(
    "no_such_charge", "ref_reused", "charge_changed", "overloaded", "already_authorized", "already_captured", "authorization_pending",
    "capture_pending", "void_pending", "adjustment_pending", "automatic_capture", "no_hold", "nothing_to_capture", "nothing_captured",
    "amount_too_large", "partial_void", "paid_in_parts",
    "awaiting_predecessor", "overtaken",
    "in_flight", "backing_off", "acquirer_unavailable", "acquirer_missing", "money_moved", "authorization_unknown",
    "no_acquirer", "not_sent", "cancelled",
    "bad_signature", "malformed_delivery", "outside_tolerance", "no_secret", "unreadable", "awaiting_charge", "hold_released");
// clang-format on

struct Reason {
  std::string_view code;
  std::string text;

  Reason() = default;
  Reason(std::string_view name, std::string sentence) : code(name), text(std::move(sentence)) {}
  template <Named Code>
  Reason(Code why, std::string_view sentence) : code(name_of(why)), text(sentence) {}

  [[nodiscard]] bool empty() const { return code.empty(); }
};

}  // namespace idem
