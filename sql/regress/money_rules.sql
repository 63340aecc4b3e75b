-- The money rules, through the functions and webhooks that users call. The unit tests vary each history.
\i sql/webhook_helpers.psql
\set reviews 'SELECT charge_id, kind, severity, operation, amount, currency FROM idempotency.reviews ORDER BY 1, 2'
\set pages 'SELECT kind, subject, count FROM idempotency.alerts WHERE severity = ''page'''
CREATE FUNCTION step(charge text, ref text) RETURNS text LANGUAGE sql
RETURN (SELECT concat_ws(' ', action, kind, acquirer, payment_ref, reason_code) FROM idem_attempt_begin('s', charge, ref));
CREATE FUNCTION fact(charge text, event text, acquirer text, reference text, amount bigint = NULL, ref text = NULL) RETURNS text LANGUAGE sql
RETURN (SELECT concat_ws(' ', outcome, state, reason_code)
        FROM idem_charge_transition('s', charge, event, ref, amount, acquirer => acquirer, acquirer_ref => reference));
CREATE FUNCTION resolve(charge text, verdict text = NULL, amount bigint = NULL) RETURNS text LANGUAGE sql
RETURN (SELECT concat_ws(' ', state, captured, refunded) FROM idem_review_resolve('s', charge,
          (SELECT min(review_id) FROM idempotency.reviews WHERE charge_id = charge), 'Checked.', verdict, amount));

-- A refund waits for a person while its money is disputed, and goes back to the poller if the dispute is won.
SELECT * FROM test.authorize('disputed', 'approved');
SELECT outcome FROM test.play('disputed', 'captured @c', 'refund r 100', 'disputed @d');
SELECT step('disputed', 'r'), step('disputed', 'r'), test.standing('disputed');
SELECT fact('disputed', 'dispute_won', NULL, 'd'), test.standing('disputed'), test.drive('disputed', 'r', 'approved');
-- Its webhook has no ref, and its answer here had no reference.
CALL test.charge('once', 'authorized a', 'captured c', 'refund r 30', 'refunded r');
SELECT fact('once', 'refunded', 'A', 're_1', 30), test.books('once');

-- A challenge is cancelled by its reference, and a second card has a token of its own.
SELECT outcome FROM idem_charge_create('s', 'cards', 100, 'USD', auto_capture => true);
SELECT outcome FROM idem_charge_transition('s', 'cards', 'authorize', 'one', details => '{"token": "first"}');
SELECT details FROM idem_attempt_begin('s', 'cards', 'one');
SELECT state FROM idem_attempt_finish('s', 'cards', 'one', 1, 'action_required', 'pi_0');
SELECT outcome FROM test.play('cards', 'void v');
SELECT step('cards', 'v');
SELECT state FROM idem_attempt_finish('s', 'cards', 'v', 1, 'approved', 'pi_0');
SELECT step('cards', 'one'), step('cards', 'v');
SELECT outcome FROM test.play('cards', 'authorize two');
SELECT step('cards', 'two');
SELECT state FROM idem_attempt_finish('s', 'cards', 'two', 1, 'declined', 'pi_1');
SELECT outcome FROM idem_charge_transition('s', 'cards', 'authorize', 'three', details => '{"token": "third"}');
SELECT details FROM idem_attempt_begin('s', 'cards', 'three');
SELECT test.stripe('payment_intent.succeeded', 'pi_1', '{"amount_received": 100, "capture_method": "automatic"}', test.key('cards', 'two'));
SELECT state FROM idem_attempt_finish('s', 'cards', 'three', 1, 'approved', 'pi_1');
SELECT test.books('cards'), step('cards', 'two'), step('cards', 'three');

-- With no reference, a void goes by our own where the acquirer allows it.
UPDATE idempotency.acquirers SET cancel_window = '1 day', max_inquiries = 0;
CALL test.charge('unknown', 'authorize a');
SELECT outcome FROM idem_attempt_begin('s', 'unknown', 'a') b, idem_attempt_finish('s', 'unknown', 'a', b.attempt, 'unknown');
SELECT outcome FROM test.play('unknown', 'void v');
SELECT step('unknown', 'a');
SELECT action, payment_ref, payment_key = test.key('unknown', 'a') FROM idem_attempt_begin('s', 'unknown', 'v');
SELECT state FROM idem_attempt_finish('s', 'unknown', 'v', 1, 'approved');
SELECT test.standing('unknown');
CALL test.reset_acquirers();

