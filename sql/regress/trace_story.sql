-- One payment's story, by every id, after its key is gone.
\i sql/trace_helpers.psql
\set parent 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01
SELECT token, downstream_key FROM idem_claim('alice', 'checkout', 'request', trace_id => :'parent') \gset
SELECT idem_checkpoint('alice', 'checkout', :'token', '1'), idem_extend('alice', 'checkout', :'token', '30 days');
\c
SELECT outcome FROM idem_charge_create('s', 'order', 100, 'USD', downstream_key => :'downstream_key');
SELECT idem_trace_note(:'parent', 'score 12', '{"score": 12}', 'fraud');
SELECT outcome FROM test.play('order', 'authorize a');
SELECT test.drive('order', 'a', 'unknown');
SELECT outcome FROM idem_attempt_finish('s', 'order', 'a', 2, 'approved', 'pi_1', 'AUTH1');
SELECT test.stripe('payment_intent.succeeded', 'pi_1', '{"amount_received": 100, "latest_charge": "ch_1"}');
CALL test.settle('ch_1', '0.90');
CALL test.settle('ch_1');
SELECT outcome FROM test.play('order', 'refund r 60', 'refunded r', 'refund_failed r');
SELECT kind, scope, charge_id, summary FROM idem_trace('order');
SELECT state FROM idempotency.reviews, idem_review_resolve(scope, charge_id, review_id, 'On the statement.', 'refunded');
SELECT summary FROM idem_trace('order') WHERE kind = 'review';

SELECT idem_complete('alice', 'checkout', :'token', 'paid');
UPDATE idempotency.keys SET expires_at = now() - interval '20 days', sweep_at = now() - interval '20 days';
SELECT idem_expire();
SELECT what, ARRAY(SELECT idem_trace(id)) = ARRAY(SELECT idem_trace('order')) AS same_story FROM (VALUES
  ('key', 'checkout'), ('downstream key', :'downstream_key'), ('traceparent', :'parent'),
  ('trace id', split_part(:'parent', '-', 2)), ('provider key', test.key('order', 'a')::text),
  ('provider key, respelled', upper(replace(test.key('order', 'r')::text, '-', ''))), ('acquirer ref', 'pi_1'),
  ('capture ref', 'ch_1'), ('authorization id', 'AUTH1'), ('pasted', E' order\n')) ids (what, id);
SELECT bool_and(at >= before) AS in_order FROM (SELECT at, lag(at) OVER () AS before FROM idem_trace('order')) steps;
SELECT DISTINCT details->>'trace_id' FROM idem_trace('order') WHERE kind IN ('transition', 'attempt', 'webhook', 'settlement');

-- What has no charge is found too, and nothing else is.
SELECT test.adyen(test.item('CAPTURE', 'EARLY', 'PAY'));
CALL test.settle('stranger');
SELECT id, test.kinds(id) FROM unnest(ARRAY['EARLY', 'PAY', 'stranger', 'orde', '%', '']) id;
SELECT test.try('SELECT idem_trace(NULL)'), test.try($$SELECT idem_trace_note(NULL, 'x')$$), test.try($$SELECT idem_trace_note('t', NULL)$$);
