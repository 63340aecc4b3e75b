// Loads a charge with its history, under the charge's row lock, and appends to that history.
#pragma once

#include <forward_list>

#include "charges/charge_rows.h"
#include "pg/table.h"

namespace idem::charges {

// The first two arguments of nearly every function.
inline ChargeId charge_id_of(const pg::Call& call) {
  return {call.name(0, "scope"), call.name(1, "charge_id")};
}

// It points into the store's session.
struct StoredCharge : Charge, ChargeRow {
  pg::RowVersion row_version;
  std::vector<std::optional<pg::Json>> entry_details;
  std::vector<pg::RowVersion> attempt_versions;
  // With no acquirer set up, the application makes its calls unaided, and nothing is queued for it.
  bool uses_queue = false;
  bool facts_are_waiting = false;  // in the inbox, for any charge

  [[nodiscard]] std::optional<ChargeState> state(const Totals& totals) const {
    return terms && !purged ? std::optional(totals.state) : std::nullopt;
  }
};

// Throws if the charge has been purged.
void require_history(const StoredCharge& charge);

class ChargeStore {
 public:
  // Gives a reserved id its terms, and so applies the facts that were waiting.
  void fill_in(StoredCharge& charge, const NewCharge& terms);

  std::optional<StoredCharge> lock(const ChargeId& id, pg::Wait wait = pg::Wait::yes);
  // Reserves the id if there is no such charge yet, so that facts have a row to lock and a place to wait.
  StoredCharge lock_or_reserve(const ChargeId& id);

  // Decides on a request for a locked charge, and records the decision there and in `charge`.
  Decision submit(StoredCharge& charge, Request request, const EntryNotes& notes = {});

  pg::Session& session() { return session_; }

 private:
  void stamp(const StoredCharge& charge, Entry& entry);
  Uuid provider_key_of(const StoredCharge& charge, const Entry& command);
  std::string_view kept(std::string_view text);

  pg::Session session_;
  std::forward_list<std::string> kept_;  // the text of submitted entries, which their charges point to
};

// These allocate in the current memory context, which is the session's while a store is open.

std::optional<StoredCharge> read_charge(const ChargeId& id);

// False if the id is taken, or reserved.
bool insert_charge(const ChargeId& id, const NewCharge& terms);

// Writes a locked charge's row, and nothing else.
void save(StoredCharge& charge, const Summary& summary);

void add_attempt(StoredCharge& charge, Family kind, const Attempt& attempt);
void record_result(StoredCharge& charge, const Attempt& attempt, std::string_view acquirer_ref,
                   const EntryNotes& notes);

}  // namespace idem::charges
