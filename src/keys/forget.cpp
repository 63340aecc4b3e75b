// idem_forget and idem_forget_scope. They delete expired rows too, but count only live keys.
#include "keys/key_store.h"
#include "maintenance/launcher.h"

namespace idem::keys {
namespace {

Datum forget(pg::Call& call) {
  maintenance::begin_write("idem_forget()");
  const KeyId id = key_id_of(call);
  bool was_live = false;
  KeyStore{pg::Use::write}.apply(id, [&](const StoredKey& key) {
    was_live = state_of(key.view) != KeyState::absent;
    return decide_forget(key.view);
  });
  return call.value(was_live);
}

Datum forget_scope(pg::Call& call) {
  static pg::Statement delete_scope{R"(
    WITH gone AS (DELETE FROM idempotency.keys WHERE scope = $1 RETURNING expires_at)
    SELECT count(*) FROM gone WHERE expires_at > $2)"};
  maintenance::begin_write("idem_forget_scope()");
  const std::string_view scope = call.name(0, "scope");
  pg::make_durable();
  return call.value(pg::Session().run(delete_scope, scope, pg::now()).scalar<std::int64_t>());
}

}  // namespace
}  // namespace idem::keys

IDEM_FUNCTION(idem_forget, idem::keys::forget)
IDEM_FUNCTION(idem_forget_scope, idem::keys::forget_scope)
