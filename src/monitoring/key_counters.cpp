// The counters behind idempotency.key_stats. They live in shared memory, so counting writes no row.
#include "maintenance/shared_state.h"
#include "pg/call.h"

namespace idem::keys {
namespace {

Datum key_counters(pg::Call& call) {
  using enum maintenance::Counter;
  maintenance::DatabaseState& state = maintenance::this_database();
  return call.row(state[claimed].load(), state[taken_over].load(), state[replay].load(),
                  state[in_progress].load(), state[mismatch].load(), state[once_first].load(),
                  state[once_repeat].load(), state[expired].load(), state.counting_since.load());
}

Datum reset_key_stats(pg::Call& /*call*/) {
  maintenance::this_database().reset_counters();
  if (creating_extension) {
    maintenance::this_database().being_installed = true;
    maintenance::this_database().reset_jobs();
  }
  return pg::Call::nothing();
}

}  // namespace
}  // namespace idem::keys

IDEM_FUNCTION(idem_key_counters, idem::keys::key_counters)
IDEM_FUNCTION(idem_reset_key_stats, idem::keys::reset_key_stats)
