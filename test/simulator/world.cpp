#include "simulator/world.h"

#include <algorithm>
#include <iostream>
#include <random>

namespace simulator {
namespace {

std::optional<std::string> interval(std::optional<Duration> duration) {
  if (!duration) return {};
  return std::to_string(*duration / 1ms) + " ms";
}

// Minutes are scaled down to seconds here; the extension runs on its real clock.
void register_acquirer(support::Connection& database, const World& world, const Profile& profile) {
  database.run(
      "INSERT INTO idempotency.acquirers (name, card_brands, priority, currencies, call_timeout, "
      "resend_window,"
      " max_processing_time, max_inquiries, max_in_flight, breaker_forced, breaker_window, breaker_open_for,"
      " failover_codes, breaker_slow_call, pending_deadline, max_sends, send_backoff, send_backoff_cap,"
      " inquiry_backoff, inquiry_backoff_cap) "
      "VALUES ($1, ARRAY[$2], $3, $4, $5, $6, $7, $8, nullif($9, 0), nullif($10, ''), $11, $12, ARRAY[$13],"
      " '1 s', '300 ms', 12, '50 ms', '1 s', '100 ms', '1 s')",
      {world.registered_name(profile.name), world.scope, profile.priority, profile.currencies,
       interval(profile.call_timeout), interval(profile.remembers_keys_for),
       profile.promises_processing_time ? interval(processing_time) : std::nullopt,
       profile.can_be_asked ? 12 : 0, profile.max_in_flight.value_or(0), profile.has_breaker ? "" : "closed",
       interval(breaker_window), interval(breaker_open_for), soft_decline_code});
}

void register_endpoint(support::Connection& database, const World& world, const Outbox& outbox) {
  const Profile& profile = outbox.acquirer.profile();
  const std::string name = world.registered_name(profile.name);
  database.run("INSERT INTO idempotency.webhook_endpoints (name, scheme, acquirer) VALUES ($1, $2, $1)",
               {name, profile.dialect == Dialect::adyen ? "adyen" : "stripe"});
  database.run("SELECT idem_webhook_rotate($1, $2)", {name, outbox.secret});
}

// The first acquirer turns the queue on for everybody's commands.
void check_drill_changes_nothing_else(support::Connection& database) {
  if (database.value(
          "SELECT EXISTS (TABLE idempotency.charges) AND NOT EXISTS (TABLE idempotency.acquirers)") == "t")
    throw std::runtime_error("this database has charges but no acquirers; a drill would start queueing them");
}

}  // namespace

World::World(Options chosen, Scenario played)
    : options(std::move(chosen)),
      scenario(std::move(played)),
      scope("drill-" + std::to_string(std::random_device{}())),
      orders(options.seed, options.payments, scenario.arrival_gap) {
  if (options.drill) {
    connection_string_ = *options.drill;
  } else {
    server_ = std::make_unique<support::Cluster>(std::vector<std::string>{"max_wal_size=256MB"});
    connection_string_ = server_->options();
    server_->connect().run("CREATE EXTENSION idempotency");
  }
  support::Connection database = connect();
  check_drill_changes_nothing_else(database);
  database.run("BEGIN");
  for (const Profile& profile : scenario.acquirers) {
    register_acquirer(database, *this, profile);
    Acquirer& added = acquirers.emplace_back(profile, options.seed, faults);
    if (profile.dialect != Dialect::plain)
      register_endpoint(database, *this, outboxes.emplace_back(added, options.seed, faults));
  }
  database.run("COMMIT");
}

World::~World() {
  if (server_) return;
  try {
    support::Connection database = connect();
    database.run("UPDATE idempotency.acquirers SET enabled = false WHERE card_brands = ARRAY[$1]", {scope});
    database.run("DELETE FROM idempotency.webhook_endpoints WHERE starts_with(name, $1)",
                 {registered_name("")});
  } catch (const std::exception& error) {
    std::cerr << "could not retire the acquirers and endpoints of " << scope << ": " << error.what() << '\n';
  }
}

support::Connection World::connect() const {
  support::Connection database(connection_string_);
  database.run("SET idempotency.lease = '2s'; SET idempotency.routing_deadline = '10s'");
  if (scenario.max_retry_queue)
    database.run("SET idempotency.max_retry_queue = " + std::to_string(*scenario.max_retry_queue));
  return database;
}

void World::crash_server() {
  if (!server_) return;
  server_->control("kill");
  server_->control("start");
  faults.add("server killed");
}

Acquirer& World::acquirer(const std::string& registered) {
  for (Acquirer& candidate : acquirers)
    if (registered_name(candidate.profile().name) == registered) return candidate;
  throw std::runtime_error("routed to an acquirer that the charge doesn't allow: " + registered);
}

Book World::books() {
  Book all;
  for (Acquirer& each : acquirers) std::ranges::move(each.book(), std::back_inserter(all));
  return all;
}

std::int64_t World::queued_operations() const {
  return connect().number("SELECT count(*) FROM idempotency.call_queue WHERE scope = $1", {scope});
}

}  // namespace simulator
