// What one customer wants, which the seed alone decides, and what the shop told them.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "simulator/basics.h"

namespace simulator {

struct Command {
  std::string event;
  std::string ref;
  std::optional<std::int64_t> amount;
};

struct Order {
  Order(std::uint64_t seed, std::size_t number);

  std::string id;
  std::int64_t amount;
  std::string currency;
  bool auto_capture;
  // Its retries drive the operation too, in a race with the pollers. The others depend on the pollers alone.
  bool impatient;
  // After the authorization, each once the one before has succeeded. No two refunds have the same amount.
  std::vector<Command> commands;

  int deliveries = 0;
  bool finished = false;
  std::set<std::string> accepted_refs;
  // The shop gives no more commands, even if a late answer then closes the review.
  bool left_to_review = false;
  Time arrived_at;
  Time answered_at;
  std::optional<bool> told_approved;
};

}  // namespace simulator
