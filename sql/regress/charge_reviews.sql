-- What needs a person, and what that person can do.
\i sql/charge_helpers.psql
\set reviews 'SELECT charge_id, review_id, kind, operation, ref, amount, currency FROM idempotency.reviews ORDER BY 1, 2'
-- Nothing is due before its deadline.
CALL test.charge('patient', 'authorized a', 'capture c');
SELECT outcome FROM test.play('patient early', 'captured @c');
:reviews;

-- A refund that both succeeded and failed keeps its amount until someone says which.
CALL test.charge('freed', 'authorized a', 'captured c', 'refund r 60', 'refunded r');
CALL test.charge('confirmed', 'authorized a', 'captured c', 'refund r 60', 'refund_failed r');
SELECT * FROM test.play('freed', 'refund_failed r', 'refund other 60');
SELECT * FROM test.play('confirmed', 'refunded r');
:reviews;
SELECT needs_review, refundable FROM idem_charge_lookup('s', 'freed');

SELECT test.all_charges() AS before \gset
SELECT arguments, test.try(format($$SELECT idem_review_resolve('s', %s)$$, arguments)) FROM unnest(ARRAY[
  $$'none', 4, 'note'$$, $$'freed', 99, 'note'$$, $$'freed', NULL, 'note'$$, $$'freed', 4, NULL, 'refunded'$$,
  $$'freed', 4, '', 'refunded'$$, $$'freed', 4, 'note'$$, $$'freed', 4, 'note', 'captured'$$,
  $$'freed', 4, 'note', 'refund'$$]) arguments;
SELECT test.all_charges() = :'before' AS unchanged;

SELECT state, refunded, version FROM idem_review_resolve('s', 'freed', 4, 'The bank has no record.', 'refund_failed');
SELECT state, refunded, version FROM idem_review_resolve('s', 'confirmed', 4, 'It is on the statement.', 'refunded');
SELECT id, needs_review, refundable FROM unnest('{freed, confirmed}'::text[]) id, idem_charge_lookup('s', id);
SELECT ref, verdict, details->>'note' AS note, details->>'by' = session_user AS signed
FROM idempotency.charge_history WHERE event = 'resolved' ORDER BY at;
SELECT test.try($$SELECT idem_review_resolve('s', 'freed', 4, 'Again.', 'refunded')$$);
-- A redelivered fact doesn't undo the verdict.
SELECT * FROM test.play('freed', 'refunded r');
:reviews;

-- Deadlines are fixed when an entry is made.
SET idempotency.review_deadline = '1ms';
SET idempotency.hold_lifetime = '1ms';
CALL test.charge('lapsing', 'authorized a');
CALL test.charge('unanswered', 'authorize a');
SELECT outcome FROM test.play('orphan', 'authorized @a 100');
RESET idempotency.review_deadline;
RESET idempotency.hold_lifetime;
CALL test.charge('too much', 'authorized a', 'captured c');
SELECT outcome FROM test.play('too much', 'refunded @r 150');
SELECT pg_sleep(0.002);
:reviews;
SELECT bool_and(advice <> '' AND since <= clock_timestamp()) AS advised FROM idempotency.reviews;
SELECT id, outcome_unknown, needs_review FROM unnest('{lapsing, unanswered, patient}'::text[]) id, idem_charge_lookup('s', id);

-- A review also ends when what it waited for happens.
SELECT outcome FROM test.play('lapsing', 'capture c');
SELECT outcome FROM test.play('unanswered', 'declined a');
SELECT outcome, state FROM idem_charge_create('s', 'orphan', 100, 'USD');
SELECT outcome FROM test.play('orphan', 'captured @c');
SELECT state, refunded FROM idem_review_resolve('s', 'too much', 4, 'It was for another charge.', 'refund_failed');
:reviews;
