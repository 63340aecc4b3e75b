-- Statistics from known calls, and which falls in the authorization rate page.
\i sql/attempt_helpers.psql
-- Adds calls that take 1, 2, 3... ms, with their declines evenly spread.
CREATE PROCEDURE test.answers(calls int, declines int, age interval) LANGUAGE sql AS $$
  INSERT INTO idempotency.attempts (scope, charge_id, ref, attempt, kind, action, acquirer, began_at, send_by, latency, result)
  SELECT 's', age || ' ' || n, 'a', 1, 'authorization', 'send', 'A', now() - age + n * interval '1 us', now(), n * interval '1 ms',
         CASE WHEN n * declines % calls < declines THEN 'declined' ELSE 'approved' END
  FROM generate_series(1, calls) n
$$;
CALL test.answers(101, 0, '1 minute');
CALL test.answers(50, 50, '61 minutes');
UPDATE idempotency.attempts SET result = 'declined' WHERE latency <= '25 ms';
UPDATE idempotency.attempts SET result = 'unknown', attempt = 2 WHERE latency = '101 ms';
INSERT INTO idempotency.attempts (scope, charge_id, ref, attempt, kind, action, acquirer, began_at, send_by, latency, result) VALUES
  ('s', 'c', 'r', 1, 'refund', 'send', 'A', now(), now(), '2 s', 'declined'),
  ('s', 'c', 'r', 2, 'refund', 'inquire', 'A', now(), now(), '9 s', 'declined'),
  ('s', 'lost', 'r', 1, 'refund', 'send', 'A', now(), now() - interval '1 s', NULL, NULL),
  ('s', 'in flight', 'r', 1, 'refund', 'send', 'A', now(), 'infinity', NULL, NULL);
UPDATE idempotency.acquirers SET breaker_forced = 'open' WHERE name = 'B';
SELECT * FROM idempotency.acquirer_stats ORDER BY 1, 2;

CREATE FUNCTION test.page(earlier int, earlier_declines int, recent int, recent_declines int, age interval) RETURNS text
LANGUAGE sql AS $$
  TRUNCATE idempotency.attempts;
  CALL test.answers(earlier, earlier_declines, '1 day');
  CALL test.answers(recent, recent_declines, age);
  SELECT subject || ': ' || summary FROM idempotency.alerts WHERE (severity, kind) = ('page', 'authorization_rate');
$$;
SELECT what, test.page(a, b, c, d, age::interval) FROM (VALUES
  ('two points', 15000, 1500, 10000, 1200, '1 min'), ('one point', 15000, 1500, 10000, 1100, '1 min'),
  ('collapse', 1000, 100, 200, 100, '1 min'), ('collapse, long ago', 1000, 100, 200, 100, '7 hours'),
  ('a bad run', 2000, 200, 200, 32, '1 min'), ('six declines at 99.5%', 10000, 50, 200, 6, '1 min'),
  ('quiet acquirer', 100, 10, 20, 20, '1 min'), ('a rise', 1000, 500, 200, 0, '1 min')) cases (what, a, b, c, d, age);
