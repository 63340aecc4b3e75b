#include "core/keys/key_rules.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <limits>

#include "core/base/error.h"

namespace idem {
namespace {

using std::chrono::seconds;

constexpr std::size_t token_digits = 16;

// Whole seconds let the index keep one entry for all the keys of a second.
void sweep_by(KeyRecord& record, Time time) {
  record.sweep_at = std::min<Time>(record.sweep_at, std::chrono::floor<seconds>(time));
}

void expire_at(KeyRecord& record, Time time) {
  record.expires_at = time;
  sweep_by(record, time);
}

void end_lease_at(KeyRecord& record, Time time, Duration abandoned_ttl) {
  record.lease_until = time;
  expire_at(record, time + abandoned_ttl);
}

KeyRecord new_record(Time now, Duration ttl) {
  KeyRecord record{};
  record.created_at = now;
  record.sweep_at = Time::max();
  expire_at(record, now + ttl);
  return record;
}

void give_to(KeyRecord& record, const Claim& claim, Time now) {
  record.token = claim.fresh_token;
  record.ttl = claim.ttl;
  record.lease = claim.lease;
  end_lease_at(record, now + claim.lease, claim.abandoned_ttl);
}

// As long again as the work has taken so far, but not past the lease: most work ends long before that.
std::int32_t retry_after_seconds(const KeyRecord& record, Time now) {
  const Duration pause = std::min(now - record.created_at, record.lease_until.value() - now);
  return static_cast<std::int32_t>(std::clamp<std::int64_t>(std::chrono::ceil<seconds>(pause).count(), 1,
                                                            std::numeric_limits<std::int32_t>::max()));
}

Uuid stamped(Uuid random, Time sweep_at) {
  auto bits = static_cast<std::uint64_t>(std::chrono::floor<seconds>(sweep_at).time_since_epoch().count());
  for (std::size_t index = 4; index-- > 0; bits >>= 8U)
    random.bytes.at(index) = static_cast<std::uint8_t>(bits);
  random.bytes[6] = (random.bytes[6] & 0x0fU) | 0x80U;
  return random;
}

Error key_lost(std::string_view why) {
  return {sqlstate::key_lost, concat("this caller does not own the key: ", why),
          "Roll back, and call idem_claim again to learn the key's outcome."};
}

Error already_completed(std::string_view what) {
  return {sqlstate::key_completed, concat("the key is already completed, so ", what)};
}

const KeyRecord& owned_record(const KeyView& key, const Owner& owner) {
  if (!owner.token) throw key_lost("the token is not one that idem_claim gave");
  if (state_of(key) == KeyState::absent)
    throw key_lost("it expired, was freed, or its claim is not committed");
  if (key.record->token != owner.token) throw key_lost("the token is not the current one");
  return *key.record;
}

KeyDecision unless_rival(const KeyView& key, KeyAction action, const KeyRecord& record = {}) {
  return {key.rival == Rival::none ? action : KeyAction::await_rival, record};
}

KeyDecision renew(const KeyView& key, const Owner& owner, KeyRecord record, std::optional<Duration> lease) {
  // A heartbeat that was already on its way must not bring a released key back.
  if (!record.lease) throw key_lost("it was released");
  record.lease = lease.value_or(*record.lease);
  end_lease_at(record, std::max(record.lease_until.value(), key.now + *record.lease), owner.abandoned_ttl);
  return unless_rival(key, KeyAction::update, record);
}

}  // namespace

std::string token_text(Token token) {
  std::array<char, sizeof token> bytes{};
  auto bits = std::bit_cast<std::uint64_t>(token);
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte, bits >>= 8U) *byte = static_cast<char>(bits);
  return to_hex({bytes.data(), bytes.size()});
}

std::optional<Token> parse_token(std::string_view text) {
  std::uint64_t bits = 0;
  const char* const end = text.data() + text.size();
  if (text.size() != token_digits || std::from_chars(text.data(), end, bits, 16).ptr != end) return {};
  return std::bit_cast<Token>(bits);
}

