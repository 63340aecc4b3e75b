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

// Each takes a batch as lines of words, since a round trip for each payment would take most of the time.
constexpr const char* create_all =
    "SELECT FROM string_to_table($2, E'\\n') line, string_to_array(line, ' ') word,"
    " idem_charge_create($1, word[1], word[2]::bigint, word[3], word[4]::boolean, card_brand => $1,"
    " acquirers => ARRAY[$1 || '-busy'])";
constexpr const char* authorize_all =
    "SELECT FROM string_to_table($2, E'\\n') line,"
    " idem_charge_transition($1, split_part(line, ' ', 1), 'authorize', 'pay')";
constexpr const char* begin_all =
    "SELECT provider_key FROM string_to_table($2, E'\\n') WITH ORDINALITY batch (line, place),"
    " idem_attempt_begin($1, split_part(line, ' ', 1), 'pay') ORDER BY place";
constexpr const char* finish_all =
    "SELECT FROM string_to_table($2, E'\\n') line, string_to_array(line, ' ') word,"
    " idem_attempt_finish($1, word[1], 'pay', 1, word[2], word[3])";

void add_line(std::string& lines, const std::string& line) { lines += (lines.empty() ? "" : "\n") + line; }

support::Result begin_batch(Process& process, const std::vector<Order*>& orders) {
  std::string terms;
  for (const Order* order : orders)
    add_line(terms, order->id + " " + std::to_string(order->amount) + " " + order->currency +
                        (order->auto_capture ? " t" : " f"));
  process.query(create_all, {terms});
  process.query(authorize_all, {terms});
  return process.query(begin_all, {terms});
}

void pay_batch(Process& process) {
  World& world = process.world;
  std::vector<Order*> orders(batch_size);
  for (Order*& order : orders) order = world.orders.take();
  const support::Result steps = begin_batch(process, orders);
  std::string answers;
  for (int row = 0; Order * order : orders) {
    const Answer answer =
        world.acquirers.front().send({"authorization", steps.text("provider_key", row++), order->id, "",
                                      order->amount, order->currency, order->auto_capture},
                                     Time::max());
    add_line(answers, order->id + " " + answer.result + " " + answer.reference.value_or(""));
    order->commands.clear();
    order->told_approved = answer.result == "approved";
  }
  process.query(finish_all, {answers});
  for (Order* order : orders) world.orders.finish(*order);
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
  Observations seen{{"at 90%, " + page_text(false_page, calm), !false_page},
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