-- A surplus that came before its charge is refunded, and both are listed.
SELECT fact('twice', 'authorized', 'A', 'pi_2'), fact('twice', 'authorized', 'B', 'PAY');
SELECT state FROM idem_charge_create('s', 'twice', 100, 'USD', auto_capture => true);
:pages;
SELECT test.standing('twice'), step('twice', 'reversal:2');
SELECT test.adyen(test.item('REFUND', 'REF', 'PAY', ours => test.key('twice', 'reversal:2')::text)), test.books('twice');
SELECT kind, ref, status, acquirer, acquirer_ref, surplus FROM idem_charge_operations('s', 'twice');
SELECT surplus_captured, surplus_returned FROM idem_charge_lookup('s', 'twice');
-- One that is reversed by hand leaves nothing to call.
CALL test.charge('by hand');
SELECT fact('by hand', 'authorized', 'A', 'pi_3'), fact('by hand', 'authorized', 'B', 'PAY3'), test.standing('by hand');
SELECT fact('by hand', 'voided', 'B', NULL, NULL, 'reversal:3'), test.standing('by hand'), step('by hand', 'reversal:3');

-- Disputes: more than the charge, the vendors' own orders, and money that has already gone back.
CREATE FUNCTION stripe_dispute(intent text, status text, created int) RETURNS text LANGUAGE sql RETURN test.to_stripe(jsonb_build_object(
  'id', intent || status, 'type', 'charge.dispute.closed', 'created', created, 'data', jsonb_build_object('object',
  jsonb_build_object('id', 'dp_' || intent, 'payment_intent', intent, 'status', status, 'amount', 103, 'currency', 'usd')))::text);
CALL test.charge('late win', 'authorized @pi_4', 'captured @pi_4');
CALL test.charge('late news', 'authorized @pi_5', 'captured @pi_5');
CALL test.charge('stages', 'authorized @PAY6', 'captured @CAP6');
CALL test.charge('dates', 'authorized @PAY7', 'captured @CAP7');
SELECT stripe_dispute('pi_4', 'lost', 1000), (SELECT refundable FROM idem_charge_lookup('s', 'late win')), stripe_dispute('pi_4', 'won', 2000);
SELECT stripe_dispute('pi_5', 'won', 2000), stripe_dispute('pi_5', 'lost', 1000);
SELECT test.adyen(test.item(code, 'D6', 'PAY6')) FROM unnest('{SECOND_CHARGEBACK, CHARGEBACK_REVERSED, SCHEME_ARBITRATION_WON}'::text[]) code;
SELECT test.adyen(test.item('CHARGEBACK_REVERSED', 'D7', 'PAY7') || '{"eventDate": "2027-01-02T01:00:00-02:00"}',
                  test.item('DISPUTE_DEFENSE_PERIOD_ENDED', 'D7', 'PAY7') || '{"eventDate": "2027-01-02T03:00:00+01:00"}');
CALL test.charge('returned', 'authorized a', 'captured c', 'refunded r', 'disputed d', 'dispute_lost d');
:reviews;
:pages;
SELECT resolve('returned');

-- A fact in another currency keeps it, and counts only at an amount in the charge's.
SELECT outcome FROM idem_charge_create('s', 'euros', 100, 'USD', auto_capture => true);
SELECT fact('euros', 'authorized', 'B', 'PAY8'), test.adyen(test.item('CAPTURE', 'CAP8', 'PAY8', 90, currency => 'EUR'));
SELECT outcome FROM idem_charge_create('s', 'too much', 100, 'USD', auto_capture => true);
SELECT fact('too much', 'authorized', 'B', 'PAY9'), test.adyen(test.item('CAPTURE', 'CAP9', 'PAY9', 101));
CALL test.charge('rupiah', 'authorized @PAY10');
SELECT outcome, amount, currency, reason_code FROM idem_webhook_receive('adyen', '{}', jsonb_build_object('notificationItems',
  jsonb_build_array(jsonb_build_object('NotificationRequestItem', test.item('CAPTURE', 'CAP10', 'PAY10', 1600000, currency => 'IDR'))))::text);
