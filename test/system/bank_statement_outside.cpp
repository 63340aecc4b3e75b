// What happens without a command: shoppers, issuers, and staff with a dashboard.
#include <algorithm>
#include <array>

#include "bank_statement_history.h"

namespace bank {
namespace {

void approve_outside(History& history, const std::string& acquirer, Amount amount) {
  Payment& payment = open_payment(history, acquirer, "");
  Line& line = history.statement.lines.emplace_back(
      Line{.payment = &payment, .amount = amount, .reference = payment.reference});
  approve(line);
  announce(history, line);
}

std::string any_acquirer(History& history) {
  const std::size_t comma = history.acquirers.find(',');
  if (comma == std::string::npos) return history.acquirers;
  return history.dice.chance(50) ? history.acquirers.substr(0, comma) : history.acquirers.substr(comma + 1);
}

bool is_surplus(const History& history, const Payment& payment) {
  return std::ranges::any_of(history.seen.reviews, [&](const Review& review) {
    return review.kind == "surplus_approval" && review.reference == payment.reference;
  });
}

void note_dashboard(History& history, const Payment& payment, const std::string& what) {
  history.reached.insert("dashboard " + what + (is_surplus(history, payment) ? " of a surplus" : ""));
}

Amount still_paid(const Statement& statement, const Payment& payment) {
  return statement.taken(View::truth, &payment) - statement.refunded(View::truth, &payment);
}

void refund_in_dashboard(History& history, Payment& payment) {
  Amount left = still_paid(history.statement, payment);
  if (history.calm) left -= history.statement.charged_back(View::ever, &payment);
  if (left <= 0) return;
  note_dashboard(history, payment, "refund");
  const Amount amount = history.dice.chance(50) ? left : std::min<Amount>(left, 2000);
  announce(history, modify(history, payment, Kind::refund, amount));
}

void end_hold(History& history, Payment& payment) {
  if (!payment.held || history.statement.taken(View::truth, &payment) > 0) return;
  if (history.dice.chance(payment.unwanted ? 80 : 40)) {
    announce(history, modify(history, payment, Kind::capture, payment.limit));
    return;
  }
  Line& line = modify(history, payment, Kind::release, payment.limit);
  line.expiry = history.dice.chance(25);
  if (line.expiry) line.reference = payment.reference;
  if (!line.expiry) note_dashboard(history, payment, "void");
  announce(history, line);
}

void open_dispute(History& history, Payment& payment) {
  Dice& dice = history.dice;
  const Amount taken = history.statement.taken(View::truth, &payment);
  const Amount left = still_paid(history.statement, payment);
  Amount amount = history.calm || dice.chance(30) ? left : taken;
  if (amount == 0 || (payment.held && !history.statement.auto_capture)) return;
  const bool by_webhook = payment.acquirer != "bank" && dice.chance(75);
  // Only a webhook says which part of a split payment an excess belongs to.
  if (amount == taken && (by_webhook || !history.calm || taken == history.price) && dice.chance(30)) {
    history.reached.insert("dispute above the charge");
    amount += exchange_loss;
  }
  Line& line =
      history.statement.lines.emplace_back(Line{.kind = Kind::dispute,
                                                .payment = &payment,
                                                .amount = amount,
                                                .reference = history.new_name(history.id + "_dispute")});
  line.by_webhook = by_webhook;
  line.dated = line.by_webhook || (history.books.is_current() && dice.chance(40));
  line.foreign = line.by_webhook && !history.calm && dice.chance(6);
  announce(history, line);
}

void dispute(History& history, Payment& payment) {
  auto& lines = history.statement.lines;
  const auto is_its_dispute = [&](const Line& line) {
    return line.kind == Kind::dispute && line.payment == &payment;
  };
  if (std::ranges::none_of(lines, is_its_dispute)) open_dispute(history, payment);
  const auto line = std::ranges::find_if(lines, is_its_dispute);
  if (line == lines.end() || line->decided) return;

  while (line->rulings.size() < 2 && history.dice.chance(55)) {
    if (line->rulings.empty()) {
      line->rulings.push_back({.won = history.dice.chance(45)});
    } else {
      if (history.calm && (!line->dated || history.statement.refunded(View::truth) > 0)) return;
      const bool won = !line->rulings.back().won;
      line->rulings.push_back({.won = won});
      history.reached.insert(won ? "late win" : "second chargeback");
    }
    announce(history, *line);
  }
}

void bounce_refund(History& history, Payment& payment) {
  for (Line& line : history.statement.lines) {
    // A refund that a person has vouched for stays as it is.
    if (line.kind != Kind::refund || line.payment != &payment || !line.done() || line.decided) continue;
    history.reached.insert("refund that fails later");
    line.status = Status::refused;
    line.bounced = true;
    announce(history, line);
    return;
  }
}

// A report in another currency of something that never happened to this payment.
void report_phantom(History& history, Payment& payment) {
  if (payment.acquirer != "adyen") return;
  const Kind kind = history.dice.chance(70) ? Kind::capture : Kind::refund;
  Line& line =
      history.statement.lines.emplace_back(Line{.kind = kind,
                                                .payment = &payment,
                                                .amount = payment.approved,
                                                .reference = history.new_name(history.id + "_phantom"),
                                                .foreign = true});
  announce(history, line);
  history.books.remark("That report is false.");
  line.status = Status::refused;
}

// Staff reverse the surplus before the poller does, and report it under the poller's ref.
bool reverse_by_hand(History& history) {
  const auto ref = std::ranges::find_if(history.seen.queued, is_reversal);
  if (ref == history.seen.queued.end() || history.commands.contains(*ref) ||
      history.statement.approved_payments().size() != 2) {
    return false;
  }
  for (Payment* payment : history.statement.approved_payments()) {
    const Statement& statement = history.statement;
    const Kind kind = statement.auto_capture ? Kind::refund : Kind::release;
    const bool untouched = payment->held && !statement.has(Kind::refund, View::ever, payment) &&
                           !statement.has(Kind::capture, View::ever, payment);
    if (!is_surplus(history, *payment) || !untouched) continue;
    Line& line = modify(history, *payment, kind, payment->approved);
    // The acquirer never saw our key, so its own reports lack it.
    announce(history, line);
    line.ref = *ref;
    history.commands[*ref] = {.kind = kind};
    history.reached.insert("reversal by hand");
    deliver(history, plain_fact(history, line, true, history.dice.chance(60)));
    return true;
  }
  return false;
}

}  // namespace

// The shopper pays on a hosted page: once, in two parts, or twice over.
void pay_outside(History& history) {
  const std::size_t roll = history.dice.below(100);
  if (roll < 30) history.part_owed = history.price - 2000;
  approve_outside(history, any_acquirer(history), history.price - history.part_owed);
  if (roll >= 55 && !history.calm) approve_outside(history, any_acquirer(history), history.price);
  while (!history.outbox.empty() && history.dice.chance(75))
    deliver(history, history.dice.take(history.outbox));
}

bool pay_the_rest(History& history) {
  if (history.part_owed == 0) return false;
  history.reached.insert("split payment");
  approve_outside(history, history.statement.approved_payments().front()->acquirer, history.part_owed);
  history.part_owed = 0;
  return true;
}

bool end_challenge(History& history) {
  for (Line& line : history.statement.lines) {
    if (line.status != Status::challenged || (history.calm && history.commands.at(line.ref).voided)) continue;
    line.status = Status::refused;
    if (history.dice.chance(70)) approve(line);
    announce(history, line);
    return true;
  }
  return false;
}

void act_outside(History& history) {
  Dice& dice = history.dice;
  if (pay_the_rest(history) || (dice.chance(50) && end_challenge(history))) return;
  if (!history.calm && dice.chance(35) && reverse_by_hand(history)) return;
  std::vector<Payment*> payments = history.statement.approved_payments();
  if (payments.empty() || (history.calm && history.has_open_command())) return;
  Payment& payment = *dice.pick(payments);

  if (is_surplus(history, payment) && dice.chance(60)) {
    history.statement.auto_capture ? refund_in_dashboard(history, payment) : end_hold(history, payment);
    return;
  }
  const std::size_t roll = dice.below(history.calm ? 75 : 100);
  if (roll < 20) {
    refund_in_dashboard(history, payment);
  } else if (roll < 45) {
    if (!history.calm || payments.size() == 1) end_hold(history, payment);
  } else if (roll < 75) {
    dispute(history, payment);
  } else if (roll < 80) {
    bounce_refund(history, payment);
  } else if (roll < 88) {
    report_phantom(history, payment);
  } else if (roll < 93 && payments.size() == 1) {
    approve_outside(history, any_acquirer(history), dice.chance(70) ? history.price : 2000);
  }
}

}  // namespace bank
