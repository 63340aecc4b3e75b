-- Each alert fires and clears. metrics_rates has the authorization rate.
\i sql/trace_helpers.psql
\set alerts 'SELECT string_agg(concat_ws('' '', severity, kind, subject, count), ''; '') FROM idempotency.alerts'
-- As the first statement of a session, before the library is loaded.
\c
:alerts;
\c
SELECT idem_metrics() ~ 'idempotency_retry_queue_length 0' AS scraped;

SELECT * FROM test.authorize('surplus', 'declined:91 approved');
SELECT outcome FROM idem_charge_transition('s', 'surplus', 'authorized', 'a', acquirer => 'A', acquirer_ref => 'late');
SELECT token FROM idem_claim('s', 'stuck', 'r', lease => :instant) \gset
:alerts;
SELECT test.drive('surplus', 'reversal:5', 'approved'), idem_complete('s', 'stuck', :'token');
:alerts;

SET idempotency.max_retry_queue = 1;
CALL test.charge('retry', 'authorize a');
SELECT outcome FROM idem_attempt_begin('s', 'retry', 'a') b, idem_attempt_finish('s', 'retry', 'a', b.attempt, 'unknown');
:alerts;
SELECT test.drive('retry', 'a', 'approved');
SELECT outcome FROM test.play('retry', 'captured @c', 'refund r 60', 'refunded r', 'refund_failed r');
:alerts;
SELECT state FROM idempotency.reviews, idem_review_resolve(scope, charge_id, review_id, 'No record.', 'refund_failed');
:alerts;

UPDATE idempotency.acquirers SET settlement_delay = '0' WHERE name = 'A';
:alerts;
CALL test.settle('c');
:alerts;

UPDATE idempotency.attempts SET latency = '1 hour' WHERE acquirer = 'B';
UPDATE idempotency.webhook_secrets SET created_at = now() - interval '13 months' WHERE endpoint = 'stripe';
UPDATE idempotency.keys SET expires_at = now() - interval '16 minutes', sweep_at = now() - interval '16 minutes';
:alerts;
UPDATE idempotency.attempts SET began_at = began_at - interval '1 hour';
SELECT idem_webhook_rotate('stripe', 'whsec_2');
CALL idem_maintain();
:alerts;
