// Takes orders through their payment, and then their captures, voids and refunds.
#include "simulator/shop.h"

namespace simulator {
namespace {

enum class Progress : std::uint8_t { succeeded, ended, waiting };

Progress progress_of(Process& process, const Order& order, const std::string& ref) {
  const std::string status =
      process.query("SELECT status FROM idem_charge_operations($1, $2) WHERE ref = $3", {order.id, ref})
          .text("status");
  if (status == "authorized" || status == "captured" || status == "voided" || status == "refunded")
    return Progress::succeeded;
  return status == "pending" || status == "unknown" ? Progress::waiting : Progress::ended;
}

bool needs_review(Process& process, const Order& order) {
  return process.query("SELECT needs_review FROM idem_charge_lookup($1, $2)", {order.id}).table() == "t";
}

support::Result give(Process& process, const Order& order, const Command& command) {
  return process.query("SELECT outcome, reason FROM idem_charge_transition($1, $2, $3, $4, $5)",
                       {order.id, command.event, command.ref,
                        command.amount ? support::Parameter(*command.amount) : std::nullopt});
}

void create_charge(Process& process, const Order& order, const std::string& downstream_key) {
  std::string acquirers;
  for (const Profile& profile : process.world.scenario.acquirers)
    acquirers += (acquirers.empty() ? "{" : ",") + process.world.registered_name(profile.name);
  process.query(
      "SELECT FROM idem_charge_create($1, $2, $3, $4, $5, card_brand => $1, acquirers => $6,"
      " downstream_key => $7)",
      {order.id, order.amount, order.currency, order.auto_capture, acquirers + "}", downstream_key});
}

// Continues the claim's transaction. False if the authorization was shed.
bool authorize(Process& process, const Order& order, const std::string& downstream_key) {
  create_charge(process, order, downstream_key);
  const support::Result given = give(process, order, {"authorize", "pay", {}});
  if (given.text("outcome") == "rejected") {
    if (!given.text("reason").starts_with("overloaded")) throw std::runtime_error(given.text("reason"));
    process.execute("ROLLBACK");
    ++process.world.shed;
    return false;
  }
  std::optional<Process::Step> step;
  if (given.text("outcome") == "applied" || order.impatient) step = process.begin(order.id, "pay");
  process.may_die("before the commit");
  process.execute("COMMIT");
  if (step) process.drive(*step);
  return true;
}

Progress tell_customer(Order& order, bool approved) {
  if (order.told_approved == !approved) throw std::runtime_error("a replay contradicted the first response");
  if (!order.told_approved.has_value()) order.answered_at = Clock::now();
  order.told_approved = approved;
  return approved ? Progress::succeeded : Progress::ended;
}

Progress pay(Process& process, Order& order) {
  process.execute("BEGIN");
  const support::Result claim = process.query("SELECT * FROM idem_claim($1, $2, $3)",
                                              {order.id, order.currency + std::to_string(order.amount)});
  const std::optional<std::string> token = claim.optional("token");
  if (!token) {
    process.execute("COMMIT");
    if (claim.text("outcome") == "in_progress") return Progress::waiting;
    return tell_customer(order, claim.text("response") == "approved");
  }
  if (!authorize(process, order, claim.text("downstream_key"))) return Progress::waiting;

  const Progress progress = progress_of(process, order, "pay");
  if (progress == Progress::waiting) {
    process.query("SELECT idem_release($1, $2, $3)", {order.id, token});
    return progress;
  }
  const bool approved = progress == Progress::succeeded;
  process.query("SELECT idem_complete($1, $2, $3, $4)",
                {order.id, token, approved ? "approved" : "declined"});
  process.may_die("before responding");
  return tell_customer(order, approved);
}

Progress carry_out(Process& process, Order& order, const Command& command) {
  const support::Result given = give(process, order, command);
  // An order asks for nothing that isn't allowed.
  if (given.text("outcome") == "rejected") {
    process.world.errors.add(command.event + " rejected: " + given.text("reason"));
    return Progress::ended;
  }
  order.accepted_refs.insert(command.ref);
  process.may_die("after a command");
  if (given.text("outcome") == "applied" || order.impatient)
    process.drive(process.begin(order.id, command.ref));
  return progress_of(process, order, command.ref);
}

bool deliver(Process& process, Order& order) {
  Progress progress = pay(process, order);
  for (const Command& command : order.commands)
    if (progress == Progress::succeeded) progress = carry_out(process, order, command);
  order.left_to_review = progress == Progress::waiting && needs_review(process, order);
  return progress != Progress::waiting || order.left_to_review;
}

}  // namespace

void run_worker(World& world, int number) {
  Process process(world, "worker " + std::to_string(number));
  while (!world.stopping) {
    Order* order = world.orders.take();
    if (order == nullptr) continue;
    bool finished = false;
    process.survives([&] { finished = deliver(process, *order); });
    finished ? world.orders.finish(*order) : world.orders.retry(*order);
  }
}

}  // namespace simulator
