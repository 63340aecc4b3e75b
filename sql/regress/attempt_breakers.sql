-- Breakers, as the calls and the view see them.
\i sql/attempt_helpers.psql
\set breakers 'SELECT acquirer, state, forced, recent_calls, recent_failures FROM idempotency.breakers ORDER BY 1'
UPDATE idempotency.acquirers SET breaker_min_calls = 4, breaker_window = '1 hour', breaker_open_for = '1 hour', breaker_probes = 1;
-- Declines, invalid requests and inquiries are no errors.
SELECT results, steps FROM unnest('{declined, invalid, unknown unknown approved}'::text[]) results, test.authorize(results, results);
:breakers;
SELECT steps AS inquiries_pass FROM test.authorize('last straw', 'unknown');
SELECT steps FROM test.authorize('moved', 'approved');
:breakers;
UPDATE idempotency.acquirers SET breaker_open_for = :instant;
:breakers;
SELECT steps FROM test.authorize('probe', 'approved');
:breakers;

-- A send that nobody finished counts once, even if its result comes after all.
UPDATE idempotency.acquirers SET call_timeout = :instant;
SELECT steps FROM test.authorize('abandoned', 'lost');
SELECT outcome FROM idem_attempt_finish('s', 'abandoned', 'a', 1, 'unknown');
:breakers;

CALL test.reset_acquirers();
UPDATE idempotency.acquirers SET breaker_forced = 'open' WHERE name = 'A';
SELECT steps FROM test.authorize('drill', 'approved');
SELECT outcome FROM test.play('probe', 'capture c');
SELECT action, reason FROM idem_attempt_begin('s', 'probe', 'c');
UPDATE idempotency.acquirers SET breaker_forced = 'open';
SELECT * FROM test.authorize('nowhere', '');
SELECT acquirer, state, forced FROM idempotency.breakers ORDER BY 1;
SET idempotency.routing_deadline = '1ms';
SELECT pg_sleep(0.002);
SELECT test.begin('nowhere', 'a'), test.standing('nowhere');
UPDATE idempotency.acquirers SET breaker_forced = 'closed';
SELECT test.drive('probe', 'c', 'approved');

-- Suggestions need a hundred calls.
SELECT DISTINCT steps FROM generate_series(1, 100) n, test.authorize('history' || n, 'approved');
SELECT acquirer, suggested_slow_call > '0' AS slow_call, suggested_error_percent FROM idempotency.breakers ORDER BY 1;
