// The life of an idempotency key. Each rule takes what is stored and the time, and says what to store.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/names.h"
#include "core/base/sha256.h"
#include "core/base/types.h"

namespace idem {

// Random for each ownership, so that not even a rolled-back takeover shares one with a later owner.
using Token = std::int64_t;

std::string token_text(Token token);
std::optional<Token> parse_token(std::string_view text);

struct KeyRecord {
  Time created_at;
  Time expires_at;
  // When the sweeper looks next: never after expires_at. It is the only indexed time, and a completion
  // leaves it alone, which lets that update stay on its page.
  Time sweep_at;
  std::optional<Time> completed_at;
  std::int32_t attempt = 1;

  // Absent in a key that idem_once took.
  std::optional<Digest> fingerprint;
  std::optional<Token> token;
  std::optional<Uuid> downstream_key;

  // Absent once completed. A released key has a lease_until but no lease.
  std::optional<Time> lease_until;
  std::optional<Duration> lease;
  std::optional<Duration> ttl;
};

// A downstream key is a version 8 UUID: the first sweep_at of its key in 32 bits of seconds, then 90 random
// bits.
Time first_sweep_in(const Uuid& downstream_key);

enum class KeyState { absent, in_progress, abandoned, completed };
template <>
inline constexpr auto names<KeyState> = words("absent", "in_progress", "abandoned", "completed");

// Another transaction's uncommitted change to the key.
enum class Rival { none, owner, remover, sweeper };

struct KeyView {
  std::optional<KeyRecord> record;  // the latest committed version, or the caller's own
  Rival rival = Rival::none;
  Time now;
};

// An expired key is absent, whether or not it has been swept.
KeyState state_of(const KeyView& key);

enum class KeyAction { keep, create, update, remove, await_rival };

struct KeyDecision {
  KeyAction action = KeyAction::keep;
  KeyRecord record{};
};

struct Claim {
  Digest fingerprint{};
  Duration ttl{};
  Duration lease{};
  Duration abandoned_ttl{};
  Token fresh_token = 0;
  Uuid fresh_downstream_key;
};

enum class ClaimOutcome { claimed, taken_over, replay, in_progress, mismatch };
template <>
inline constexpr auto names<ClaimOutcome> = words("claimed", "taken_over", "replay", "in_progress",
                                                  "mismatch");

struct ClaimDecision : KeyDecision {
  ClaimOutcome outcome = ClaimOutcome::in_progress;
  std::optional<std::int32_t> retry_after_seconds{};
  // The key is only being swept or deleted. That ends soon, so it is worth a short wait in any case.
  bool behind_housekeeping = false;
};

ClaimDecision decide_claim(const KeyView& key, const Claim& claim);

// `create` means the first time, and `keep` a repeat. Throws if the key is an unfinished claim.
KeyDecision decide_once(const KeyView& key, Duration ttl);

KeyDecision decide_forget(const KeyView& key);

// An owner's calls. Each throws unless the token is the current one.
struct Owner {
  std::optional<Token> token;
  Duration abandoned_ttl{};
};

// `keep` means that the key is complete already, and the caller must compare the responses.
KeyDecision decide_complete(const KeyView& key, const Owner& owner);
KeyDecision decide_release(const KeyView& key, const Owner& owner, bool nothing_happened);
KeyDecision decide_extend(const KeyView& key, const Owner& owner, Duration lease);
KeyDecision decide_checkpoint(const KeyView& key, const Owner& owner);

}  // namespace idem
