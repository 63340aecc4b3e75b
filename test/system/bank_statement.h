// The customer's bank statement for one order: what really happened to their money, and how much of that the
// database has been told. It follows the vendors' documents and shares nothing with the rules.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

namespace bank {

using Amount = std::int64_t;

enum class Kind : std::uint8_t { authorization, capture, release, refund, dispute, adjustment };

// The words of the SQL interface for one kind.
struct Words {
  const char* operation;
  const char* success;
  const char* failure;
};
Words words_for(Kind kind);
Kind kind_named(const std::string& operation);

// What an acquirer keeps under one reference, such as a PaymentIntent.
struct Payment {
  std::string acquirer;
  std::string reference;
  std::string ref;  // the command whose key the acquirer keeps with it
  Amount approved = 0;
  Amount limit = 0;  // what can be captured in all, which an adjustment changes
  bool held = false;
  bool cancelled = false;
  bool unwanted = false;  // the shop has voided the order since it asked for this payment
};

enum class Status : std::uint8_t { challenged, done, refused };

struct Ruling {
  bool won = false;
  bool told = false;
};

// One thing that an acquirer did, or refused to do.
struct Line {
  Kind kind = Kind::authorization;
  Payment* payment = nullptr;
  Amount amount = 0;
  Status status = Status::done;
  std::string reference{};
  std::string ref{};  // empty if it was made outside
  std::string decline_code{};
  bool expiry = false;
  bool hidden = false;   // inquiries don't find it, though the acquirer promised that they would
  bool bounced = false;  // it succeeded, and failed later
  bool foreign = false;  // its webhooks give another currency

  std::vector<Ruling> rulings{};  // a dispute's outcomes, oldest first
  bool by_webhook = false;
  bool dated = false;    // its reports say which ruling came last
  bool decided = false;  // a person has said how it ended

  bool heard = false;         // a report of success has reached the charge, in any currency
  bool told = false;          // the same, with an amount that can be counted
  bool told_failure = false;  // a report of failure has
  bool told_challenge = false;
  bool told_reference = false;
  bool told_acquirer = false;
  bool told_payment = false;

  [[nodiscard]] bool done() const { return status == Status::done; }
};

// What the reports that have arrived say of a dispute.
enum class Belief : std::uint8_t { nothing, open, won, lost, contradictory };
Belief belief_in(const Line& dispute);

// Which lines a sum takes.
enum class View : std::uint8_t {
  truth,  // those that stand
  ever,   // those that stood at some time
  told,   // those that stand, and that the database can count
  heard,  // those that stand, and that the database has reason to suspect
};

struct Statement {
  bool auto_capture = false;
  std::deque<Payment> payments;
  std::deque<Line> lines;

  // With no payment, the sums are over all of them.
  [[nodiscard]] Amount taken(View view, const Payment* payment = nullptr) const;
  [[nodiscard]] Amount refunded(View view, const Payment* payment = nullptr) const;
  // What an exchange rate adds to a dispute is left out.
  [[nodiscard]] Amount charged_back(View view, const Payment* payment = nullptr) const;
  [[nodiscard]] bool has(Kind kind, View view, const Payment* payment = nullptr) const;

  [[nodiscard]] std::vector<Payment*> approved_payments();
  [[nodiscard]] const Line* approval_of(const Payment& payment) const;
  // The latest line of a command, at one acquirer or at any.
  [[nodiscard]] Line* line_of(const std::string& ref, const std::string& acquirer = "");
  // Whether the reports of a line show which payment it belongs to.
  [[nodiscard]] bool is_placed(const Line& line) const;

 private:
  [[nodiscard]] bool counts(const Line& line, Kind kind, View view, const Payment* payment) const;
  [[nodiscard]] Amount sum(Kind kind, View view, const Payment* payment) const;
};

}  // namespace bank
