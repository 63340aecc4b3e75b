// Loads a charge with its history, under the charge's row lock, and appends to that history.
#pragma once

#include <forward_list>

#include "core/charges/charge_rules.h"
#include "pg/call.h"
#include "pg/session.h"

namespace idem::charges {

struct ChargeId {
  std::string_view scope;
  std::string_view charge_id;

  bool operator==(const ChargeId&) const = default;
};

// The first two arguments of nearly every function.
inline ChargeId charge_id_of(const pg::Call& call) {
  return {call.name(0, "scope"), call.name(1, "charge_id")};
}

// It points into the store's session.
struct StoredCharge : Charge {
  ChargeId id;
  std::string_view currency;
  pg::NullableText trace_id;
  // With no acquirer set up, the application makes its calls unaided, and nothing is queued for it.
  bool uses_queue = false;
  bool purged = false;             // its history is past its retention, and only its terms are left
  bool facts_are_waiting = false;  // in the inbox, for any charge

  [[nodiscard]] std::optional<ChargeState> state(const Totals& totals) const {
    return terms && !purged ? std::optional(totals.state) : std::nullopt;
  }
};

struct NewCharge {
  Terms terms;
  std::string_view currency;
  pg::NullableText card_brand, country;
  std::optional<pg::TextArray> acquirers;
  std::optional<Uuid> downstream_key;
  pg::NullableText trace_id;
  std::optional<pg::Json> metadata;
  pg::NullableText claim_scope{}, claim_key{};
  std::optional<Time> claimed_at{};
};

// What the caller or the acquirer said along with an entry.
struct EntryNotes {
  pg::NullableText authorization_id{}, response_code{};
  std::optional<pg::Json> details{};
};

// Throws if the charge has been purged.
void require_history(const StoredCharge& charge);

// Stands for an id in a key, where three of 255 characters would be too long for an index entry.
pg::Bytea short_hash(std::string_view id);

class ChargeStore {
 public:
  // False if the id is taken, or reserved.
  bool insert(const ChargeId& id, const NewCharge& charge);
  // Gives a reserved id its terms, and so applies the facts that were waiting.
  void fill_in(StoredCharge& charge, const NewCharge& terms);

  std::optional<StoredCharge> read(const ChargeId& id);
  std::optional<StoredCharge> lock(const ChargeId& id);
  // Nothing, too, if another transaction has it.
  std::optional<StoredCharge> try_lock(const ChargeId& id);
  // Reserves the id if there is no such charge yet, so that facts have a row to lock and a place to wait.
  StoredCharge lock_or_reserve(const ChargeId& id);

  // Decides on a request for a locked charge, and records the decision there and in `charge`.
  Decision submit(StoredCharge& charge, Request request, const EntryNotes& notes = {});
  // Writes the charge's row, and nothing else.
  void save(const StoredCharge& charge, const Summary& summary);

  void add_attempt(const StoredCharge& charge, Family kind, const Attempt& attempt);
  void finish_attempt(StoredCharge& charge, const Attempt& attempt, std::string_view acquirer_ref,
                      const EntryNotes& notes);

  pg::Session& session() { return session_; }

 private:
  std::optional<StoredCharge> load(pg::Statement& statement, const ChargeId& id);
  void stamp(const StoredCharge& charge, Entry& entry);
  void record(StoredCharge& charge, const Decision& decision, const EntryNotes& notes);

  Uuid provider_key_of(const StoredCharge& charge, const Entry& command);
  std::string_view kept(std::string_view text);

  pg::Session session_;
  std::forward_list<std::string> kept_;  // the text of submitted entries, which their charges point to
};

}  // namespace idem::charges
