// A busy acquirer approves 90% for a long time, and then 88%. One connection takes the orders in batches, so
// the seed fixes every answer and every look at the alerts.
#include "simulator/process.h"

namespace simulator {
namespace {

constexpr double usual_declines = 0.10;
constexpr double later_declines = 0.12;
constexpr std::size_t batch_size = 200;
constexpr std::size_t least_calm_answers = 20'000;
constexpr std::size_t most_answers_to_page = 15'000;

void pay_batch(Process& process) {
  // No acquirer here loses anything, so the batch may share a commit.
  process.execute("BEGIN");
  for (std::size_t count = 0; count < batch_size; ++count) {
    Order& order = *process.world.orders.take();
    order.commands.clear();
    process.query(
        "SELECT FROM idem_charge_create($1, $2, $3, $4, $5, card_brand => $1, acquirers => ARRAY[$1 || "
        "'-busy'])",
        {order.id, order.amount, order.currency, order.auto_capture});
    process.query("SELECT FROM idem_charge_transition($1, $2, 'authorize', 'pay')", {order.id});
    order.told_approved = process.attempt(process.begin(order.id, "pay")).result == "approved";
    process.world.orders.finish(order);
  }
  process.execute("COMMIT");
}

// Looks after each batch. The answers that it took to page, if it did.
std::optional<std::size_t> answers_until_page(Process& process, std::size_t limit) {
  for (std::size_t answers = batch_size; answers < limit + batch_size && !process.world.stopping;
       answers += batch_size) {
    pay_batch(process);
    const support::Result pages = process.query(
        "SELECT FROM idempotency.alerts "
        "WHERE severity = 'page' AND kind = 'authorization_rate' AND subject = $1 || '-busy'",
        {});
    if (pages.size() > 0) return answers;
  }
  return {};
}

std::string page_text(std::optional<std::size_t> page, std::size_t limit) {
  const std::size_t answers = page.value_or(limit);
  return (page ? "a page after " : "no page after ") + std::to_string(answers) + " answers and " +
         std::to_string(answers / batch_size) + " looks";
}

Epilogue approve_less(World& world) {
  Process process(world, "till");
  const std::size_t calm = std::max(least_calm_answers, world.orders.wanted());
  const auto false_page = answers_until_page(process, calm);
  world.acquirers.front().set_declines(later_declines);
  const auto page = answers_until_page(process, most_answers_to_page);
  const Observations seen{{"at 90%, " + page_text(false_page, calm), !false_page},
                          {"at 88%, " + page_text(page, most_answers_to_page), page.has_value()}};
  return [seen] { return seen; };
}

}  // namespace

Scenario approvals_scenario() {
  return {.acquirers = {{.name = "busy",
                         .call_timeout = 60s,
                         .latency = 0s,
                         .has_breaker = false,
                         .faults = {.declined = usual_declines}}},
          .script = approve_less,
          .script_takes_orders = true};
}

}  // namespace simulator
