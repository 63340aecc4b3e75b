-- Expiry, early webhooks and purges, across shards.
SELECT idem_distribute();
\i sql/trace_helpers.psql
SELECT count(*) FROM generate_series(1, 40) shop, idem_once(shop::text, 'brief', :instant) a, idem_once(shop::text, 'long') b WHERE a AND b;
SELECT idem_once('1', 'brief', :instant), idem_once('1', 'long');
-- The bound is for each node.
SELECT idem_expire(3);
CALL idem_maintain();
SELECT key, count(*) FROM idempotency.keys GROUP BY key;

-- A delegated call can't collect a waiting fact, so housekeeping does.
SELECT test.adyen(test.item('CAPTURE', 'C1', 'PAY'));
CALL test.charge('early', 'authorize a');
SELECT state FROM idem_charge_transition('s', 'early', 'authorized', 'a', acquirer_ref => 'PAY');
CALL idem_maintain();
SELECT state FROM idem_charge_lookup('s', 'early');
SELECT count(*) FROM idempotency.waiting_facts;

CALL test.charge('paid', 'authorize a');
SELECT charge_id, ref FROM idem_attempts_due();
SELECT count(*) FROM idem_attempts_due();
SELECT test.drive('paid', 'a', 'unknown approved');
SELECT test.stripe('payment_intent.succeeded', 'a_at_A', '{"amount_received": 100}');
SELECT idem_settlement_import('A', E'reference,type,amount,currency,date\na_at_A,capture,1.00,USD,2027-01-04') IS NOT NULL;
CALL idem_maintain();
SELECT test.kinds('paid');
SELECT state FROM idem_charge_lookup('s', 'paid');

SET idempotency.charge_retention = '1ms';
SELECT pg_sleep(0.01);
CALL idem_maintain();
SELECT test.kinds('paid'), test.kinds('early');
