-- idem_acquirer_history and idem_currency_exponent.
\i sql/attempt_helpers.psql
-- 2,000 calls in the last minute, of which 50 are sampled, and an outage of 10 calls 40 minutes before.
INSERT INTO idempotency.attempts (scope, charge_id, ref, attempt, kind, action, acquirer, began_at, send_by, latency, result)
SELECT 's', n, 'a', 1, 'authorization', 'send', 'A', now() - n * interval '10 ms', now(), n * interval '1 ms',
       CASE WHEN n % 5 = 0 THEN 'declined' ELSE 'approved' END
FROM generate_series(1, 2000) n
UNION ALL SELECT 's', n, 'b', 2, 'capture', 'resend', 'A', now() - interval '40 minutes', now(), '9 s', 'unknown'
FROM generate_series(1, 10) n
UNION ALL SELECT 's', n, 'c', 3, 'capture', 'inquire', 'B', now() - n * interval '12.5 hours', now(), '9 s', 'approved'
FROM generate_series(1, 2) n;
SELECT acquirer, count(*) FROM idem_acquirer_history() GROUP BY 1 ORDER BY 1;
SELECT acquirer, date_trunc('hour', now() - until) AS ago, sampled_calls, authorization_rate, latency_p50, latency_p99,
       round(retry_rate::numeric, 2) AS retries, round(failure_rate::numeric, 2) AS failures
FROM idem_acquirer_history() WHERE sampled_calls > 0;
SELECT period, test.try(format('SELECT idem_acquirer_history(%L)', period)) FROM unnest('{1 month, 0, -1 day, 101 years, NULL}'::text[]) period;

SELECT code, idem_currency_exponent(code) FROM unnest('{USD, jpy, KWD, IQD, CLF, EURO, "", NULL}'::text[]) code;
