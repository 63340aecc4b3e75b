#include "bank_statement_books.h"

#include <algorithm>

namespace bank {
namespace {

// Every pause is over at once or never, so that a seed always plays the same history. "bank" can't
// deduplicate but can be asked, "stripe" can do both, and "adyen" can't be asked.
constexpr const char* set_up = R"(
  SET jit = off;
  CREATE EXTENSION idempotency;
  CREATE EXTENSION pgcrypto;
  INSERT INTO idempotency.acquirers (name, priority, resend_window, max_inquiries, max_processing_time, call_timeout,
    pending_deadline, max_sends, send_backoff_cap, inquiry_backoff_cap, breaker_forced, failover_codes)
  VALUES ('bank', 1, NULL, 4, '0', '1 us', '1 us', 4, '1 us', '1 us', 'closed', '{91}'),
         ('stripe', 2, '24 hours', 4, NULL, '1 us', '1 hour', 4, '1 us', '1 us', 'closed', '{91}'),
         ('adyen', 3, '7 days', 0, NULL, '1 hour', '1 hour', 4, '1 us', '1 us', 'closed', '{91}');
  INSERT INTO idempotency.webhook_endpoints (name, scheme, acquirer)
  VALUES ('stripe', 'stripe', 'stripe'), ('adyen', 'adyen', 'adyen');
  SELECT idem_webhook_rotate('stripe', 'whsec_1'), idem_webhook_rotate('adyen', '6b6579');

  CREATE FUNCTION key(charge text, command text) RETURNS text LANGUAGE sql AS $$
    SELECT provider_key::text FROM idempotency.charge_history
    WHERE (scope, charge_id, ref) = ('s', charge, command) AND provider_key IS NOT NULL $$;

  CREATE FUNCTION stripe(id text, second int, type text, object jsonb, key text)
  RETURNS TABLE (outcome text, event_id text) LANGUAGE plpgsql AS $$
  DECLARE
    t bigint = extract(epoch FROM clock_timestamp());
    body text = jsonb_build_object('id', id, 'created', 1790000000 + second, 'type', type,
      'api_version', '2025-03-31.basil', 'data', jsonb_build_object('object',
        object || jsonb_build_object('metadata', jsonb_strip_nulls(jsonb_build_object('provider_key', key)))));
  BEGIN
    RETURN QUERY SELECT r.outcome, r.event_id FROM idem_webhook_receive('stripe', jsonb_build_object('Stripe-Signature',
      format('t=%s,v1=%s', t, encode(hmac(t || '.' || body, 'whsec_1', 'sha256'), 'hex'))), body) r;
  END $$;

  CREATE FUNCTION adyen(second int, code text, success bool, reference text, original text, amount bigint,
                        currency text, key text)
  RETURNS TABLE (outcome text, event_id text) LANGUAGE plpgsql AS $$
  DECLARE
    signed text = format('%s:%s:Shop:%s:%s:%s:%s:%s', reference, original, key, amount, currency, code, success::text);
    item jsonb = jsonb_build_object('eventCode', code, 'success', success::text, 'pspReference', reference,
      'originalReference', original, 'merchantAccountCode', 'Shop', 'merchantReference', coalesce(key, ''),
      'eventDate', to_jsonb(to_timestamp(1790000000 + second)),
      'amount', jsonb_build_object('value', amount, 'currency', currency),
      'additionalData', jsonb_build_object('hmacSignature', encode(hmac(signed, 'key', 'sha256'), 'base64')));
  BEGIN
    RETURN QUERY SELECT r.outcome, r.event_id FROM idem_webhook_receive('adyen', '{}', jsonb_build_object(
      'notificationItems', jsonb_build_array(jsonb_build_object('NotificationRequestItem', jsonb_strip_nulls(item))))::text) r;
  END $$)";

// Columns that 0.1.0 lacks are read through to_jsonb. Each of its reviews counts as a page.
constexpr const char* totals = R"(
  SELECT state, captured, refunded, capturable, refundable, j->>'surplus_captured' AS surplus_captured,
         j->>'surplus_returned' AS surplus_returned
  FROM idem_charge_lookup('s', $1) c, to_jsonb(c) j)";
constexpr const char* reviews = R"(
  SELECT review_id, kind, operation, ref, acquirer, acquirer_ref, amount, j->>'currency' AS currency,
         coalesce(j->>'severity', 'page') AS severity
  FROM idempotency.reviews_of('s', $1) r, to_jsonb(r) j)";
constexpr const char* operations = R"(
  SELECT kind, ref, status, acquirer_ref, amount, j->>'currency' AS currency, j->>'surplus' AS surplus
  FROM idem_charge_operations('s', $1) o, to_jsonb(o) j)";
constexpr const char* unfinished = R"(
  SELECT 'call' AS what, ref AS name FROM idempotency.call_queue WHERE (scope, charge_id) = ('s', $1)
  UNION ALL SELECT 'event', event_id FROM idempotency.waiting_facts
  UNION ALL SELECT 'review', charge_id FROM idempotency.charges
  WHERE (scope, charge_id) = ('s', $1) AND review_at <= clock_timestamp())";

struct Row {
  const support::Result& result;
  int index;

  [[nodiscard]] std::string text(const char* column) const {
    return result.optional(column, index).value_or("");
  }
  [[nodiscard]] Amount amount(const char* column) const {
    return std::stoll(result.optional(column, index).value_or("0"));
  }
};

