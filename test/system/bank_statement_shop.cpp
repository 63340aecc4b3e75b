// The application: it gives commands, and runs the manual's loop and poller.
#include <algorithm>
#include <array>

#include "bank_statement_history.h"

namespace bank {
namespace {

bool command(History& history, Kind kind, const std::string& event, const std::string& arguments = "") {
  const std::string ref = history.new_name(event);
  std::string call = "idem_charge_transition(" + history.books.charge() + ", '" + event + "', '" + ref + "'";
  call += kind == Kind::authorization ? R"(, details => '{"card": ")" + ref + "\"}'" : arguments;
  if (history.books.call("outcome", call + ")").text("outcome") != "applied") return false;
  history.commands[ref] = {.kind = kind};
  history.to_drive.push_back(ref);
  return true;
}

void set_unwanted(History& history, bool unwanted) {
  for (Payment& payment : history.statement.payments) payment.unwanted = unwanted;
}

void authorize(History& history) {
  if (command(history, Kind::authorization, "authorize")) set_unwanted(history, false);
}

void capture(History& history) {
  std::string arguments;
  if (history.dice.chance(40)) {
    arguments = ", 2000";
    if (history.dice.chance(60)) arguments += ", final => false";
  }
  if (command(history, Kind::capture, "capture", arguments)) set_unwanted(history, false);
}

bool has_unknown_outcome(const History& history) {
  return std::ranges::any_of(history.seen.operations, [](const Operation& operation) {
    return operation.kind == "authorization" && operation.status == "unknown";
  });
}

void cancel(History& history) {
  const bool challenged = history.seen.state == "action_required";
  const bool unknown = has_unknown_outcome(history);
  const bool in_doubt = history.seen.state == "authorization_pending" ||
                        (challenged && !history.statement.approved_payments().empty());
  const bool adjusting = std::ranges::any_of(history.commands, [](const auto& named) {
    return named.second.kind == Kind::adjustment && !named.second.over;
  });
  if ((history.calm && (in_doubt || adjusting)) || !command(history, Kind::release, "void")) return;
  if (challenged) history.reached.insert("void during a challenge");
  if (unknown) history.reached.insert("void during an unknown outcome");
  set_unwanted(history, true);
  for (auto& [ref, earlier] : history.commands) earlier.voided = true;
}

void refund(History& history) {
  // Few amounts, so that different refunds often look alike.
  static constexpr std::array amounts{", 4000", ", 1000", ", 2000", ", 2000", ", 6000"};
  command(history, Kind::refund, "refund", history.dice.pick(amounts));
}

void adjust(History& history) {
  if (!history.books.is_current()) return;
  static constexpr std::array<Amount, 3> totals{4000, 7000, 8000};
  const Amount total = history.dice.pick(totals);
  const std::string state = history.seen.state;
  if (!command(history, Kind::adjustment, "adjust", ", " + std::to_string(total))) return;
  require(history.seen.captured == 0, "A", "an adjustment was accepted after a capture");
  history.least_price = std::min(history.least_price, total);
  history.greatest_price = std::max(history.greatest_price, total);
  if (state == "created" || state == "declined" || state == "voided" || state == "hold_expired") {
    history.reached.insert("changed cart");
    history.price = total;
    history.commands.at(history.to_drive.back()).over = true;
    history.to_drive.pop_back();
  }
}

bool has_untold_news(const History& history) {
  const auto is_news = [](const Notice& notice) {
    return notice.line->ref.empty() && (!notice.line->told || notice.ruling >= 0);
  };
  return std::ranges::any_of(history.outbox, is_news) || std::ranges::any_of(history.waiting, is_news);
}

Step read_step(const std::string& ref, const support::Result& row) {
  const auto text = [&](const char* column) { return row.optional(column).value_or(""); };
  Step step{ref,
            text("action"),
            text("attempt"),
            text("acquirer"),
            text("payment_ref"),
            text("payment_key"),
            text("provider_key"),
            text("card")};
  if (!text("kind").empty()) step.kind = kind_named(text("kind"));
  if (!text("amount").empty()) step.amount = row.number("amount");
  step.final = text("final") != "f";
  return step;
}

void drive_later(History& history, const std::string& ref) {
  if (std::ranges::find(history.to_drive, ref) == history.to_drive.end()) history.to_drive.push_back(ref);
}

}  // namespace

