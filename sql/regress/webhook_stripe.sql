-- Stripe's events.
\i sql/webhook_helpers.psql
CALL test.charge('life', 'authorize a');
SELECT test.stripe('payment_intent.' || what, 'pi_1', fields::jsonb, test.key('life', 'a')) FROM (VALUES
  ('created', '{}'), ('requires_action', '{}'), ('amount_capturable_updated', '{"amount_capturable": 100, "latest_charge": "ch_1"}'),
  ('payment_failed', '{}'), ('succeeded', '{"amount_received": 100}')) event (what, fields);
SELECT test.stripe(type, id, jsonb_build_object('charge', 'ch_1', 'status', status, 'amount', 10)) FROM (VALUES
  ('refund.created', 're_1', 'pending'), ('refund.updated', 're_1', 'succeeded'), ('charge.refund.updated', 're_1', 'succeeded'),
  ('refund.failed', 're_2', 'failed'), ('charge.dispute.created', 'dp_0', 'warning_needs_response'),
  ('charge.dispute.created', 'dp_1', 'needs_response'), ('charge.dispute.closed', 'dp_1', 'won'),
  ('charge.dispute.closed', 'dp_2', 'lost'), ('charge.dispute.created', 'dp_2', 'under_review')) event (type, id, status);
SELECT test.stripe('charge.refunded', 'ch_1', '{"amount_refunded": 30}');
SELECT test.stripe('charge.refunded', 'ch_1', '{"amount_refunded": 30, "payment_intent": "pi_1", "refunds": {"data": [
  {"id": "re_3", "status": "succeeded", "amount": 20, "currency": "usd"},
  {"id": "re_1", "status": "succeeded", "amount": 10, "currency": "usd"}]}}'), test.books('life');

CALL test.charge('cancelled', 'authorized @pi_2');
CALL test.charge('expired', 'authorized @pi_3');
SELECT test.stripe('payment_intent.canceled', 'pi_2'), test.stripe('payment_intent.canceled', 'pi_3', '{"cancellation_reason": "expired"}');

-- A failure that comes after the success leaves the charge paid.
SELECT outcome FROM idem_charge_create('s', 'auto', 100, 'USD', auto_capture => true);
SELECT outcome FROM test.play('auto', 'authorize a');
SELECT test.stripe('payment_intent.succeeded', 'pi_4', '{"amount_received": 100, "capture_method": "automatic"}', test.key('auto', 'a'));
SELECT test.stripe('payment_intent.payment_failed', 'pi_4'), test.books('auto');

-- The response and the webhook, in both orders, for a capture and for our own refund.
CALL test.charge('response', 'authorized a @pi_5', 'capture c', 'captured c @pi_5', 'refund r 30', 'refunded r @re_5');
SELECT test.stripe('payment_intent.succeeded', 'pi_5', '{"amount_received": 100}');
SELECT test.stripe('refund.created', 're_5', '{"status": "succeeded", "amount": 30}', test.key('response', 'r')), test.books('response');
CALL test.charge('webhook', 'authorized a @pi_6', 'capture c');
SELECT test.stripe('payment_intent.succeeded', 'pi_6', '{"amount_received": 100}');
SELECT outcome, state FROM test.play('webhook', 'captured c @pi_6', 'refund r 30');
SELECT test.stripe('refund.created', 're_6', '{"status": "succeeded", "amount": 30}', test.key('webhook', 'r'));
SELECT outcome, test.books('webhook') FROM test.play('webhook', 'refunded r @re_6');

-- Several captures share the PaymentIntent's id, and the event has their total. The second is unanswered, answered, or not ours.
CALL test.charge('m1', 'authorized a @pi_m1');
CALL test.charge('m2', 'authorized a @pi_m2');
CALL test.charge('m3', 'authorized a @pi_m3');
SELECT t.outcome, p.outcome FROM unnest('{m1, m2, m3}'::text[]) id, idem_charge_transition('s', id, 'capture', 'c1', 40, final => false) t,
  test.play(id, 'captured c1 @pi_' || id) p;
SELECT outcome FROM test.play('m1', 'capture c2 50') UNION ALL SELECT outcome FROM test.play('m2', 'capture c2 50', 'captured c2 @pi_m2');
SELECT test.stripe('payment_intent.amount_capturable_updated', 'pi_m1', '{"amount_capturable": 60, "amount_received": 40}');
SELECT test.stripe('payment_intent.succeeded', 'pi_' || id, '{"amount_received": 90}'), test.books(id) FROM unnest('{m1, m2, m3}'::text[]) id;
SELECT outcome, test.books('m1') FROM test.play('m1', 'captured c2 @pi_m1');

-- A total that includes both an unanswered capture of ours and one made elsewhere counts each once.
CALL test.charge('m4', 'authorized a @pi_m4');
SELECT outcome FROM idem_charge_transition('s', 'm4', 'capture', 'c1', 20, final => false);
SELECT test.stripe('payment_intent.succeeded', 'pi_m4', '{"amount_received": 50}');
SELECT outcome, test.books('m4') FROM test.play('m4', 'captured c1 @pi_m4');

-- Old versions report a release as a refund.
CREATE FUNCTION old_refund(id text, intent text, amount int, balance_transaction text = 'txn') RETURNS text LANGUAGE sql
RETURN test.stripe('charge.refund.updated', id, jsonb_build_object('status', 'succeeded', 'amount', amount, 'payment_intent', intent,
                                                                   'balance_transaction', balance_transaction), version => '2024-06-20');
SELECT old_refund('re_7', 'pi_2', 100, NULL), test.books('cancelled');
CALL test.charge('partial', 'authorized a @pi_8', 'capture c 60', 'captured c @pi_8');
SELECT old_refund(id, 'pi_8', 40), test.books('partial') FROM unnest('{re_8, re_8, re_9}'::text[]) id;
CALL test.charge('release first', 'authorized a @pi_9');
SELECT old_refund('re_10', 'pi_9', 40);
SELECT test.stripe('payment_intent.succeeded', 'pi_9', '{"amount_received": 60}'), test.books('release first');
SELECT count(*) FROM idempotency.waiting_facts;

-- Conflicts move no money.
CALL test.charge('euros', 'authorized a @pi_10');
CALL test.charge('more', 'authorized a @pi_11');
SELECT test.stripe('payment_intent.succeeded', 'pi_10', '{"amount_received": 100, "currency": "eur"}'), test.books('euros');
SELECT test.stripe('payment_intent.succeeded', 'pi_11', '{"amount_received": 101}'), test.books('more');
