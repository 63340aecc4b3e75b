// A charge's state and amounts: a function of its accepted commands and the set of its facts.
#pragma once

#include "core/holds.h"

namespace idem {

struct Totals {
  ChargeState state = ChargeState::created;
  Money authorized = 0;
  Money captured = 0;
  Money refunded = 0;
  Money refund_pending = 0;
  Money settled = 0;

  bool operator==(const Totals&) const = default;
};

// The captures, or the refunds.
struct Tally {
  Money done = 0;
  Money pending = 0;
  Money doubtful = 0;  // deferred, beyond the limit, or reported as both a success and a failure
  bool has_final = false;

  [[nodiscard]] Money taken() const { return done + pending + doubtful; }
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

  [[nodiscard]] bool has_live_hold() const { return holds.own && holds.own->live(); }
  [[nodiscard]] const Operation* operation_with(EntryNumber entry) const;
  // An automatic capture may have no entry of its own, and then goes by its approval's.
  [[nodiscard]] const Entry& first_of(const Operation& operation) const {
    return operation.entries.empty() ? *holds.own.value().approval : *operation.entries.front();
  }
  [[nodiscard]] const Operation* commanded(std::string_view ref) const;
  // Whether a command still awaits its answer, and that answer still matters.
  [[nodiscard]] bool is_pending(const Operation& operation) const;
  // Pending, or approved by one acquirer while a call to another may yet have charged as well.
  [[nodiscard]] bool is_unsettled(const Operation& operation) const;
  // The refs that still need a call to an acquirer, sorted.
  [[nodiscard]] std::vector<std::string> work() const;
  [[nodiscard]] std::string_view status_of(const Operation& operation) const;

  Terms terms;
  std::vector<Operation> operations;
  Holds holds;
  Tally captures, refunds;
  Money disputed = 0;  // in open, lost or deferred disputes
  Totals totals;

 private:
  void add_automatic_capture();
  Tally tally(Family family, Money limit, Money ceiling);
  void count_disputes();
  [[nodiscard]] ChargeState state() const;

  bool dispute_open_ = false;
  bool dispute_lost_ = false;
  bool settlement_failed_ = false;
};

// Reported as both a success and a failure.
bool is_contradicted(const Operation& operation);

}  // namespace idem
