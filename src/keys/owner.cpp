// What a key's owner may do with its token: complete, release, extend and checkpoint.
#include "keys/key_store.h"
#include "maintenance/launcher.h"
#include "pg/payload.h"

namespace idem::keys {
namespace {

// `rule(StoredKey&, const Owner&)`, for the scope, key and token that are the first three arguments.
template <class Rule>
Datum as_owner(const pg::Call& call, Rule rule) {
  const KeyId id = key_id_of(call);
  const Owner owner{.token = parse_token(call.optional<std::string_view>(2).value_or("")),
                    .abandoned_ttl = pg::settings().abandoned_ttl.get()};
  KeyStore{pg::Use::write}.apply(id, [&](StoredKey& key) { return rule(key, owner); });
  return pg::Call::nothing();
}

template <Oid type>
bool same_bytes(std::optional<pg::Opaque<type>> left, std::optional<pg::Opaque<type>> right) {
  if (!left || !right) return !left && !right;
  return pg::view_bytes(left->datum) == pg::view_bytes(right->datum);
}

bool same_response(const Response& left, const Response& right) {
  return left.status == right.status && same_bytes(left.text, right.text) &&
         same_bytes(left.bytes, right.bytes) && pg::same_json(left.headers, right.headers);
}

Datum complete(pg::Call& call) {
  maintenance::begin_write("idem_complete()");
  const pg::Payload body(call, 3, "response");
  const Response response{.status = call.required<std::int32_t>(4, "status"),
                          .text = body.as_text(),
                          .bytes = body.as_bytes(),
                          .headers = pg::limited_json(call, 5, "headers")};
  return as_owner(call, [&](StoredKey& key, const Owner& owner) {
    const KeyDecision decision = decide_complete(key.view, owner);
    if (decision.action == KeyAction::keep && !same_response(key.contents.response, response)) {
      throw Error(sqlstate::key_completed,
                  "the key is already completed with another response, status or headers",
                  "The first completion stands. Read it with idem_lookup.");
    }
    key.contents.response = response;
    return decision;
  });
}

Datum release(pg::Call& call) {
  maintenance::begin_write("idem_release()");
  // In a catch block, "not known" must mean that something may have happened.
  const bool nothing_happened = call.optional<bool>(3).value_or(false);
  return as_owner(call, [&](StoredKey& key, const Owner& owner) {
    return decide_release(key.view, owner, nothing_happened);
  });
}

Datum extend(pg::Call& call) {
  maintenance::begin_write("idem_extend()");
  const Duration lease = call.positive_duration(3, "lease", pg::settings().lease.get());
  return as_owner(call,
                  [&](StoredKey& key, const Owner& owner) { return decide_extend(key.view, owner, lease); });
}

Datum checkpoint(pg::Call& call) {
  maintenance::begin_write("idem_checkpoint()");
  const std::optional<pg::Json> progress = pg::limited_json(call, 3, "checkpoint");
  if (!progress) throw pg::null_argument("checkpoint");
  return as_owner(call, [&](StoredKey& key, const Owner& owner) {
    key.contents.checkpoint = progress;
    return decide_checkpoint(key.view, owner);
  });
}

}  // namespace
}  // namespace idem::keys

IDEM_FUNCTION(idem_complete, idem::keys::complete)
IDEM_FUNCTION(idem_release, idem::keys::release)
IDEM_FUNCTION(idem_extend, idem::keys::extend)
IDEM_FUNCTION(idem_checkpoint, idem::keys::checkpoint)
