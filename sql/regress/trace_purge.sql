-- Retention spares all that is open, and a purged charge's id stays taken.
\i sql/trace_helpers.psql
\set purged 'SELECT string_agg(charge_id, '', '' ORDER BY charge_id) FROM idempotency.charges WHERE purged'
CREATE PROCEDURE test.age() LANGUAGE sql AS $$
  UPDATE idempotency.charge_names SET idle_since = idle_since - interval '2 days';
  UPDATE idempotency.charge_history SET at = at - interval '2 days';
  UPDATE idempotency.trace_notes SET idle_since = idle_since - interval '2 days';
$$;
BEGIN;
SELECT outcome FROM idem_claim('s', 'key', 'r', trace_id => 'done trace');
CALL test.charge('done', 'authorize a');
COMMIT;
SELECT test.drive('done', 'a', 'approved');
SELECT test.key('done', 'a') AS provider_key \gset
SELECT outcome FROM test.play('done', 'captured @done_c');
CALL test.settle('done_c');
CALL test.charge('late trace');
SET idempotency.trace_id = 'late';
SELECT outcome FROM test.play('late trace', 'declined a');
SET idempotency.trace_id = 'open';
CALL test.charge('held', 'authorized a');
CALL test.charge('shares a trace', 'declined a');
RESET idempotency.trace_id;
CALL test.charge('queued', 'authorize a');
CALL test.charge('disputed', 'authorized a', 'captured c', 'disputed @d 100');
CALL test.charge('review', 'authorized a', 'captured c', 'refund r 60', 'refunded r', 'refund_failed r');
CALL test.charge('recent', 'authorized a', 'captured c');
SELECT outcome FROM test.play('orphan', 'captured @o 100');
SELECT id, t.outcome FROM unnest('{unsettled, discrepancy}'::text[]) id, idem_charge_create('s', id, 100, 'USD', length(id) > 0) c,
  idem_charge_transition('s', id, 'authorized', c.outcome, acquirer => 'A', acquirer_ref => id) t;
CALL test.settle('discrepancy');
CALL test.settle('discrepancy', '0.50');
SELECT kind, charge_id FROM idempotency.discrepancies;
SELECT count(idem_trace_note(id, 'note')) FROM unnest('{done trace, late, open, no charge}'::text[]) id;
CALL test.age();
SELECT outcome FROM test.play('recent', 'refunded @r 10');
SELECT idem_trace_note('fresh', 'note');

CALL idem_maintain();
:purged;
SET idempotency.charge_retention = '1d';
CALL idem_maintain();
:purged;
SELECT trace_id FROM idempotency.trace_notes ORDER BY 1;
SELECT id, test.kinds(id) FROM unnest('{done, key, done trace, done_c, late}'::text[]) id;
SELECT summary, details FROM idem_trace('done');
SELECT count(*) FROM idempotency.attempts WHERE charge_id = 'done';

SELECT amount, outcome, state FROM unnest('{100, 101}'::int[]) amount, idem_charge_create('s', 'done', amount, 'USD');
SELECT call, test.try('SELECT ' || call) FROM unnest(ARRAY[
  $$idem_charge_transition('s', 'done', 'authorize', 'a')$$, $$idem_charge_transition('s', 'done', 'refunded', 'r', 1)$$,
  $$idem_attempt_begin('s', 'done', 'a')$$, $$idem_attempt_finish('s', 'done', 'a', 1, 'approved')$$,
  $$idem_review_resolve('s', 'done', 2, 'note')$$]) call;
SELECT (SELECT count(*) FROM idem_charge_lookup('s', 'done')), (SELECT count(*) FROM idem_charge_operations('s', 'done'));
SELECT test.stripe('payment_intent.succeeded', 'a_at_A', '{"amount_received": 100}', :'provider_key');
CALL test.settle('done_c', '0.70');
SELECT kind FROM idempotency.discrepancies WHERE acquirer_ref = 'done_c';

-- A consumer holds back what it has not acknowledged, and an accepted discrepancy holds back nothing.
UPDATE idempotency.line_discrepancies SET accepted_because = 'Known.';
SELECT max(change_id) AS last FROM idem_charge_changes('ledger', 1000) \gset
CALL test.age();
CALL idem_maintain();
:purged;
SELECT idem_charge_changes_ack('ledger', :last);
CALL test.age();
CALL idem_maintain();
:purged;