void create_charge(History& history) {
  if (!history.delivered.empty()) history.reached.insert("facts before the charge");
  history.books.call("outcome", "idem_charge_create(" + history.books.charge() + ", " +
                                    std::to_string(history.price) + ", 'USD', " +
                                    (history.statement.auto_capture ? "true" : "false") +
                                    ", acquirers => '{" + history.acquirers + "}')");
  history.created = true;
}

// Mostly what suits the state, and sometimes anything.
void give_command(History& history) {
  Dice& dice = history.dice;
  if (history.calm && (has_untold_news(history) || history.part_owed > 0)) return;
  // A refund can't be divided between the parts of a split payment.
  if (history.calm && history.statement.approved_payments().size() > 1) return;
  const std::string& state = history.seen.state;
  if (dice.chance(history.calm ? 0 : 12)) {
    static constexpr std::array anything{authorize, capture, cancel, refund, adjust};
    dice.pick(anything)(history);
  } else if (state == "created" || state == "declined" || state == "voided" || state == "hold_expired") {
    dice.chance(8) ? adjust(history) : authorize(history);
  } else if (state == "authorization_pending" || state == "action_required") {
    if (dice.chance(has_unknown_outcome(history) ? 60 : state == "action_required" ? 35 : 5)) cancel(history);
  } else if (state == "authorized") {
    static constexpr std::array on_a_hold{capture, capture, capture, capture, cancel, adjust};
    dice.pick(on_a_hold)(history);
  } else if (history.seen.capturable > 0 && dice.chance(50)) {
    capture(history);
  } else if (history.seen.refundable > 0 && dice.chance(60)) {
    refund(history);
  }
}

void poll(History& history) {
  for (const std::string& ref : history.books.due()) drive_later(history, ref);
}

void begin_call(History& history) {
  const std::string ref = history.dice.take(history.to_drive);
  // Pollers that overtake each other use up the calls.
  if (history.calm && std::ranges::count(history.responses, ref, &Response::ref) > 0) return;
  Step step;
  try {
    step = read_step(ref,
                     history.books.call(
                         "action, acquirer, kind, amount, payment_ref, attempt, provider_key, final,"
                         "to_jsonb(r)->>'payment_key' AS payment_key, to_jsonb(r)#>>'{details,card}' AS card",
                         "idem_attempt_begin(" + history.books.charge() + ", " + literal(ref) + ")", 5));
  } catch (const support::SqlError& error) {
    // A reversal may be withdrawn while a poller has it, but then it must leave the queue.
    if (is_reversal(ref) && error.state() == "ID004" && !history.seen.queued.contains(ref)) return;
    throw Breach{is_reversal(ref) ? "B" : "A", "a queued call raises " + error.state()};
  }
  check_step(history, step);
  if (step.action == "done" && history.commands.contains(ref)) history.commands.at(ref).over = true;
  if (step.action == "wait" || step.action == "done" || step.action == "review") return;

  Command& asked = history.commands[ref];
  asked.kind = step.kind;
  asked.key = step.key;
  asked.handed_out = true;
  history.reached.insert(is_reversal(ref) ? "reversal" : step.action);
  history.responses.push_back(answer(history, step));
}

void finish_call(History& history) {
  const Response response = history.dice.take(history.responses);
  Line* line = response.line;
  std::string call = "idem_attempt_finish(" + history.books.charge() + ", " + literal(response.ref) + ", " +
                     response.attempt + ", " + literal(response.result);
  if (line != nullptr && response.names_reference) call += ", " + literal(line->reference);
  if (line != nullptr && response.result == "declined" && !line->decline_code.empty())
    call += ", response_code => " + literal(line->decline_code);

  // The manual has a partial approval reported as a fact, since a result carries no amount.
  if (line != nullptr && line->kind == Kind::authorization && response.result == "pending")
    deliver(history, plain_fact(history, *line, true));
  history.books.call("outcome", call + ")");
  drive_later(history, response.ref);

  if (line == nullptr || response.result == "pending") return;
  Status says = response.result == "approved" ? Status::done : Status::refused;
  if (response.result == "action_required") says = Status::challenged;
  learn(history,
        {.line = line, .says = says, .names_ref = true, .names_reference = response.names_reference});
}

}  // namespace bank
