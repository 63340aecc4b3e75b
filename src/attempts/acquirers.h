// Acquirers' settings, and their breakers.
#pragma once

#include "charges/charge_store.h"
#include "core/attempts/attempt_rules.h"

namespace idem::charges {

// By priority. They point into the session.
std::vector<Acquirer> read_acquirers(pg::Session& session, const NewCharge& charge);

// Nothing if the acquirer follows ISO 4217 for this currency.
std::optional<int> read_exponent(pg::Session& session, std::string_view acquirer, std::string_view currency);

// Lets one write go to the acquirer, or says when to ask again.
std::optional<Time> admit(pg::Session& session, std::string_view scope, const Acquirer& acquirer, Time now);

// Tells the acquirer's breaker how a write went.
void report_call(const Acquirer& acquirer, Time began_at, Time now, bool is_error);

}  // namespace idem::charges
