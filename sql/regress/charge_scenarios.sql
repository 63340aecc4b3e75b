-- Failures seen in other payment systems.
\i sql/charge_helpers.psql
-- The shopper pays again while the first attempt is unknown.
CALL test.charge('twice', 'authorize first');
SELECT * FROM test.play('twice', 'authorize second', 'declined first', 'authorize second');

-- An old attempt's failure arrives after a later success.
SELECT * FROM test.play('twice', 'authorized second', 'captured c', 'declined first@old');

-- A refund times out and is retried.
CALL test.charge('retry', 'authorized a', 'captured c', 'refund r 60');
SELECT provider_key FROM idem_charge_operations('s', 'retry') WHERE ref = 'r' \gset
SELECT * FROM test.play('retry', 'refund r 60', 'refund other 60');
SELECT provider_key = :'provider_key' AS same_key FROM idem_charge_operations('s', 'retry') WHERE kind = 'refund';

-- Our own refund comes back as a webhook.
SELECT * FROM test.play('retry', 'refunded r@re_1', 'refunded @re_1 60');

-- One capture is reported by the response and by a webhook, in either order.
CALL test.charge('response first', 'authorized a', 'capture c 40');
SELECT * FROM test.play('response first', 'captured c@ch_1', 'captured @ch_1 40');
CALL test.charge('webhook first', 'authorized a', 'capture c 40');
SELECT * FROM test.play('webhook first', 'captured @ch_1 40', 'captured c@ch_1');

-- An approval arrives after a decline: it counts, unless there is another.
CALL test.charge('late', 'authorize a', 'declined a');
SELECT * FROM test.play('late', 'authorized a');
CALL test.charge('surplus', 'authorize a', 'declined a', 'authorize b', 'authorized b@pi_2');
SELECT * FROM test.play('surplus', 'authorized a@pi_1');

-- The acquirer acknowledges a capture request, then refuses it.
CALL test.charge('refused', 'authorized a');
SELECT * FROM test.play('refused', 'capture c', 'capture_failed c');

SELECT charge_id, kind, acquirer_ref, amount FROM idempotency.reviews;
