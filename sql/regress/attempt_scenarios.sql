-- Failures seen in other systems.
\i sql/attempt_helpers.psql
-- The shopper pays again while the first attempt is unknown.
SELECT * FROM test.authorize('again', 'unknown unknown unknown');
SELECT outcome, reason FROM idem_charge_transition('s', 'again', 'authorize', 'b');
SELECT state FROM idem_review_resolve('s', 'again', 2, 'The acquirer has no record.', 'declined');
SELECT outcome FROM test.play('again', 'authorize b');

-- A refund times out and is retried; then it comes back as a webhook.
UPDATE idempotency.acquirers SET resend_window = '1 day';
SELECT * FROM test.authorize('refund', 'not_sent approved');
SELECT outcome FROM test.play('refund', 'captured c', 'refund r 60');
SELECT provider_key AS key FROM idem_attempt_begin('s', 'refund', 'r') \gset
SELECT outcome FROM idem_attempt_finish('s', 'refund', 'r', 1, 'unknown');
SELECT * FROM test.play('refund', 'refund r 60', 'refund other 60');
SELECT action, acquirer, provider_key = :'key' AS same_key FROM idem_attempt_begin('s', 'refund', 'r');
SELECT outcome FROM test.play('refund', 'refunded @re_1 60');
SELECT outcome, state FROM idem_attempt_finish('s', 'refund', 'r', 2, 'approved', 're_1');
SELECT * FROM test.play('refund', 'refunded @re_1 60');
SELECT test.standing('refund');

-- The process dies after charging, before recording.
UPDATE idempotency.acquirers SET call_timeout = :instant;
SELECT * FROM test.authorize('died', 'lost approved');
SELECT outcome, state FROM idem_attempt_finish('s', 'died', 'a', 1, 'approved', 'a_at_A');
SELECT test.standing('died');
CALL test.reset_acquirers();

-- The acquirer acknowledges a capture, then refuses it.
SELECT outcome FROM test.play('died', 'capture c');
SELECT test.drive('died', 'c', 'pending'), test.standing('died');
SELECT * FROM test.play('died', 'capture_failed @c_at_A');
SELECT test.standing('died');

-- One key serves a failover, and the first acquirer's failure doesn't undo the second's success.
CALL test.charge('old failure', 'authorize a');
SELECT provider_key AS key FROM idem_attempt_begin('s', 'old failure', 'a') \gset
SELECT state FROM idem_attempt_finish('s', 'old failure', 'a', 1, 'not_sent');
SELECT acquirer, provider_key = :'key' AS same_key FROM idem_attempt_begin('s', 'old failure', 'a');
SELECT state FROM idem_attempt_finish('s', 'old failure', 'a', 2, 'approved');
SELECT outcome, state FROM idem_charge_transition('s', 'old failure', 'declined', 'a', acquirer => 'A');

-- An approval arrives after a decline, and another exists.
SELECT * FROM test.authorize('surplus', 'declined:91 approved');
SELECT outcome, state, authorized FROM idem_charge_transition('s', 'surplus', 'authorized', 'a', acquirer => 'A', acquirer_ref => 'late');
SELECT test.standing('surplus');
SELECT action, acquirer, kind, amount, payment_ref FROM idem_attempt_begin('s', 'surplus', 'reversal:5');
SELECT outcome FROM idem_attempt_finish('s', 'surplus', 'reversal:5', 1, 'approved');
SELECT test.standing('surplus');

-- If it was captured at once, a refund reverses it.
SELECT outcome FROM idem_charge_create('s', 'sale', 100, 'USD', true);
SELECT outcome FROM test.play('sale', 'authorize a');
SELECT test.drive('sale', 'a', 'declined:91 approved');
SELECT outcome FROM idem_charge_transition('s', 'sale', 'authorized', 'a', acquirer => 'A', acquirer_ref => 'late');
SELECT action, acquirer, kind, amount, payment_ref FROM idem_attempt_begin('s', 'sale', 'reversal:5');
SELECT outcome FROM idem_attempt_finish('s', 'sale', 'reversal:5', 1, 'approved', 're_2');
SELECT test.standing('sale');
