// Rules A and B, for a call at the moment that it is handed out. Only what the database was told counts
// against it.
#include <algorithm>

#include "bank_statement_history.h"

namespace bank {
namespace {

const Payment* target_of(const History& history, const Step& step) {
  for (const Payment& payment : history.statement.payments)
    if (payment.acquirer == step.acquirer && payment.reference == step.payment_ref) return &payment;
  return nullptr;
}

void check_authorization(History& history, const Step& step) {
  const Statement& statement = history.statement;
  if (history.books.is_current()) require(step.card == step.ref, "A", "a step lacks its command's card");
  for (const Payment& payment : statement.payments) {
    const bool stands = statement.has(Kind::authorization, View::told, &payment) && !payment.cancelled;
    const bool kept =
        statement.refunded(View::truth, &payment) == 0 && !history.closed.contains("surplus_approval");
    require(!stands || !kept || payment.approved < history.greatest_price, "A",
            "an authorization goes out though an approval has been reported");
  }
  if (step.action == "send" && history.least_price == history.greatest_price)
    require(step.amount == history.price, "A", "an authorization asks for another amount than the charge's");
}

void check_modification(const Statement& statement, const Step& step, const Payment& payment) {
  if (step.kind == Kind::refund) {
    const Amount back =
        statement.refunded(View::heard, &payment) + statement.charged_back(View::heard, &payment);
    // A capture whose report names no payment may be this one's, for all that the database knows.
    Amount room = statement.taken(View::truth, &payment);
    for (const Line& line : statement.lines)
      if (line.kind == Kind::capture && line.told && line.payment != &payment && !statement.is_placed(line))
        room += line.amount;
    require(back == 0 || back + step.amount <= room, "A",
            "a refund goes out though the money was reported as returned or disputed");
    return;
  }
  const Amount taken = statement.taken(View::heard, &payment);
  if (step.kind == Kind::capture) {
    require(taken == 0 || taken + step.amount <= payment.limit, "A",
            "a capture goes out though the money was reported as captured");
    require(!statement.has(Kind::release, View::told, &payment), "A",
            "a capture goes out though the hold was reported as released");
  } else {
    require(taken == 0, "A",
            std::string("a capture was reported, and yet this goes out: ") + words_for(step.kind).operation);
  }
}

void check_reversal(History& history, const Step& step, const Payment* target) {
  const auto is_whole = [&](const Payment& payment) {
    return payment.approved >= history.least_price &&
           history.statement.has(Kind::authorization, View::heard, &payment);
  };
  const auto is_reversed = [&](const Payment& payment) {
    return std::ranges::any_of(history.statement.lines, [&](const Line& line) {
      return line.payment == &payment && is_reversal(line.ref) && line.done();
    });
  };
  require(std::ranges::count_if(history.statement.payments, is_whole) >= 2, "B",
          "a reversal goes out without two approvals of the whole amount");
  require(target != nullptr && is_whole(*target), "B", "a reversal is not aimed at a whole approval");
  require(step.amount <= target->approved, "B", "a reversal is for more than was approved");
  require(std::ranges::any_of(history.statement.payments,
                              [&](const Payment& other) {
                                return &other != target && is_whole(other) && !is_reversed(other);
                              }),
          "B", "every approval is reversed");
}

// A shopper who gives up on a challenge must be able to pay another way.
void check_void_is_prompt(History& history, const Step& step) {
  const auto command = history.commands.find(step.ref);
  if (command == history.commands.end() || command->second.kind != Kind::release) return;
  const auto& lines = history.statement.lines;
  if (command->second.handed_out || lines.size() != 1 || !history.responses.empty()) return;
  const bool challenged = lines.front().status == Status::challenged && lines.front().told_challenge;
  require(!challenged || !lines.front().told_acquirer, "A", "a void is held back during a challenge");
}

}  // namespace

void check_step(History& history, const Step& step) {
  if (step.action == "wait" || step.action == "review") check_void_is_prompt(history, step);
  if (step.action != "send" && step.action != "resend") return;
  if (step.kind == Kind::authorization)
    require(!history.commands.at(step.ref).voided, "A", "an authorization goes out after a void");

  // A resend of what the acquirer has already done moves nothing.
  if (step.acquirer != "bank" && history.statement.line_of(step.ref, step.acquirer) != nullptr) return;
  for (const Line& line : history.statement.lines) {
    require(line.ref != step.ref || line.status == Status::refused || line.hidden, "A",
            "a call that went through is made again");
  }

  const Payment* target = target_of(history, step);
  if (step.kind == Kind::authorization) check_authorization(history, step);
  if (is_reversal(step.ref)) check_reversal(history, step, target);
  if (target != nullptr) check_modification(history.statement, step, *target);
}

}  // namespace bank
