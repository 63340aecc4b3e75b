// The database, as an application sees it through SQL. It speaks to 0.1.0 too.
#pragma once

#include <set>

#include "bank_statement.h"
#include "support/cluster.h"

namespace bank {

struct Review {
  std::string id, kind, operation, ref, acquirer, reference, currency;
  Amount amount = 0;
  bool pages = false;
};

struct Operation {
  std::string kind, ref, status, reference, currency;
  Amount amount = 0;
  bool surplus = false;
};

// All that the database says of one charge.
struct Snapshot {
  std::string state;  // empty until the charge is created
  Amount captured = 0, refunded = 0, capturable = 0, refundable = 0;
  Amount surplus_captured = 0, surplus_returned = 0;
  Amount surplus_refunded = 0;  // as listed, since surplus_returned counts lost disputes too
  std::vector<Review> reviews;
  std::vector<Operation> operations;
  std::set<std::string> queued;
  std::set<std::string> waiting_events;

  [[nodiscard]] Amount all_taken() const { return captured + surplus_captured; }
  [[nodiscard]] Amount all_refunded() const { return refunded + surplus_refunded; }
  [[nodiscard]] std::string summary() const;
};

// An SQL literal. Empty text is NULL.
std::string literal(const std::string& text);

class Books {
 public:
  Books();

  // False for 0.1.0, which lacks adjustments, times of facts and amounts of verdicts.
  [[nodiscard]] bool is_current() const { return current_; }

  void open(const std::string& charge_id, bool impatient);
  // The first two arguments of most functions.
  [[nodiscard]] std::string charge() const { return "'s', " + literal(charge_id_); }
  // An expression for a command's provider_key, which differs from one database to the next.
  [[nodiscard]] std::string key_of(const std::string& ref) const;

  // Runs "SELECT columns FROM call", and adds it to the story with the first `shown` columns of its answer.
  support::Result call(const std::string& columns, const std::string& function, int shown = 1);
  std::vector<std::string> due();
  Snapshot look();
  // Whether the worker would find a waiting fact that it can apply. Nothing is changed.
  bool has_overlooked_facts();

  void remark(const std::string& text) { story_ += "-- " + text + "\n"; }
  // What has been run so far, as a script with the answers in comments.
  [[nodiscard]] const std::string& story() const { return story_; }

 private:
  // The worker would apply waiting facts at moments that no seed decides.
  support::Cluster server_{{"idempotency.maintenance_interval = 0", "fsync = off"}};
  support::Connection client_;
  bool current_ = false;
  std::string charge_id_;
  std::string story_;
};

}  // namespace bank
