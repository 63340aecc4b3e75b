// An acquirer's own record of what it did. An entry holds all that a webhook or a settlement line would.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace simulator {

struct Request {
  std::string kind{};          // authorization, capture, void or refund
  std::string provider_key{};  // the idempotency key and merchant reference
  std::string charge_id{};     // the shop's order number
  std::string payment_ref{};   // the authorization's reference; empty in an authorization
  std::int64_t amount = 0;
  std::string currency;
  bool auto_capture = false;

  // The same in every run, unlike the keys and references.
  [[nodiscard]] std::string subject() const { return charge_id + kind + std::to_string(amount); }
  [[nodiscard]] bool changes_a_hold() const { return kind == "capture" || kind == "void"; }
};

struct Entry {
  Request request;
  std::string acquirer;
  std::string reference;
  std::string decline_code;  // empty if approved
  std::chrono::system_clock::time_point booked_at;

  [[nodiscard]] std::string id() const { return request.kind + " " + reference; }
  [[nodiscard]] bool approved() const { return decline_code.empty(); }
  [[nodiscard]] bool takes_money() const {
    return approved() &&
           (request.kind == "capture" || (request.kind == "authorization" && request.auto_capture));
  }
};

// Append-only, in the order of processing, so a position in it serves as a cursor.
using Book = std::vector<Entry>;

}  // namespace simulator
