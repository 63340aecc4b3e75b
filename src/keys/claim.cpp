// idem_claim and idem_lookup.
#include "keys/claim_link.h"
#include "keys/key_store.h"
#include "maintenance/launcher.h"
#include "maintenance/shared_state.h"
#include "pg/payload.h"

namespace idem::keys {
namespace {

using namespace std::chrono_literals;

constexpr Duration longest_pause = 10ms;
constexpr Duration least_wait_for_housekeeping = 2s;

struct Answer : ClaimDecision {
  KeyContents contents;
  bool held_by_this_transaction = false;
};

Duration wait_of(const pg::Call& call, int index) {
  const Duration wait = call.optional<Duration>(index).value_or(pg::settings().wait.get());
  if (wait < Duration::zero() || wait > pg::longest_wait) {
    throw Error(sqlstate::invalid_value, "wait must be between 0 and 60 seconds");
  }
  return wait;
}

Answer try_claim(KeyStore& store, const KeyId& id, const Claim& claim, std::optional<pg::Text> trace_id) {
  return store.apply(id, [&](StoredKey& key) {
    const ClaimDecision decision = decide_claim(key.view, claim);
    if (decision.outcome == ClaimOutcome::replay || decision.outcome == ClaimOutcome::taken_over) {
      store.require_in_snapshot(key);
    }
    if (!key.contents.trace_id) key.contents.trace_id = trace_id;
    return Answer{decision, key.contents, key.version && is_own(*key.version)};
  });
}

Datum result_of(pg::Call& call, const Answer& answer) {
  const bool owns = answer.outcome == ClaimOutcome::claimed || answer.outcome == ClaimOutcome::taken_over;
  const bool may_see = owns || answer.outcome == ClaimOutcome::replay;
  const KeyContents contents = may_see ? answer.contents : KeyContents{};
  const Response& response = contents.response;
  return call.row(answer.outcome,
                  owns ? std::optional(token_text(answer.record.token.value())) : std::nullopt,
                  may_see ? std::optional(answer.record.attempt) : std::nullopt, answer.record.downstream_key,
                  response.status, response.text, response.bytes, response.headers, contents.checkpoint,
                  answer.retry_after_seconds);
}

Datum claim(pg::Call& call) {
  maintenance::begin_write("idem_claim()");
  const KeyId id = key_id_of(call);
  const Duration wait = wait_of(call, 5);
  std::optional<pg::Text> trace_id;
  if (const auto text = call.trace_id(6)) trace_id = {pg::copy_bytes(*text)};
  const Claim claim{.fingerprint = pg::Payload(call, 2, "request").fingerprint(),
                    .ttl = call.positive_duration(3, "ttl", pg::settings().ttl.get()),
                    .lease = call.positive_duration(4, "lease", pg::settings().lease.get()),
                    .abandoned_ttl = pg::settings().abandoned_ttl.get(),
                    .fresh_token = pg::random_int64(),
                    .fresh_downstream_key = pg::random_uuid()};

  // Polling hides from the deadlock detector, which is harmless only because this wait is bounded.
  const auto start = std::chrono::steady_clock::now();
  Duration waited{};
  for (Duration pause = 1ms;; pause = std::min(pause * 2, longest_pause)) {
    {
      const pg::ScratchMemory memory;
      KeyStore store(pg::Use::write);
      const Answer answer = try_claim(store, id, claim, trace_id);
      const Duration limit = answer.behind_housekeeping ? std::max(wait, least_wait_for_housekeeping) : wait;
      if (answer.outcome != ClaimOutcome::in_progress || answer.held_by_this_transaction || waited >= limit) {
        maintenance::count(static_cast<maintenance::Counter>(answer.outcome));
        if (answer.action != KeyAction::keep) remember_claim(id, answer.record, answer.contents);
        return result_of(call, answer);
      }
    }
    pg::pause(pause);
    waited = std::chrono::floor<Duration>(std::chrono::steady_clock::now() - start);
  }
}

Datum lookup(pg::Call& call) {
  maintenance::note_use();
  KeyStore store(pg::Use::read);
  const StoredKey key = store.read(key_id_of(call));
  const KeyState state = state_of(key.view);
  if (state == KeyState::absent) return call.no_row();
  const KeyRecord& record = key.view.record.value();
  const Response& response = key.contents.response;
  return call.row(state, record.attempt, record.downstream_key, response.status, response.text,
                  response.bytes, response.headers, key.contents.checkpoint, key.contents.trace_id,
                  record.created_at, record.completed_at, record.expires_at);
}

}  // namespace
}  // namespace idem::keys

IDEM_FUNCTION(idem_claim, idem::keys::claim)
IDEM_FUNCTION(idem_lookup, idem::keys::lookup)
