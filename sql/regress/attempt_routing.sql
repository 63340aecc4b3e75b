-- Where a call goes, and what holds it back.
\i sql/attempt_helpers.psql
UPDATE idempotency.acquirers SET card_brands = '{Visa}', currencies = '{usd}', countries = '{us}' WHERE name = 'A';
UPDATE idempotency.acquirers SET currencies = '{USD, EUR}' WHERE name = 'B';
SELECT id, test.begin(id, t.ref)
FROM (VALUES ('fits', 'VISA', 'USD', 'US', NULL), ('brand', 'amex', 'USD', 'US', NULL), ('no brand', NULL, 'USD', 'US', NULL),
             ('currency', 'visa', 'EUR', 'US', NULL), ('country', 'visa', 'USD', 'DE', NULL),
             ('token', 'visa', 'USD', 'US', '{B}'::text[]), ('nobody', 'visa', 'JPY', 'US', NULL)) v (id, brand, currency, country, only_at),
     LATERAL (SELECT 'a' AS ref FROM idem_charge_create('s', id, 100, currency, false, brand, country, only_at) c,
                                     test.play(id, CASE c.outcome WHEN 'created' THEN 'authorize a' END)) t;
SELECT event, response_code FROM idempotency.charge_history WHERE charge_id = 'nobody' AND entry = 3;
SELECT outcome FROM idem_attempt_finish('s', 'currency', 'a', 1, 'not_sent');
SELECT test.begin('currency', 'a') AS no_failover_to_a_misfit;

-- A disabled acquirer gets no authorizations, but still gets the captures of its own.
CALL test.reset_acquirers();
SELECT * FROM test.authorize('old', 'approved');
UPDATE idempotency.acquirers SET enabled = false WHERE name = 'A';
SELECT * FROM test.authorize('new', 'approved');
SELECT outcome FROM test.play('old', 'capture c');
SELECT test.drive('old', 'c', 'not_sent not_sent not_sent'), test.standing('old');

-- An unknown call waits for its acquirer to be put back.
CALL test.reset_acquirers();
SELECT * FROM test.authorize('removed', '');
DELETE FROM idempotency.acquirers WHERE name = 'A';
SELECT outcome FROM idem_attempt_finish('s', 'removed', 'a', 1, 'unknown');
SELECT action, reason FROM idem_attempt_begin('s', 'removed', 'a');
CALL test.reset_acquirers();
SELECT test.drive('removed', 'a', 'approved');

-- A full acquirer is skipped.
TRUNCATE idempotency.call_queue;
UPDATE idempotency.acquirers SET max_in_flight = 1;
SELECT id, steps FROM unnest('{one, two, three}'::text[]) id, test.authorize(id, '');
SELECT outcome FROM idem_attempt_finish('s', 'one', 'a', 1, 'approved');
SELECT test.begin('three', 'a');

-- A full retry queue sheds new authorizations and nothing else, until it drains.
CALL test.reset_acquirers();
TRUNCATE idempotency.call_queue;
SET idempotency.max_retry_queue = 2;
CALL test.charge('paid', 'authorized a', 'captured c');
CALL test.charge('shed');
SELECT id, steps FROM unnest('{stuck1, stuck2}'::text[]) id, test.authorize(id, 'unknown');
SELECT outcome, reason FROM idem_charge_transition('s', 'shed', 'authorize', 'a');
SELECT id, outcome FROM (VALUES ('stuck1', 'authorize a'), ('paid', 'refund r 10'), ('one', 'void v'), ('new', 'capture c')) v (id, step),
                        test.play(id, v.step);
SELECT state FROM idem_attempt_finish('s', 'stuck1', 'a', 2, 'approved');
SELECT outcome FROM test.play('shed', 'authorize a');
