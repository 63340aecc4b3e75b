// The functions that are given a secret: idem_webhook_rotate and idem_webhook_verify.
#include "core/webhooks/webhook_events.h"
#include "maintenance/launcher.h"
#include "pg/transaction.h"
#include "webhooks/deliveries.h"

namespace idem::webhooks {
namespace {

constexpr Duration default_tolerance = std::chrono::minutes{5};
constexpr std::size_t longest_secret = 1024;

std::string_view secret_of(const pg::Call& call) {
  const auto secret = call.required<std::string_view>(1, "secret");
  if (secret.size() > longest_secret)
    throw Error(sqlstate::too_long, concat("secret is longer than ", longest_secret, " bytes"));
  return secret;
}

Datum rotate(pg::Call& call) {
  static pg::Statement lock_endpoint{
      "SELECT scheme FROM idempotency.webhook_endpoints WHERE name = $1 FOR UPDATE"};
  static pg::Statement retire_others{R"(
    UPDATE idempotency.webhook_secrets SET expires_at = least(expires_at, $3) WHERE endpoint = $1 AND secret <> $2)"};
  static pg::Statement add_secret{R"(
    INSERT INTO idempotency.webhook_secrets (endpoint, endpoint_id, secret, created_at)
    SELECT name, endpoint_id, $2, $3 FROM idempotency.webhook_endpoints WHERE name = $1
    ON CONFLICT (endpoint, secret) DO UPDATE SET expires_at = NULL, endpoint_id = excluded.endpoint_id)"};
  maintenance::begin_coordinator_write("idem_webhook_rotate()");
  const std::string_view endpoint = call.name(0, "endpoint");
  const auto overlap = call.required<Duration>(2, "overlap");
  if (overlap < Duration::zero() || overlap > longest_duration) {
    throw Error(sqlstate::invalid_value, "overlap must be from 0 to 100 years");
  }
  const std::string_view secret = secret_of(call);

  pg::Session session;
  const pg::Rows found = session.run(lock_endpoint, endpoint);
  if (found.empty()) throw no_such_endpoint();
  required_key_of(read_scheme(session, found.scalar<std::string_view>()), secret);
  pg::make_durable();
  const pg::Bytea stored{pg::copy_bytes(secret)};
  session.run(retire_others, endpoint, stored, pg::now() + overlap);
  session.run(add_secret, endpoint, stored, pg::now());
  return pg::Call::nothing();
}

Datum verify(pg::Call& call) {
  const Delivery delivery = delivery_of(call, 2);
  pg::Session session;
  const Scheme scheme = read_scheme(session, call.name(0, "scheme"));
  const Verifier verifier{scheme,
                          {required_key_of(scheme, secret_of(call))},
                          call.optional<Time>(5).value_or(pg::now()),
                          default_tolerance};
  for (const WebhookEvent& event : open_delivery(verifier, delivery, false)) {
    if (!event.objection.empty()) return call.value(event.objection.text);
  }
  return call.value(std::string_view("ok"));
}

}  // namespace
}  // namespace idem::webhooks

IDEM_SECRET_FUNCTION(idem_webhook_rotate, idem::webhooks::rotate)
IDEM_SECRET_FUNCTION(idem_webhook_verify, idem::webhooks::verify)