Time first_sweep_in(const Uuid& downstream_key) {
  std::int64_t count = 0;
  for (std::size_t index = 0; index < 4; ++index) count = count * 256 + downstream_key.bytes.at(index);
  return Time{seconds{count}};
}

KeyState state_of(const KeyView& key) {
  if (!key.record || key.record->expires_at <= key.now) return KeyState::absent;
  if (key.record->completed_at) return KeyState::completed;
  return key.record->lease && key.record->lease_until > key.now ? KeyState::in_progress : KeyState::abandoned;
}

ClaimDecision decide_claim(const KeyView& key, const Claim& claim) {
  const KeyState state = state_of(key);
  if (state != KeyState::absent && key.record->fingerprint != claim.fingerprint) {
    return {{}, ClaimOutcome::mismatch};
  }
  if (state == KeyState::completed) return {{KeyAction::keep, *key.record}, ClaimOutcome::replay};
  if (state == KeyState::in_progress) {
    return {{}, ClaimOutcome::in_progress, retry_after_seconds(*key.record, key.now)};
  }

  if (key.rival != Rival::none) {
    const bool housekeeping =
        key.rival == Rival::sweeper || (key.rival == Rival::remover && state == KeyState::absent);
    return {{}, ClaimOutcome::in_progress, 1, housekeeping};
  }

  if (state == KeyState::abandoned) {
    KeyRecord record = *key.record;
    ++record.attempt;
    give_to(record, claim, key.now);
    return {{KeyAction::update, record}, ClaimOutcome::taken_over};
  }
  KeyRecord record = new_record(key.now, claim.ttl);
  record.fingerprint = claim.fingerprint;
  give_to(record, claim, key.now);
  record.downstream_key = stamped(claim.fresh_downstream_key, record.sweep_at);
  return {{KeyAction::create, record}, ClaimOutcome::claimed};
}

KeyDecision decide_once(const KeyView& key, Duration ttl) {
  const KeyState state = state_of(key);
  if (state == KeyState::completed) return {};
  if (key.rival != Rival::none) return {KeyAction::await_rival};
  if (state != KeyState::absent) {
    throw Error(sqlstate::key_unfinished, "the key belongs to an unfinished idem_claim",
                "Its work may not have happened: leave the message unacknowledged, and try again later.");
  }
  KeyRecord record = new_record(key.now, ttl);
  record.completed_at = key.now;
  return {KeyAction::create, record};
}

KeyDecision decide_forget(const KeyView& key) {
  return unless_rival(key, key.record ? KeyAction::remove : KeyAction::keep);
}

KeyDecision decide_complete(const KeyView& key, const Owner& owner) {
  KeyRecord record = owned_record(key, owner);
  if (record.completed_at) return {};
  record.completed_at = key.now;
  expire_at(record, key.now + record.ttl.value());
  record.lease_until.reset();
  record.lease.reset();
  record.ttl.reset();
  return unless_rival(key, KeyAction::update, record);
}

KeyDecision decide_release(const KeyView& key, const Owner& owner, bool nothing_happened) {
  KeyRecord record = owned_record(key, owner);
  if (nothing_happened && record.completed_at) throw already_completed("something did happen");
  // After a takeover, the caller can't speak for the earlier owners, who may have used the downstream key.
  if (nothing_happened && record.attempt == 1) return unless_rival(key, KeyAction::remove);
  // A catch block may run twice, or after a completion whose acknowledgement was lost.
  if (!record.lease) return {};
  record.lease.reset();
  end_lease_at(record, key.now, owner.abandoned_ttl);
  return unless_rival(key, KeyAction::update, record);
}

KeyDecision decide_extend(const KeyView& key, const Owner& owner, Duration lease) {
  const KeyRecord& record = owned_record(key, owner);
  // A heartbeat may lose a race with its own completion.
  return record.completed_at ? KeyDecision{} : renew(key, owner, record, lease);
}

KeyDecision decide_checkpoint(const KeyView& key, const Owner& owner) {
  const KeyRecord& record = owned_record(key, owner);
  if (record.completed_at) throw already_completed("it takes no more checkpoints");
  return renew(key, owner, record, std::nullopt);
}

}  // namespace idem
