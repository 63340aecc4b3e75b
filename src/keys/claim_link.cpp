#include "keys/claim_link.h"

namespace idem::keys {
namespace {

ClaimLink last_claim;
TransactionId last_claimant = InvalidTransactionId;

}  // namespace

void remember_claim(const KeyId& id, const KeyRecord& record, const KeyContents& contents) {
  last_claim.scope = id.scope;
  last_claim.key = id.key;
  last_claim.trace_id = contents.trace_id ? pg::view_bytes(contents.trace_id->datum) : "";
  last_claim.downstream_key = record.downstream_key.value();
  last_claim.claimed_at = record.created_at;
  last_claimant = GetCurrentTransactionIdIfAny();
}

// A claim from another connection is found through the sweep time that its downstream key begins with. An
// index on downstream keys would slow every claim.
std::optional<ClaimLink> find_claim(pg::Session& session, std::optional<Uuid> downstream_key,
                                    std::string_view scope) {
#define FIND_CLAIM                                                                                         \
  "SELECT scope, key, trace_id, downstream_key, created_at FROM idempotency.keys WHERE sweep_at = $1 AND " \
  "downstream_key = $2"
  static pg::Statement find{FIND_CLAIM " LIMIT 1", FIND_CLAIM " AND scope = $3 LIMIT 1"};
  const bool is_own =
      TransactionIdIsValid(last_claimant) && TransactionIdIsCurrentTransactionId(last_claimant);
  if (!downstream_key) return is_own ? std::optional(last_claim) : std::nullopt;
  if (TransactionIdIsValid(last_claimant) && downstream_key == last_claim.downstream_key) return last_claim;

  const pg::Rows rows = session.run(find, first_sweep_in(*downstream_key), downstream_key, scope);
  if (rows.empty()) return {};
  ClaimLink link;
  rows.read_into(0, link.scope, link.key, link.trace_id, link.downstream_key, link.claimed_at);
  return link;
}

}  // namespace idem::keys
