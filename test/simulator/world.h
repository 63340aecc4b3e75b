// All that one run's threads share.
#pragma once

#include <deque>
#include <memory>

#include "simulator/acquirer.h"
#include "simulator/options.h"
#include "simulator/order_queue.h"
#include "simulator/outbox.h"
#include "simulator/scenario.h"
#include "support/cluster.h"

namespace simulator {

class World {
 public:
  // Starts a server unless this is a drill, and registers the acquirers.
  World(Options chosen, Scenario played);
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  [[nodiscard]] support::Connection connect() const;
  // Does nothing in a drill.
  void crash_server();
  // The name in idempotency.acquirers, which no other run has.
  [[nodiscard]] std::string registered_name(const std::string& name) const { return scope + "-" + name; }
  Acquirer& acquirer(const std::string& registered);
  // Every acquirer's entries.
  Book books();
  [[nodiscard]] std::int64_t queued_operations() const;

  const Options options;
  const Scenario scenario;
  // Also the card brand of its charges, and the only one its acquirers take: nobody else's are routed there.
  const std::string scope;
  OrderQueue orders;
  std::deque<Acquirer> acquirers;
  std::deque<Outbox> outboxes;
  Tally webhooks;   // by outcome
  Tally announced;  // the entries whose webhook was acknowledged
  Tally faults;
  Tally deaths;
  Tally errors;
  std::atomic<std::int64_t> shed = 0;
  std::atomic<bool> stopping = false;

 private:
  std::unique_ptr<support::Cluster> server_;
  std::string connection_string_;
};

}  // namespace simulator
