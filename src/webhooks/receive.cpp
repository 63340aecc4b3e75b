// idem_webhook_receive: verify, remember, and hand the facts to their charge.
#include "core/webhooks/webhook_events.h"
#include "maintenance/launcher.h"
#include "maintenance/shared_state.h"
#include "pg/transaction.h"
#include "webhooks/deliveries.h"
#include "webhooks/inbox.h"

namespace idem::webhooks {
namespace {

using namespace std::string_view_literals;
using pg::null_if_empty;

struct Endpoint {
  std::string_view name;
  std::string_view acquirer;
  Verifier verifier;
};

Endpoint read_endpoint(pg::Session& session, std::string_view name) {
  static pg::Statement read{R"(
    SELECT e.scheme, e.acquirer, e.tolerance, s.secret
    FROM idempotency.webhook_endpoints e
    LEFT JOIN idempotency.webhook_secrets s ON s.endpoint = $1 AND s.endpoint_id = e.endpoint_id
      AND coalesce(s.expires_at > $2, true)
    WHERE e.name = $1)"};
  Endpoint endpoint{.name = name, .acquirer = {}, .verifier = {{}, {}, pg::now(), {}}};
  Verifier& verifier = endpoint.verifier;
  const pg::Rows rows = session.run(read, name, verifier.now);
  if (rows.empty()) throw no_such_endpoint();
  for (std::size_t row = 0; row < rows.size(); ++row) {
    std::string_view scheme;
    std::optional<pg::Bytea> secret;
    rows.read_into(row, scheme, endpoint.acquirer, verifier.tolerance, secret);
    if (row == 0) verifier.scheme = read_scheme(session, scheme);
    if (auto key = secret ? key_of(verifier.scheme, pg::view_bytes(secret->datum)) : std::nullopt)
      verifier.keys.push_back(std::move(*key));
  }
  return endpoint;
}

struct EventRow {
  std::string_view endpoint;
  Digest identity{};
  std::string_view id, type;
  Time received_at;
  std::optional<Time> forget_at;
  std::string_view problem;
  std::optional<pg::Bytea> body;

  static constexpr const char* table = "webhook_events";
  static constexpr std::array key{"endpoint", "identity"};
  static auto columns(auto& row) {
    using pg::Column;
    return std::tuple(Column{"endpoint", row.endpoint}, Column{"identity", row.identity},
                      Column{"event_id", row.id}, Column{"event_type", row.type},
                      Column{"received_at", row.received_at}, Column{"forget_at", row.forget_at},
                      Column{"problem", row.problem}, Column{"body", row.body});
  }
};

// False if it was seen before. It waits for an uncommitted twin, so "duplicate" is safe to acknowledge.
bool remember(const Endpoint& endpoint, const WebhookEvent& event, std::string_view body) {
  const Verifier& verifier = endpoint.verifier;
  const bool readable = event.problem.empty();
  // Where no time is signed, this record is all that stops a replay.
  std::optional<Time> forget_at;
  if (readable && verifier.scheme.signs_time()) {
    forget_at = verifier.now + std::max(pg::settings().webhook_retention.get(), 2 * verifier.tolerance);
  }
  return pg::Table<EventRow>(pg::Use::write)
      .insert_if_absent({endpoint.name, event.identity, event.id, event.type, verifier.now, forget_at,
                         event.problem,
                         readable ? std::nullopt : std::optional(pg::Bytea{pg::copy_bytes(body)})});
}

void add_row(pg::Call& call, std::string_view outcome, const WebhookEvent& event,
             const charges::Delivered& result) {
  const bool is_fact = !event.facts.empty() && result.outcome;
  const charges::ChargeId charge = result.charge.value_or(charges::ChargeId{});
  call.add_row(outcome, null_if_empty(result.reason.text), null_if_empty(event.id), null_if_empty(event.type),
               null_if_empty(charge.scope), null_if_empty(charge.charge_id),
               is_fact ? std::optional(event.facts.back().event) : std::nullopt, null_if_empty(result.ref),
               result.amount, result.state, null_if_empty(result.currency),
               null_if_empty(result.reason.code));
}

charges::Delivered describe_duplicate(charges::ChargeStore& store, const Endpoint& endpoint,
                                      const WebhookEvent& event) {
  charges::Delivered result{.outcome = Outcome::duplicate};
  if (!event.facts.empty()) result.charge = find_charge(store, event.facts.back(), endpoint.acquirer);
  if (const auto charge = result.charge ? charges::read_charge(*result.charge) : std::nullopt)
    result.state = Ledger(*charge).totals.state;
  return result;
}

Datum receive(pg::Call& call) {
  maintenance::begin_coordinator_write("idem_webhook_receive()");
  const Delivery delivery = delivery_of(call, 1);
  charges::ChargeStore store;
  const Endpoint endpoint = read_endpoint(store.session(), call.name(0, "endpoint"));

  call.begin_rows();
  for (const WebhookEvent& event : open_delivery(endpoint.verifier, delivery)) {
    maintenance::count(event.objection.empty() ? maintenance::Counter::webhook_verified
                                               : maintenance::Counter::webhook_unverified);
    if (!event.objection.empty()) {
      add_row(call, "unverified"sv, event, {{}, event.objection});
    } else if (!remember(endpoint, event, delivery.body)) {
      add_row(call, "duplicate"sv, event, describe_duplicate(store, endpoint, event));
    } else if (event.facts.empty()) {
      add_row(call, "unhandled"sv, event,
              {{},
               event.problem.empty()
                   ? Reason()
                   : Reason(ReasonCode::unreadable,
                            concat("Kept in idempotency.unmatched_events, because ", event.problem, "."))});
    } else {
      const charges::Delivered result =
          deliver(store, event.facts, {endpoint.acquirer, endpoint.name, event.id, event.type});
      add_row(call, result.outcome ? name_of(*result.outcome) : "unhandled"sv, event, result);
    }
  }
  return pg::Call::nothing();
}

Datum counters(pg::Call& call) {
  maintenance::DatabaseState& state = maintenance::this_database();
  return call.row(state[maintenance::Counter::webhook_verified].load(),
                  state[maintenance::Counter::webhook_unverified].load(), state.counting_since.load());
}

}  // namespace
}  // namespace idem::webhooks

IDEM_FUNCTION(idem_webhook_receive, idem::webhooks::receive)
IDEM_FUNCTION(idem_webhook_counters, idem::webhooks::counters)
