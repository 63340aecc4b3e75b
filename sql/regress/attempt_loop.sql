-- The loop, for each result.
\i sql/attempt_helpers.psql
SELECT results, a.* FROM unnest(ARRAY[
  'approved', 'declined:05', 'invalid', 'action_required approved', 'pending declined', 'not_sent approved',
  'declined:91 approved', 'declined:91 declined:91', 'unknown approved', 'unknown not_found not_found',
  'not_sent not_sent not_sent not_sent not_sent not_sent']) results, test.authorize(results, results) a;

-- The second decline leaves nothing in the queue, even before another begin.
SELECT steps FROM test.authorize('twice', 'declined:91');
SELECT outcome, state FROM idem_attempt_finish('s', 'twice', 'a', 2, 'declined');
SELECT test.standing('twice');

-- Resends come first inside the window, and their errors leave it unknown.
UPDATE idempotency.acquirers SET resend_window = '1 day';
SELECT results, a.* FROM unnest(ARRAY['unknown unknown approved', 'unknown not_sent not_sent unknown unknown',
                                      'unknown invalid approved']) results, test.authorize(results, results) a;
UPDATE idempotency.acquirers SET resend_window = :instant, max_processing_time = '1 hour';
SELECT * FROM test.authorize('too early', 'unknown not_found');
UPDATE idempotency.acquirers SET call_timeout = :instant, max_processing_time = '0';
SELECT * FROM test.authorize('late enough', 'lost not_found approved');
CALL test.reset_acquirers();

-- A step has all that the call needs, and an attempt keeps all that came of it.
SELECT outcome FROM idem_charge_create('s', 'full', 100, 'eur', trace_id => 'trace', metadata => '{"token": "t"}');
SELECT outcome FROM test.play('full', 'authorize a');
SELECT action, attempt, acquirer, kind, amount, currency, payment_ref, test.time_until(send_by), trace_id, metadata
FROM idem_attempt_begin('s', 'full', 'a');
SELECT action, attempt, test.time_until(retry_at), reason FROM idem_attempt_begin('s', 'full', 'a');
SELECT * FROM idem_attempt_finish('s', 'full', 'a', 1, 'approved', 'pi_1', 'auth_1', '00', '{"avs": "Y"}');
SELECT * FROM idem_attempt_finish('s', 'full', 'a', 1, 'approved', 'pi_1');
SELECT acquirer, result, acquirer_ref, authorization_id, response_code, details, trace_id,
       latency = finished_at - began_at AS timed
FROM idempotency.attempts WHERE charge_id = 'full';
SELECT outcome FROM test.play('full', 'capture c 60');
SELECT action, acquirer, kind, amount, payment_ref, final FROM idem_attempt_begin('s', 'full', 'c');

-- The poller gets what is due, and only once while its lease lasts.
TRUNCATE idempotency.call_queue;
CALL test.charge('first', 'authorize a');
CALL test.charge('second', 'authorize a');
SELECT * FROM idem_attempts_due(1);
SELECT * FROM idem_attempts_due();
SELECT * FROM idem_attempts_due();
UPDATE idempotency.acquirers SET pending_deadline = '15 minutes';
SELECT test.drive('first', 'a', 'pending');
SELECT charge_id, test.time_until(due_at), retrying FROM idempotency.call_queue ORDER BY 1;

-- Jitter spreads retries over the second half of the pause.
UPDATE idempotency.acquirers SET inquiry_backoff = '1 hour', inquiry_backoff_cap = '1 hour';
SELECT DISTINCT steps FROM generate_series(1, 50) n, test.authorize('jitter' || n, 'unknown');
SELECT min(pause) BETWEEN '29 minutes' AND '45 minutes' AS short, max(pause) BETWEEN '45 minutes' AND '1 hour' AS long
FROM (SELECT retry_at - finished_at FROM idempotency.attempts WHERE charge_id LIKE 'jitter%') pauses (pause);
