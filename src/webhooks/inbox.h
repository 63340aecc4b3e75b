// Finds the charge that an acquirer's report is about, and keeps the reports whose charge isn't known yet.
#pragma once

#include "charges/charge_store.h"
#include "core/webhooks/reported_fact.h"

namespace idem::charges {

// Where a report came from.
struct Origin {
  std::string_view acquirer;  // empty if it isn't known
  std::string_view endpoint, event_id, event_type;
};

struct Delivered {
  std::optional<Outcome> outcome;  // nothing if it turned out to be no fact
  Reason reason{};
  std::optional<ChargeId> charge{};
  std::string_view ref{};
  std::optional<Money> amount{};
  std::optional<ChargeState> state{};
  std::string currency{};  // of the amount
};

// The one charge that the fact names. It points into the store's session.
std::optional<ChargeId> find_charge(ChargeStore& charges, const ReportedFact& fact,
                                    std::string_view acquirer);

// Applies the facts, which are about one charge, or keeps them. The result describes the last.
Delivered deliver(ChargeStore& charges, std::span<const ReportedFact> facts, const Origin& origin);

// A kept fact reports a capture of this charge.
bool has_waiting_capture(ChargeStore& charges, const StoredCharge& charge);

// Applies the kept facts that name a locked charge. True if there were any.
bool collect_waiting_facts(ChargeStore& charges, StoredCharge& charge);

}  // namespace idem::charges
