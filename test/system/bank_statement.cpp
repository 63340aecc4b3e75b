#include "bank_statement.h"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace bank {
namespace {

constexpr std::array<Words, 6> all_words{{
    {"authorization", "authorized", "declined"},
    {"capture", "captured", "capture_failed"},
    {"void", "voided", "void_failed"},
    {"refund", "refunded", "refund_failed"},
    {"dispute", "dispute_lost", "dispute_won"},
    {"adjustment", "adjusted", "adjust_failed"},
}};

}  // namespace

Words words_for(Kind kind) { return all_words.at(static_cast<std::size_t>(kind)); }

Kind kind_named(const std::string& operation) {
  for (std::size_t index = 0; index < all_words.size(); ++index)
    if (operation == all_words.at(index).operation) return static_cast<Kind>(index);
  throw std::invalid_argument("no such kind of operation: " + operation);
}

Belief belief_in(const Line& dispute) {
  Belief belief = dispute.told ? Belief::open : Belief::nothing;
  for (const Ruling& ruling : dispute.rulings) {
    if (!ruling.told && !dispute.decided) continue;
    const bool overturns = belief == Belief::won || belief == Belief::lost;
    if (overturns && !dispute.dated && !dispute.decided) return Belief::contradictory;
    belief = ruling.won ? Belief::won : Belief::lost;
  }
  return belief;
}

bool Statement::counts(const Line& line, Kind kind, View view, const Payment* payment) const {
  if (line.kind != kind || (payment != nullptr && line.payment != payment)) return false;
  if (view == View::ever) return line.done() || line.bounced;
  if (view == View::truth || !line.done()) return line.done();
  return (view == View::told ? line.told : line.heard) && (payment == nullptr || is_placed(line));
}

Amount Statement::sum(Kind kind, View view, const Payment* payment) const {
  Amount total = 0;
  for (const Line& line : lines)
    if (counts(line, kind, view, payment)) total += line.amount;
  return total;
}

bool Statement::has(Kind kind, View view, const Payment* payment) const {
  return std::ranges::any_of(lines, [&](const Line& line) { return counts(line, kind, view, payment); });
}

Amount Statement::taken(View view, const Payment* payment) const {
  return sum(auto_capture ? Kind::authorization : Kind::capture, view, payment);
}

Amount Statement::refunded(View view, const Payment* payment) const {
  return sum(Kind::refund, view, payment);
}

Amount Statement::charged_back(View view, const Payment* payment) const {
  Amount total = 0;
  for (const Line& line : lines) {
    if (!counts(line, Kind::dispute, view, payment)) continue;
    const Belief belief = belief_in(line);
    bool gone = line.rulings.empty() || !line.rulings.back().won;
    if (view == View::ever) gone = true;
    if (view == View::told) gone = belief == Belief::lost;
    if (view == View::heard) gone = belief != Belief::won;
    if (gone) total += std::min(line.amount, taken(View::truth, line.payment));
  }
  return total;
}

std::vector<Payment*> Statement::approved_payments() {
  std::vector<Payment*> found;
  for (Payment& payment : payments)
    if (payment.approved > 0) found.push_back(&payment);
  return found;
}

const Line* Statement::approval_of(const Payment& payment) const {
  for (const Line& line : lines)
    if (counts(line, Kind::authorization, View::truth, &payment)) return &line;
  return nullptr;
}

Line* Statement::line_of(const std::string& ref, const std::string& acquirer) {
  Line* latest = nullptr;
  for (Line& line : lines)
    if (line.ref == ref && (acquirer.empty() || line.payment->acquirer == acquirer)) latest = &line;
  return latest;
}

bool Statement::is_placed(const Line& line) const {
  return line.told_payment || std::ranges::none_of(payments, [&](const Payment& other) {
           return &other != line.payment && other.approved > 0 &&
                  (!line.told_acquirer || other.acquirer == line.payment->acquirer);
         });
}

}  // namespace bank
