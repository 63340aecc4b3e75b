// A charge's state and amounts: a function of its accepted commands and the set of its facts.
#pragma once

#include "core/charges/holds.h"

namespace idem {

struct Totals {
  ChargeState state = ChargeState::created;
  Money amount = 0;  // as adjusted
  Money authorized = 0;
  Money captured = 0;
  Money refunded = 0;
  Money refund_pending = 0;
  Money settled = 0;

  bool operator==(const Totals&) const = default;
};

// It points into the entries, and into itself.
class Ledger {
 public:
  Ledger(const std::optional<Terms>& charge_terms, std::span<const Entry> entries,
         std::span<const Attempt> attempts);
  explicit Ledger(const Charge& charge) : Ledger(charge.terms, charge.entries, charge.attempts) {}
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;

  // What a command could still take.
  [[nodiscard]] Money capturable() const;
  [[nodiscard]] Money refundable() const;
  // The same, of one part of a payment in parts.
  [[nodiscard]] static Money room_in(const Hold& part, Family family);

  // The captured money that a dispute can be of.
  [[nodiscard]] Money captured_for(const Operation& dispute) const {
    return (dispute.surplus ? dispute.hold->captures : captures).done;
  }

  [[nodiscard]] bool has_live_hold() const { return std::ranges::any_of(holds.own, &Hold::live); }
  [[nodiscard]] const Operation* operation_with(EntryNumber entry) const;
  // What an approval or a verdict merely implies has no entry of its own, and goes by the approval's.
  [[nodiscard]] static const Entry& first_of(const Operation& operation) {
    return operation.entries.empty() ? *operation.hold->approval : *operation.entries.front();
  }
  [[nodiscard]] const Operation* commanded(std::string_view ref) const;
  // Whether a command still awaits its answer, and that answer still matters.
  [[nodiscard]] bool is_pending(const Operation& operation) const;
  // Pending, or approved by one acquirer while a call to another may yet have charged as well.
  [[nodiscard]] bool is_unsettled(const Operation& operation) const;
  // A call for it may have moved money, and nobody knows.
  [[nodiscard]] bool is_unknown(const Operation& operation, Time now) const {
    return operation.call.is_unknown(now) && is_unsettled(operation);
  }
  [[nodiscard]] std::string_view status_of(const Operation& operation, Time now) const;

  Terms terms;
  Operations operations;
  Adjustments adjustments;
  Holds holds;
  Tally captures, refunds, disputes;  // of the charge's own money
  const Operation* pending_adjustment = nullptr;
  std::vector<const Entry*> open_revisions;  // what an update has left for a person to confirm
  Money held_back = 0;                       // from refunds, until a review is resolved
  Totals totals;

 private:
  void add_automatic_captures();
  void add_reversals_by_hand();
  void tally(Family family, Tally& sum, Tally Hold::*of_hold, Money limit, Money ceiling);
  Tally share_of_dispute(Operation& dispute) const;
  void hold_back(std::span<const Entry> entries);
  [[nodiscard]] ChargeState state() const;

  bool settlement_failed_ = false;
};

}  // namespace idem
