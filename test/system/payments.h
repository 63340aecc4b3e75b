// One payment from its key to its settlement, a statement at a time, for tests that interrupt it.
#pragma once

#include <array>
#include <regex>

#include "keys_fixture.h"

namespace support {

struct PaymentStep {
  const char* name;
  const char* call;      // safe to repeat
  const char* evidence;  // true once the call has committed
};

// The webhook comes early, so that it waits for its charge. The brief lease lets a claim be repeated at once.
inline constexpr std::array<PaymentStep, 9> payment_steps{{
    {"claim", "SELECT token FROM idem_claim('s', :id, 'request', lease => '1 microsecond')",
     "SELECT count(*) = 1 FROM idem_lookup('s', :id)"},
    {"create", "SELECT outcome FROM idem_charge_create('s', :id, 100, 'USD', trace_id => :id)",
     "SELECT count(*) = 1 FROM idem_charge_lookup('s', :id)"},
    {"command", "SELECT outcome FROM idem_charge_transition('s', :id, 'authorize', 'a')",
     "SELECT count(*) > 0 FROM idem_charge_operations('s', :id)"},
    {"begin", "SELECT action FROM idem_attempt_begin('s', :id, 'a')",
     "SELECT count(*) = 1 FROM idempotency.attempts WHERE (scope, charge_id) = ('s', :id)"},
    {"webhook", "SELECT outcome FROM idem_webhook_receive('hook', '{}', public.capture_event(:id))",
     "SELECT count(*) > 0 FROM idempotency.webhook_events WHERE strpos(event_id, :id) > 0"},
    {"finish", "SELECT state FROM idem_attempt_finish('s', :id, 'a', 1, 'approved', :id)",
     "SELECT captured = 100 FROM idem_charge_lookup('s', :id)"},
    {"import", "SELECT outcome FROM idem_settlement_import('bank', public.settlement_file(:id), name => :id)",
     "SELECT count(*) = 1 FROM idempotency.settlement_files WHERE name = :id"},
    {"complete", "SELECT idem_complete('s', :id, :token, :id)",
     "SELECT response = :id FROM idem_lookup('s', :id)"},
    {"replay", "SELECT response FROM idem_claim('s', :id, 'request')", "SELECT true"},
}};

// An acquirer, its endpoint, and what it sends.
inline void set_up_payments(Connection& client) {
  client.run(R"(
    CREATE EXTENSION IF NOT EXISTS idempotency;
    CREATE EXTENSION pgcrypto;
    CREATE FUNCTION capture_event(id text) RETURNS text LANGUAGE sql RETURN format(
      '{"notificationItems": [{"NotificationRequestItem": {"eventCode": "CAPTURE", "success": "true",
        "pspReference": "c%1$s", "originalReference": "%1$s", "merchantAccountCode": "Shop",
        "amount": {"value": 100, "currency": "USD"}, "additionalData": {"hmacSignature": "%2$s"}}}]}',
      id, encode(hmac(format('c%1$s:%1$s:Shop::100:USD:CAPTURE:true', id), 'key', 'sha256'), 'base64'));
    CREATE FUNCTION settlement_file(id text) RETURNS text LANGUAGE sql
    RETURN format(E'reference,type,amount,currency,date\nc%s,capture,1.00,USD,2027-01-04', id);
    INSERT INTO idempotency.acquirers (name, call_timeout, breaker_forced) VALUES ('bank', '1 hour', 'closed');
    INSERT INTO idempotency.webhook_endpoints (name, scheme, acquirer) VALUES ('hook', 'adyen', 'bank');
    SELECT idem_webhook_rotate('hook', '6b6579'))");
}

class Payment {
 public:
  explicit Payment(int number) : id_("'p" + std::to_string(number) + ".'") {}

  [[nodiscard]] bool done() const { return taken_ == payment_steps.size(); }
  [[nodiscard]] std::string next_step() const { return payment_steps.at(taken_).name; }
  [[nodiscard]] std::string next_call() const { return filled(payment_steps.at(taken_).call); }

  void acknowledge(const std::string& answer) {
    if (taken_++ == 0) token_ = "'" + answer + "'";
  }
  void step(Connection& client) { acknowledge(client.value(next_call())); }
  Payment& run_until(Connection& client, const std::string& step_name) {
    while (!done() && next_step() != step_name) step(client);
    return *this;
  }
  void finish(Connection& client) { run_until(client, ""); }

  // The acknowledged steps of which this server knows nothing.
  std::string lost_steps(Connection& client) const {
    std::string lost;
    for (std::size_t index = 0; index < taken_; ++index) {
      const PaymentStep& taken = payment_steps.at(index);
      if (client.value(filled(taken.evidence)) != "t") lost.append(taken.name).append(" ");
    }
    return lost;
  }

 private:
  [[nodiscard]] std::string filled(const std::string& sql) const {
    static const std::regex id(":id"), token(":token");
    return std::regex_replace(std::regex_replace(sql, id, id_), token, token_);
  }

  std::string id_;
  std::string token_;
  std::size_t taken_ = 0;
};

// Every index agrees with its table, and every charge's row with its history.
inline void check_consistent(Connection& client) {
  client.run("CREATE EXTENSION IF NOT EXISTS amcheck");
  BOOST_TEST(client.number(R"(
    SELECT count(bt_index_check(c.oid, heapallindexed => true)) FROM pg_class c JOIN pg_am a ON a.oid = relam
    WHERE relnamespace = 'idempotency'::regnamespace AND amname = 'btree')") > 0);
  BOOST_TEST(client.value(R"(
    SELECT relname, msg FROM pg_class c, verify_heapam(c.oid)
    WHERE relnamespace = 'idempotency'::regnamespace AND relkind = 'r')") == "");
  BOOST_TEST(client.value(R"(
    SELECT c.charge_id FROM idempotency.charges c
    LEFT JOIN (SELECT DISTINCT ON (charge_id) *, count(*) OVER (PARTITION BY charge_id)
               FROM idempotency.charge_history ORDER BY charge_id, entry DESC) h USING (charge_id)
    WHERE (c.entries, c.state, c.authorized, c.captured, c.version)
          IS DISTINCT FROM (h.count, h.state, h.authorized, h.captured, h.version))") == "");
}

// After housekeeping, that many payments have each happened once, and nothing is left over.
inline void check_paid_once(Connection& client, std::size_t payments) {
  client.run("SELECT idem_reconcile()");
  check_consistent(client);
  BOOST_TEST(client.value(R"(
    SELECT count(*), captured, settled, story, calls, response = charge_id
    FROM (SELECT charge_id, string_agg(event, ' ' ORDER BY entry) AS story FROM idempotency.charge_history GROUP BY 1) h
    LEFT JOIN (SELECT charge_id, count(*) AS calls FROM idempotency.attempts GROUP BY 1) a USING (charge_id)
    JOIN idempotency.charges USING (charge_id) LEFT JOIN idempotency.keys ON key = charge_id
    GROUP BY 2, 3, 4, 5, 6)") ==
             std::to_string(payments) + "|100|100|created authorize authorized captured settled|1|t");
  for (const std::string rest : {"waiting_facts", "call_queue", "discrepancies", "reviews"})
    BOOST_TEST(client.value("TABLE idempotency." + rest) == "", rest);
}

}  // namespace support
