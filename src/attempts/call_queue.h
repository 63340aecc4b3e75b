// The queue of operations that still need a call. A row is written only under its charge's lock.
#pragma once

#include "charges/charge_store.h"

namespace idem::charges {

struct QueuePlace {
  Time due_at;
  pg::NullableText in_flight_at{};  // the acquirer that has a write until due_at
  bool retrying = false;
};

// Work that has opened is due at once, unless it already has its place.
void change_queue(const ChargeId& id, const WorkChange& change, Time now);
void queue(const ChargeId& id, std::string_view ref, const QueuePlace& place);
void unqueue(const ChargeId& id, std::string_view ref);

// These two don't see other transactions' uncommitted rows, so their limits can be passed by that many.
// On Citus they count only the scope, as a delegated call can read no other.
std::int64_t count_in_flight(pg::Session& session, std::string_view scope, std::string_view acquirer,
                             std::int64_t enough);
bool retry_queue_is_full(pg::Session& session, std::string_view scope);

}  // namespace idem::charges
