// The rules that the books must keep after every move, after a verdict, and once everything has arrived.
#include <algorithm>

#include "bank_statement_history.h"

namespace bank {
namespace {

bool has_page(const History& history) { return std::ranges::any_of(history.seen.reviews, &Review::pages); }

bool has_closed(const History& history, std::initializer_list<const char*> topics) {
  return std::ranges::any_of(topics, [&](const char* topic) { return history.closed.contains(topic); });
}

bool has_status(const History& history, std::initializer_list<const char*> statuses) {
  return std::ranges::any_of(history.seen.operations, [&](const Operation& operation) {
    return std::ranges::find(statuses, operation.status) != statuses.end();
  });
}

// The database knows of the payment and of all that it took.
bool is_known(const Statement& statement, const Payment& payment) {
  const Line* approval = statement.approval_of(payment);
  return approval != nullptr && approval->told && approval->told_reference &&
         statement.taken(View::told, &payment) == statement.taken(View::truth, &payment);
}

// A fact may wait for a command's answer, and goes to review by itself if that never comes.
bool is_undecided(const History& history) { return has_status(history, {"deferred"}); }

void check_cancellations(History& history) {
  for (const Operation& operation : history.seen.operations) {
    if (operation.status != "cancelled" || operation.ref.empty()) continue;
    const Line* line = history.statement.line_of(operation.ref);
    if (line == nullptr || !line->done() || line->hidden) continue;
    require(line->kind == Kind::authorization && line->payment->cancelled, "A",
            "a call that went through is listed as cancelled");
  }
}

void check_reversal_is_started(History& history) {
  const auto& lines = history.statement.lines;
  const bool only_approvals = std::ranges::all_of(lines, [&](const Line& line) {
    return line.kind == Kind::authorization && line.told && line.told_reference && line.told_acquirer &&
           line.amount == history.price && !line.payment->unwanted;
  });
  if (lines.size() < 2 || !only_approvals || !history.closed.empty() || is_undecided(history)) return;
  require(history.reversal_seen, "B", "two whole approvals start no reversal");
}

void check_counted_once(const History& history, const char* rule) {
  const Snapshot& seen = history.seen;
  require(seen.all_taken() <= history.statement.taken(View::ever), rule,
          "more is captured than was ever taken");
  require(seen.all_refunded() <= history.statement.refunded(View::ever), rule,
          "more is refunded than was ever returned");
  require(seen.refundable <= history.statement.taken(View::ever), rule,
          "more is refundable than was ever taken");
}

void check_someone_is_told(History& history) {
  const Statement& statement = history.statement;
  if (is_undecided(history)) return;
  Amount paid = 0;
  for (const Payment* payment : history.statement.approved_payments()) {
    if (!is_known(statement, *payment)) continue;
    const Amount taken = statement.taken(View::truth, payment);
    const Amount kept =
        taken - statement.refunded(View::ever, payment) - statement.charged_back(View::ever, payment);
    paid += std::max<Amount>(kept, 0);

    if (statement.refunded(View::told, payment) + statement.charged_back(View::told, payment) > taken) {
      history.reached.insert("refunded and charged back");
      require(
          has_page(history) || has_closed(history, {"returned_twice", "beyond_limit", "surplus_approval"}),
          "D", "the customer got more back than they paid, and nobody is paged");
    }
    if (payment->unwanted && kept == taken && taken > 0) {
      history.reached.insert("captured after a void");
      require(has_page(history) || has_closed(history, {"captured_after_void", "void", "surplus_approval"}),
              "D", "money was taken after a void, and nobody is paged");
    }
  }
  if (paid <= history.greatest_price) return;
  history.reached.insert("paid twice");
  require(has_page(history) || has_closed(history, {"surplus_approval", "approval_mismatch", "beyond_limit"}),
          "D", "the customer paid more than the price, and nobody is paged");
}

void check_disputes(History& history) {
  const Statement& statement = history.statement;
  const Snapshot& seen = history.seen;
  if (history.statement.approved_payments().size() != 1 || is_undecided(history)) return;
  for (const Line& line : statement.lines) {
    if (line.kind != Kind::dispute || !line.told || line.foreign || !is_known(statement, *line.payment))
      continue;
    // An older ruling that arrives after a verdict, with no date, rightly opens the question again.
    const auto reopens = [](const Review& open) {
      return open.kind == "contradiction" && open.operation == "dispute";
    };
    if (line.decided && std::ranges::any_of(seen.reviews, reopens)) continue;
    const Belief belief = belief_in(line);
    if (belief == Belief::contradictory) {
      history.reached.insert("rulings in no order");
      require(!seen.reviews.empty(), "D", "a dispute is both won and lost, with no review");
    } else if (belief == Belief::won) {
      require(seen.state != "charged_back" && seen.state != "disputed", "D", "a won dispute still counts");
    } else {
      require(seen.state == (belief == Belief::lost ? "charged_back" : "disputed"), "D",
              "the state hides an open or lost dispute");
      require(seen.refundable <= std::max<Amount>(seen.captured - line.amount, 0), "D",
              "disputed money is refundable");
    }
  }
}

void check_currencies(const History& history) {
  const auto check = [](const auto& shown) {
    require((shown.currency == "IDR") == (shown.amount >= 1000 * exchange_rate), "E",
            "an amount is shown in a currency that is not its own");
  };
  // 0.1.0 shows no currency of its own, and is judged by its totals.
  if (!history.books.is_current()) return;
  std::ranges::for_each(history.seen.reviews, check);
  std::ranges::for_each(history.seen.operations, check);
}

void check_listing(const History& history) {
  Amount listed = 0;
  for (const Operation& operation : history.seen.operations)
    if (operation.kind == "refund" && operation.status == "refunded") listed += operation.amount;
  require(listed == history.seen.all_refunded(), "D", "the refunds that are listed differ from the totals");
  const Amount unlisted = history.seen.surplus_returned - history.seen.surplus_refunded;
  require(unlisted >= 0 && unlisted <= history.statement.charged_back(View::truth) + exchange_loss, "D",
          "what is returned of a surplus differs from its refunds and lost disputes");
}

}  // namespace

void check_books(History& history) {
  if (!history.created) return;
  check_cancellations(history);
  check_reversal_is_started(history);
  check_counted_once(history, "C");
  check_someone_is_told(history);
  check_disputes(history);
  check_currencies(history);
}

void check_verdict(History& history, const Review& review, const Snapshot& before) {
  const Snapshot& after = history.seen;
  const Statement& statement = history.statement;
  require(std::ranges::none_of(
              after.reviews,
              [&](const Review& open) { return open.id == review.id && open.kind == review.kind; }),
          "E", "a verdict leaves open " + review.kind + " of " + review.operation);
  check_counted_once(history, "E");
  require(after.all_taken() >= std::min(before.all_taken(), statement.taken(View::truth)), "E",
          "a true verdict takes away a real capture");
  require(after.all_refunded() >= std::min(before.all_refunded(), statement.refunded(View::told)), "E",
          "a true verdict takes away a real refund");
  if (review.operation == "refund" || review.operation == "dispute")
    require(after.all_taken() == before.all_taken(), "E",
            "a verdict on returned money changes what was captured");
}

void check_clean_end(History& history) {
  const Snapshot& seen = history.seen;
  const Statement& statement = history.statement;
  history.reached.insert("clean history");
  require(seen.reviews.empty(), "clean",
          "a review is open: " + (seen.reviews.empty() ? "" : seen.reviews[0].kind));
  require(seen.queued.empty(), "clean", "a call is still queued");
  require(!has_status(history, {"pending", "unknown", "deferred", "conflict"}), "clean",
          "an operation has no outcome");
  for (const auto& [ref, command] : history.commands) {
    if (command.kind != Kind::capture && command.kind != Kind::refund) continue;
    const Line* line = history.statement.line_of(ref);
    require(line != nullptr && line->done(), "clean", "a capture or refund was never made");
  }

  Amount held = 0;
  for (const Payment& payment : statement.payments)
    if (payment.held && !statement.auto_capture)
      held += payment.limit - statement.taken(View::truth, &payment);
  require(seen.capturable == held, "clean", "what is capturable differs from the hold");
  const Amount left =
      statement.taken(View::truth) - statement.refunded(View::truth) - statement.charged_back(View::truth);
  // In a split payment, a dispute's excess may be set against the other part.
  require(seen.refundable <= left && (seen.refundable == left || history.reached.contains("split payment")),
          "clean", "what is refundable differs from the statement");
}

void check_end(History& history) {
  const Snapshot& seen = history.seen;
  const Statement& statement = history.statement;
  // What still waits has a deadline, after which a person sees it.
  if (!seen.waiting_events.empty() || has_status(history, {"pending", "unknown", "deferred"})) {
    history.reached.insert("left for the deadline");
    return;
  }
  history.reached.insert("books agree with the statement");
  for (const std::string& ref : seen.queued) {
    // Nothing reports the end of a challenge that was cancelled, so it waits for its inquiry.
    const Line* line = history.statement.line_of(ref);
    require(line != nullptr && line->told_challenge && line->payment->cancelled, "A",
            "a finished call stays in the queue");
  }
  require(seen.all_taken() == statement.taken(View::truth), "D",
          "in the end, money that was taken is not in the books");
  require(seen.all_refunded() >= statement.refunded(View::truth), "D",
          "in the end, a refund is not in the books");
  require(seen.all_refunded() <= statement.refunded(View::truth), "C",
          "in the end, a refund counts that failed");
  check_listing(history);

  Amount held = 0;
  for (const Payment& payment : statement.payments) {
    if (!payment.held || statement.taken(View::truth, &payment) > 0) continue;
    held += payment.limit;
    require(!payment.unwanted || !history.closed.empty(), "D", "a hold outlives a void, and nobody was told");
  }
  require(held <= history.greatest_price || !history.closed.empty(), "D",
          "two holds stand, and nobody was told");
}

}  // namespace bank
