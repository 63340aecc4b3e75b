#include "attempts/acquirers.h"

#include "attempts/call_queue.h"
#include "maintenance/shared_state.h"
#include "pg/transaction.h"

namespace idem::charges {
namespace {

// A list that is NULL allows anything. Any other needs the charge to have a value that is in it.
pg::Statement select_acquirers{R"(
  SELECT a.name,
    coalesce(a.enabled AND ($1 IS NULL OR a.name = ANY ($1))
      AND (a.card_brands IS NULL OR upper($2) = ANY (upper(a.card_brands::text)::text[]))
      AND (a.currencies IS NULL OR $3 = ANY (upper(a.currencies::text COLLATE "C")::text[]))
      AND (a.countries IS NULL OR upper($4) = ANY (upper(a.countries::text)::text[])), false),
    a.call_timeout, a.max_processing_time, a.resend_window, a.cancel_window, a.pending_deadline,
    a.max_in_flight, a.max_sends, a.send_backoff, a.send_backoff_cap, a.max_inquiries,
    a.inquiry_backoff, a.inquiry_backoff_cap, a.breaker_window,
    a.breaker_open_for, a.breaker_slow_call, a.breaker_min_calls, a.breaker_error_percent,
    a.breaker_probes, a.breaker_forced
  FROM idempotency.acquirers a
  ORDER BY a.priority, a.name)"};

Acquirer acquirer_of(const pg::Rows& rows, std::size_t row) {
  Acquirer acquirer;
  BreakerSettings& breaker = acquirer.breaker;
  rows.read_into(row, acquirer.name, acquirer.fits, acquirer.call_timeout, acquirer.max_processing_time,
                 acquirer.resend_window, acquirer.cancel_window, acquirer.pending_deadline,
                 acquirer.max_in_flight, acquirer.sends.most, acquirer.sends.base, acquirer.sends.cap,
                 acquirer.inquiries.most, acquirer.inquiries.base, acquirer.inquiries.cap, breaker.window,
                 breaker.open_for, breaker.slow_call, breaker.min_calls, breaker.error_percent,
                 breaker.probes, breaker.forced);
  return acquirer;
}

Datum breaker_states(pg::Call& call) {
  pg::Session session;
  const Time now = pg::now();
  call.begin_rows();
  for (const Acquirer& acquirer : read_acquirers(session, {})) {
    const Breaker breaker =
        maintenance::with_breaker(acquirer.name, [](const Breaker& shared) { return shared; });
    const Breaker::Counts recent = breaker.recent(acquirer.breaker, now);
    call.add_row(acquirer.name, breaker.state(acquirer.breaker, now), breaker.changed_at(), recent.calls,
                 recent.failures);
  }
  return pg::Call::nothing();
}

Datum are_currencies(pg::Call& call) {
  for (const pg::NullableText& code : pg::text_elements(call.required<pg::TextArray>(0, "codes"))) {
    currency_of(code.value_or("NULL"));
  }
  return call.value(true);
}

Datum currency_exponent(pg::Call& call) {
  const std::optional<Currency> currency = find_currency(call.required<std::string_view>(0, "currency"));
  return call.value(currency ? std::optional(currency->exponent) : std::nullopt);
}

}  // namespace

std::vector<Acquirer> read_acquirers(pg::Session& session, const NewCharge& charge) {
  const pg::Rows rows =
      session.run(select_acquirers, charge.acquirers, charge.card_brand, charge.currency, charge.country);
  std::vector<Acquirer> acquirers;
  for (std::size_t row = 0; row < rows.size(); ++row) acquirers.push_back(acquirer_of(rows, row));
  return acquirers;
}

std::optional<int> read_exponent(pg::Session& session, std::string_view acquirer, std::string_view currency) {
  static pg::Statement read{
      "SELECT (SELECT (currency_exponents ->> $2)::int FROM idempotency.acquirers WHERE name = $1)"};
  return session.run(read, acquirer, currency).scalar<std::optional<int>>();
}

std::optional<Time> admit(pg::Session& session, std::string_view scope, const Acquirer& acquirer, Time now) {
  if (acquirer.max_in_flight &&
      count_in_flight(session, scope, acquirer.name, *acquirer.max_in_flight) >= *acquirer.max_in_flight) {
    return now + acquirer.sends.backoff(1, pg::random_fraction());
  }
  return maintenance::with_breaker(acquirer.name,
                                   [&](Breaker& breaker) { return breaker.admit(acquirer.breaker, now); });
}

void report_call(const Acquirer& acquirer, Time began_at, Time now, bool is_error) {
  maintenance::with_breaker(
      acquirer.name, [&](Breaker& breaker) { breaker.record(acquirer.breaker, began_at, now, is_error); });
}

}  // namespace idem::charges

IDEM_FUNCTION(idem_breaker_states, idem::charges::breaker_states)
IDEM_FUNCTION(idem_are_currencies, idem::charges::are_currencies)
IDEM_FUNCTION(idem_currency_exponent, idem::charges::currency_exponent)
