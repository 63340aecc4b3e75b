-- A wrong result, attempt number or setting is an error that names its cause, and changes nothing.
\i sql/attempt_helpers.psql
SELECT steps FROM test.authorize('open', '');
SELECT steps FROM test.authorize('over', 'approved');
SELECT outcome FROM test.play('over', 'capture c');
SELECT test.begin('over', 'c');
CREATE FUNCTION test.everything() RETURNS text LANGUAGE sql RETURN md5(concat(test.all_charges(),
  ARRAY(SELECT a FROM idempotency.attempts a ORDER BY a::text), ARRAY(SELECT q FROM idempotency.call_queue q ORDER BY q),
  ARRAY(SELECT a FROM idempotency.acquirers a ORDER BY name), ARRAY(SELECT b FROM idempotency.breakers b ORDER BY b)));
SELECT test.everything() AS before \gset

SELECT arguments, test.try(format($$SELECT idem_attempt_finish('s', %s)$$, arguments)) FROM unnest(ARRAY[
  $$'open', 'a', 1, 'timeout'$$, $$'open', 'a', 1, NULL$$, $$'open', 'a', 1, 'not_found'$$,
  $$'over', 'c', 1, 'action_required'$$, $$'over', 'a', 1, 'declined'$$, $$'over', 'a', 1, 'unknown'$$,
  $$'open', 'a', 0, 'approved'$$, $$'open', 'a', -1, 'approved'$$, $$'open', 'a', 2, 'approved'$$,
  $$'open', 'a', NULL, 'approved'$$, $$'open', 'b', 1, 'approved'$$, $$'none', 'a', 1, 'approved'$$]) arguments;
SELECT call, test.try('SELECT idem_' || call) FROM unnest(ARRAY[
  $$attempt_begin('s', 'none', 'a')$$, $$attempt_begin('s', 'open', 'b')$$, $$attempt_begin('s', 'open', NULL)$$,
  $$attempt_begin('s', 'open', '')$$, 'attempts_due(0)', 'attempts_due(NULL)']) call;
SELECT setting, test.try('UPDATE idempotency.acquirers SET ' || setting) FROM unnest(ARRAY[
  $$name = ''$$, 'priority = NULL', $$currencies = '{USD, EURO}'$$, $$currencies = '{NULL}'$$,
  $$max_processing_time = '-1 second'$$, 'max_in_flight = 0', 'max_sends = 0', 'max_sends = 101', 'max_inquiries = -1',
  'breaker_min_calls = 0', 'breaker_error_percent = 101', 'breaker_probes = 0', $$breaker_forced = 'half_open'$$]) setting;
SELECT name, test.try(format($$UPDATE idempotency.acquirers SET %s = '0'$$, name)) FROM unnest('{call_timeout,
  resend_window, pending_deadline, send_backoff, send_backoff_cap, inquiry_backoff, inquiry_backoff_cap, breaker_window,
  breaker_open_for, breaker_slow_call, hold_lifetime}'::text[]) name;
SELECT test.try($$UPDATE idempotency.acquirers SET call_timeout = '101 years'$$);
SELECT test.everything() = :'before' AS unchanged;

DELETE FROM idempotency.acquirers;
SELECT test.try($$SELECT idem_attempt_begin('s', 'open', 'a')$$);
