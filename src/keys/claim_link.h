// Finds the claim that a charge was made under, so that the charge's story outlives the key.
#pragma once

#include "keys/key_row.h"
#include "pg/session.h"

namespace idem::keys {

struct ClaimLink {
  std::string scope, key, trace_id;
  Uuid downstream_key;
  Time claimed_at;
};

void remember_claim(const KeyId& id, const KeyRecord& record, const KeyContents& contents);

// The claim with this downstream key. Without one, the claim that this transaction took last.
// On Citus, a delegated call can look only in its own scope.
std::optional<ClaimLink> find_claim(pg::Session& session, std::optional<Uuid> downstream_key,
                                    std::string_view scope);

}  // namespace idem::keys