std::vector<Row> rows_of(const support::Result& result) {
  std::vector<Row> rows;
  rows.reserve(result.size());
  for (int index = 0; index < result.size(); ++index) rows.push_back({result, index});
  return rows;
}

}  // namespace

std::string literal(const std::string& text) { return text.empty() ? "NULL" : "'" + text + "'"; }

std::string Snapshot::summary() const {
  std::string text =
      state + ", captured " + std::to_string(captured) + ", refunded " + std::to_string(refunded);
  if (surplus_captured + surplus_returned > 0)
    text += ", surplus " + std::to_string(surplus_captured) + " less " + std::to_string(surplus_returned);
  for (const std::string& ref : queued) text += ", queued " + ref;
  for (const Review& review : reviews) {
    text += std::string(review.pages ? ", page " : ", ticket ") + review.id + " " + review.kind + " (" +
            review.operation + " " + review.ref + " " + review.reference + ")";
  }
  return text;
}

Books::Books() : client_(server_.connect()) {
  client_.run(set_up);
  current_ = client_.value("SELECT extversion FROM pg_extension WHERE extname = 'idempotency'") != "0.1.0";
  if (current_)
    client_.run("UPDATE idempotency.acquirers SET cancel_window = '24 hours' WHERE name = 'adyen'");
}

void Books::open(const std::string& charge_id, bool impatient) {
  charge_id_ = charge_id;
  story_ = std::string("SET idempotency.review_deadline = ") + (impatient ? "'1ms'" : "'24h'") + ";\n";
  client_.run("DELETE FROM idempotency.call_queue; DELETE FROM idempotency.waiting_facts;" + story_);
}

std::string Books::key_of(const std::string& ref) const {
  return ref.empty() ? "NULL" : "key(" + literal(charge_id_) + ", " + literal(ref) + ")";
}

support::Result Books::call(const std::string& columns, const std::string& function, int shown) {
  story_ += "SELECT * FROM " + function + ";  -- ";
  try {
    support::Result result = client_.run("SELECT " + columns + " FROM " + function + " r");
    const std::string answer = result.table();
    std::size_t end = 0;
    for (int column = 0; column < shown && end != std::string::npos; ++column)
      end = answer.find('|', end + 1);
    story_ += answer.substr(0, end) + "\n";
    return result;
  } catch (const support::SqlError& error) {
    const std::string message = error.what();
    story_ += error.state() + " " + message.substr(0, message.find('\n')) + "\n";
    throw;
  }
}

std::vector<std::string> Books::due() {
  const support::Result result = client_.run_prepared("SELECT ref FROM idem_attempts_due()", {});
  std::vector<std::string> refs;
  for (const Row& row : rows_of(result)) refs.push_back(row.text("ref"));
  std::ranges::sort(refs);
  return refs;
}

Snapshot Books::look() {
  Snapshot seen;
  bool needs_review = false;
  const support::Result rest = client_.run_prepared(unfinished, {charge_id_});
  for (const Row& row : rows_of(rest)) {
    if (row.text("what") == "call") seen.queued.insert(row.text("name"));
    if (row.text("what") == "event") seen.waiting_events.insert(row.text("name"));
    if (row.text("what") == "review") needs_review = true;
  }

  const support::Result found = client_.run_prepared(totals, {charge_id_});
  if (found.size() == 0) return seen;
  const Row charge{found, 0};
  seen.state = charge.text("state");
  seen.captured = charge.amount("captured");
  seen.refunded = charge.amount("refunded");
  seen.capturable = charge.amount("capturable");
  seen.refundable = charge.amount("refundable");
  seen.surplus_captured = charge.amount("surplus_captured");
  seen.surplus_returned = charge.amount("surplus_returned");

  const support::Result listed = client_.run_prepared(operations, {charge_id_});
  for (const Row& row : rows_of(listed)) {
    seen.operations.push_back({row.text("kind"), row.text("ref"), row.text("status"),
                               row.text("acquirer_ref"), row.text("currency"), row.amount("amount"),
                               row.text("surplus") == "true"});
    const Operation& listing = seen.operations.back();
    if (listing.surplus && listing.kind == "refund" && listing.status == "refunded")
      seen.surplus_refunded += listing.amount;
  }

  // This is what the view idempotency.reviews does, without reading the reviews of every earlier history.
  if (!needs_review) return seen;
  const support::Result open_reviews = client_.run_prepared(reviews, {charge_id_});
  for (const Row& row : rows_of(open_reviews)) {
    seen.reviews.push_back({row.text("review_id"), row.text("kind"), row.text("operation"), row.text("ref"),
                            row.text("acquirer"), row.text("acquirer_ref"), row.text("currency"),
                            row.amount("amount"), row.text("severity") == "page"});
  }
  return seen;
}

bool Books::has_overlooked_facts() {
  const std::string count = "SELECT count(*) FROM idempotency.waiting_facts";
  const Amount before = client_.number(count);
  const Amount after = client_.number(
      "BEGIN; UPDATE idempotency.waiting_facts SET retry_at = '2000-01-01';"
      "SELECT idempotency.retry_waiting_facts(200);" +
      count);
  client_.run("ROLLBACK");
  return after < before;
}

}  // namespace bank
