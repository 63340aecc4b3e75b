-- Charges join the caller's transaction.
\i sql/charge_helpers.psql
CREATE PROCEDURE test.pay() LANGUAGE plpgsql AS $$
DECLARE
  claim record := idem_claim('s', 'k', 'request');
BEGIN
  PERFORM idem_charge_create('s', 'c', 100, 'USD', true);
  PERFORM idem_complete('s', 'k', claim.token, state) FROM idem_charge_transition('s', 'c', 'authorized', 'a');
END
$$;
CREATE VIEW test.recorded AS
SELECT (SELECT response FROM idem_lookup('s', 'k')), (SELECT captured FROM idem_charge_lookup('s', 'c')),
       (SELECT count(*) FROM idempotency.charge_history) AS entries, (SELECT count(*) FROM idem_charge_changes('f')) AS changes;

-- The money, the history and the response are recorded together or not at all.
BEGIN;
CALL test.pay();
TABLE test.recorded;
ROLLBACK;
TABLE test.recorded;
CALL test.pay();
TABLE test.recorded;

BEGIN;
SAVEPOINT attempt;
SELECT * FROM test.play('c', 'refund undone 100');
ROLLBACK TO attempt;
SELECT * FROM test.play('c', 'refund too_much 101', 'refund kept 10');
COMMIT;

-- Calls in one statement see each other.
SELECT outcome, refund_pending FROM generate_series(1, 3) n, idem_charge_transition('s', 'c', 'refund', 'r' || n, 40);

-- Writes commit durably; reads leave the setting alone.
SET synchronous_commit = off;
SELECT state, current_setting('synchronous_commit') FROM idem_charge_lookup('s', 'c');
SELECT outcome, current_setting('synchronous_commit') FROM idem_charge_create('s', 'd', 1, 'USD');
SELECT outcome, current_setting('synchronous_commit') FROM idem_charge_transition('s', 'd', 'authorize', 'a');
SELECT outcome, current_setting('synchronous_commit') FROM idem_charge_transition('s', 'early', 'authorized', 'a');
SHOW synchronous_commit;
RESET synchronous_commit;

BEGIN READ ONLY;
SELECT state, (SELECT count(*) FROM idem_charge_operations('s', 'd')) AS operations,
       (SELECT count(*) FROM idempotency.reviews) AS reviews FROM idem_charge_lookup('s', 'd');
SELECT test.try('SELECT ' || call) FROM unnest(ARRAY[
  $$idem_charge_create('s', 'd', 1, 'USD')$$, $$idem_charge_transition('s', 'd', 'authorize', 'a')$$,
  $$idem_charge_changes('f')$$, $$idem_charge_changes_ack('f', 1)$$, $$idem_review_resolve('s', 'd', 2, 'note')$$]) call;
ROLLBACK;

-- A history that has lost an entry is not used to decide about money.
DELETE FROM idempotency.charge_history WHERE ref = 'kept';
SELECT test.try($$SELECT idem_charge_transition('s', 'c', 'refund', 'more', 20)$$);
