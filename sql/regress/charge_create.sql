-- Making a charge and reading it.
\i sql/charge_helpers.psql
SELECT outcome, state FROM idem_charge_create('s', 'c', 4999, 'usd', false, 'visa', 'DE', '{one, two}',
                                              '00000000-0000-4000-8000-000000000001', 'trace', '{"order": 7}');
SELECT state, amount, currency, auto_capture, card_brand, country, acquirers, downstream_key, trace_id, metadata,
       version, outcome_unknown, needs_review, created_at = updated_at AS untouched
FROM idem_charge_lookup('s', 'c');

-- Only amount, currency and auto_capture are compared, and a repeat changes nothing.
SELECT test.all_charges() AS before \gset
SELECT amount, currency, automatic, outcome, state
FROM (VALUES (4999, 'USD', false), (4999, 'uSd', false), (5000, 'USD', false), (4999, 'EUR', false),
             (4999, 'USD', true)) v (amount, currency, automatic),
     idem_charge_create('s', 'c', amount, currency, automatic, 'amex', metadata => '{"order": 8}');
SELECT test.all_charges() = :'before' AS unchanged;
SELECT outcome FROM test.play('c', 'authorize a');
SELECT outcome, state FROM idem_charge_create('s', 'c', 4999, 'USD');

-- Names are exact.
SELECT scope, id, outcome
FROM (VALUES ('s', 'C'), ('S', 'c'), ('s', 'c '), ('sc', 'd'), ('s', 'cd')) v (scope, id), idem_charge_create(scope, id, 1, 'JPY');
SELECT (SELECT count(*) FROM idem_charge_lookup('s', 'none')) AS charges,
       (SELECT count(*) FROM idem_charge_operations('s', 'none')) AS operations;

-- Amounts are minor units, whatever the currency's exponent.
SELECT outcome FROM (VALUES ('kwd', 18600), ('jpy', 80)) v (id, amount), idem_charge_create('s', id, amount, id);
SELECT amount, currency FROM unnest('{kwd, jpy}'::text[]) id, idem_charge_lookup('s', id);

-- Facts that come before their charge wait for it, and don't make it exist.
SELECT * FROM test.play('early', 'refunded @r 30', 'captured @c', 'captured @c', 'authorized @a', 'refund r 10');
SELECT count(*) FROM idem_charge_lookup('s', 'early');
SELECT kind, acquirer_ref, status FROM idem_charge_operations('s', 'early');
SELECT outcome, state FROM idem_charge_create('s', 'early', 100, 'eur', card_brand => 'visa', metadata => '[1]');
SELECT state, authorized, captured, refunded, currency, card_brand, metadata, needs_review FROM idem_charge_lookup('s', 'early');
SELECT outcome, state FROM idem_charge_create('s', 'early', 100, 'EUR');

-- A command doesn't wait, and leaves nothing.
SELECT outcome, reason, state, version FROM idem_charge_transition('s', 'none', 'authorize', 'a');
SELECT count(*) FROM idempotency.charges WHERE charge_id = 'none';