:reviews;
SELECT kind, status, amount, currency FROM idem_charge_operations('s', 'rupiah');
SELECT summary FROM idem_trace('CAP10') WHERE kind = 'webhook';
SELECT event, amount, currency FROM idem_charge_changes('c', 1000) WHERE charge_id = 'rupiah';
SELECT test.try($$SELECT resolve('rupiah', 'captured')$$);
SELECT resolve('euros', 'capture_failed'), resolve('too much', 'capture_failed'), resolve('rupiah', 'captured', 100);
:reviews;

-- A verdict applies the waiting facts that it explains.
SET idempotency.review_deadline = '1ms';
CALL test.charge('waiting', 'authorized a @pi_11');
SELECT outcome FROM idem_charge_transition('s', 'waiting', 'capture', 'c1', 20, final => false);
RESET idempotency.review_deadline;
SELECT test.stripe('payment_intent.succeeded', 'pi_11', '{"amount_received": 50}'), pg_sleep(0.002);
SELECT step('waiting', 'c1');
SELECT resolve('waiting', 'captured');
SELECT count(*) FROM idempotency.waiting_facts;

-- A changed cart, and then a hotel's hold.
CALL test.charge('cart', 'adjust j 150', 'authorize a');
SELECT amount, step('cart', 'j') FROM idem_attempt_begin('s', 'cart', 'a');
SELECT outcome, reason_code FROM idem_charge_transition('s', 'cart', 'adjust', 'k', 200);
SELECT state FROM idem_attempt_finish('s', 'cart', 'a', 1, 'approved', 'pi_12');
SELECT outcome FROM test.play('cart', 'adjust k 200');
SELECT step('cart', 'k');
SELECT state FROM idem_attempt_finish('s', 'cart', 'k', 1, 'approved', 'pi_12');
SELECT test.stripe('payment_intent.succeeded', 'pi_12', '{"amount_received": 200}');
SELECT l.amount, c.amount, c.first_amount, l.authorized, l.captured FROM idem_charge_lookup('s', 'cart') l, idempotency.charges c WHERE charge_id = 'cart';
SELECT amount, outcome FROM unnest('{100, 200}'::int[]) amount, idem_charge_create('s', 'cart', amount, 'USD');
SELECT outcome, reason_code FROM idem_charge_transition('s', 'cart', 'adjust', 'l', 300);

-- The longest ids, in characters that don't compress.
CREATE FUNCTION longest(seed text) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(chr(65536 + ('x' || left(md5(seed || n), 5))::bit(20)::int), '') FROM generate_series(1, 255) n);
SELECT longest('s') AS scope, longest('c') AS id, longest('r') AS ref \gset
SELECT outcome FROM idem_charge_create(:'scope', :'id', 100, 'USD', trace_id => :'ref');
SELECT outcome FROM idem_charge_transition(:'scope', :'id', 'authorize', :'ref');
SELECT ref = :'ref' FROM idem_attempts_due() WHERE scope = :'scope';
SELECT state FROM idem_attempt_begin(:'scope', :'id', :'ref') b, idem_attempt_finish(:'scope', :'id', :'ref', b.attempt, 'approved', :'ref', :'id');

-- A provider key depends on the scope, the charge and the ref, each by itself.
BEGIN;
CALL test.charge('again', 'authorize a');
SELECT test.key('again', 'a') AS first_key \gset
ROLLBACK;
CALL test.charge('again', 'authorize a');
CALL test.charge('agai', 'authorize na');
SELECT test.key('again', 'a') = :'first_key', count(provider_key) = count(DISTINCT provider_key) FROM idempotency.charge_history;
TRUNCATE idempotency.installation, idempotency.charges, idempotency.charge_history;
CALL test.charge('again', 'authorize a');
SELECT test.key('again', 'a') = :'first_key';
