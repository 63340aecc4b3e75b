-- Events that come before their charge, or before one another.
\i sql/webhook_helpers.psql
SELECT test.adyen(test.item('REFUND', 'R', 'PAY', 30), test.item('CAPTURE', 'C', 'PAY'), test.item('CAPTURE', 'C', 'PAY'));
CALL test.charge('transition', 'authorize a');
SELECT outcome, state, captured, refunded FROM test.play('transition', 'authorized a @PAY');

SELECT test.stripe('payment_intent.succeeded', 'a_at_A', '{"amount_received": 100}');
SELECT * FROM test.authorize('attempt', 'approved');

-- The reference is recorded before the charge is created.
SELECT outcome FROM test.play('late', 'authorized a @LATE');
SELECT test.adyen(test.item('CAPTURE', 'C2', 'LATE'));
SELECT * FROM idem_charge_create('s', 'late', 100, 'USD');

-- An event that is found by one name supplies the name that an earlier one waits for.
CALL test.charge('chain', 'authorize a');
SELECT test.stripe('charge.dispute.created', 'dp_1', '{"charge": "ch_1", "status": "needs_response", "amount": 100}');
SELECT test.stripe('payment_intent.succeeded', 'pi_1', '{"amount_received": 100, "capture_method": "automatic", "latest_charge": "ch_1"}',
                   test.key('chain', 'a'));
SELECT count(*) FROM idempotency.waiting_facts;

-- Another acquirer's reference is no match, nor is one that two charges share. Neither opens a review.
SET idempotency.review_deadline = '1s';
CALL test.charge('twin 1', 'authorized a @SHARED');
CALL test.charge('twin 2', 'authorized a @SHARED');
SELECT test.adyen(test.item('REFUND', 'R2', 'a_at_A'), test.item('CAPTURE', 'C3', 'SHARED'));
RESET idempotency.review_deadline;
SELECT test.adyen(test.item('CAPTURE', 'C4', 'RECENT'));
UPDATE idempotency.waiting_facts SET unmatched_at = unmatched_at - interval '1s';
CALL idem_maintain();
SELECT event_id, reason, fact, payment_ref, amount FROM idempotency.unmatched_events ORDER BY 1;
SELECT acquirer_ref, retry_at IS NOT NULL FROM idempotency.waiting_facts ORDER BY 1;
SELECT count(*) FROM idempotency.reviews;

-- A charge that turns up after the deadline still collects its event.
UPDATE idempotency.waiting_facts SET unmatched_at = now(), retry_at = NULL;
CALL test.charge('recent', 'authorized a @RECENT');
SELECT test.books('recent');
