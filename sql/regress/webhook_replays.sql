-- Replays, tolerance, and events that can't be read.
\i sql/webhook_helpers.psql
SELECT verified AS verified_before, unverified AS unverified_before FROM idempotency.webhook_stats \gset
\set ping '''{"id": "evt_a", "type": "ping"}'''
-- An unverified or rolled back delivery uses up no id.
SELECT test.to_stripe(:ping, 'whsec_wrong'), test.to_stripe(:ping, age => '1 hour');
BEGIN;
SELECT test.to_stripe(:ping);
ROLLBACK;
UPDATE idempotency.webhook_endpoints SET tolerance = '2 hours';
SELECT test.to_stripe(:ping, age => '1 hour'), test.to_stripe('{"id": "evt_a", "type": "ping", "pending_webhooks": 2}');
SELECT verified - :verified_before, unverified - :unverified_before FROM idempotency.webhook_stats;

-- What is not signed changes nothing.
INSERT INTO idempotency.webhook_endpoints (name, scheme) VALUES ('github', 'github');
SELECT idem_webhook_rotate('github', 'key');
SELECT test.receive('github', jsonb_build_object('X-GitHub-Delivery', id, 'webhook-id', id,
                                                 'X-Hub-Signature-256', 'sha256=' || test.mac(body, 'key')), body)
FROM (VALUES ('1', 'a'), ('2', 'a'), ('1', 'b')) delivery (id, body);
SELECT test.adyen(item, item || '{"eventDate": "2030-01-01"}') FROM test.item('REPORT_AVAILABLE', 'R', '') item;
CALL test.charge('other', 'authorized @PAY');
SELECT test.adyen(test.item('EXPIRE', 'ELSEWHERE', '') || '{"originalReference": {"id": "PAY"}}'), test.books('other');
SELECT test.adyen(test.item('CAPTURE', '123', 'PAY') || '{"pspReference": 123, "amount": {"value": "100", "currency": "USD"}}');

-- An event is forgotten only once its signed time has made it too old.
SELECT endpoint, bool_and(forget_at IS NULL), bool_and(forget_at >= received_at + '4 hours')
FROM idempotency.webhook_events GROUP BY 1 ORDER BY 1;
UPDATE idempotency.webhook_events SET forget_at = now() WHERE endpoint = 'stripe';
CALL idem_maintain();
SELECT endpoint, count(*) FROM idempotency.webhook_events GROUP BY 1 ORDER BY 1;

-- Unreadable events are kept, and one bad item blocks no other.
SELECT test.to_stripe('not JSON'), test.to_stripe('not JSON');
SELECT test.stripe('refund.created', 're_1', '{"status": "succeeded", "amount": 1.5}');
SELECT test.stripe('payment_intent.canceled', repeat('x', 256));
SELECT test.stripe('charge.dispute.closed', 'dp_1', '{"status": "novel", "amount": 1}');
SELECT unnest(string_to_array(test.adyen(
  test.item('REFUND', 'R1', 'PAY', 10) || '{"success": "false"}', '7', test.item('REFUND', 'R2', 'PAY', -1),
  test.item('CANCEL_OR_REFUND', 'R3', 'PAY'), test.item('REFUND', 'R4', 'PAY', 10)), '; '));
SELECT endpoint, event_type, reason FROM idempotency.unmatched_events ORDER BY 1, 2;
SELECT encode(body, 'escape') FROM idempotency.webhook_events WHERE problem IS NOT NULL AND event_type IS NULL;
