-- Which claim and which trace id a charge takes.
\i sql/trace_helpers.psql
BEGIN;
SELECT outcome FROM idem_claim('s', 'first', 'r', trace_id => 't1');
SELECT outcome FROM idem_claim('s', 'last', 'r', trace_id => 't2');
CALL test.charge('same transaction');
SELECT outcome FROM idem_charge_create('s', 'own trace', 100, 'USD', trace_id => 't3');
COMMIT;
CALL test.charge('next transaction');
BEGIN;
SAVEPOINT before_claim;
SELECT outcome FROM idem_claim('s', 'undone', 'r', trace_id => 't4');
ROLLBACK TO before_claim;
CALL test.charge('undone claim');
COMMIT;
SELECT outcome FROM idem_charge_create('s', 'foreign key', 100, 'USD', downstream_key => 'ffffffff-ffff-ffff-ffff-ffffffffffff');

SELECT token, downstream_key AS completed FROM idem_claim('s', 'completed', 'r', trace_id => 't5') \gset
SELECT idem_complete('s', 'completed', :'token', 'ok');
SELECT downstream_key AS taken FROM idem_claim('s', 'taken', 'r', lease => :instant, trace_id => 't6') \gset
SELECT outcome FROM idem_claim('s', 'taken', 'r', trace_id => 't6');
\c
SELECT outcome FROM idem_charge_create('s', 'completed elsewhere', 100, 'USD', downstream_key => :'completed');
SELECT outcome FROM idem_charge_create('s', 'taken over elsewhere', 100, 'USD', downstream_key => :'taken');

SET idempotency.trace_id = 'setting';
CALL test.charge('from setting');
SELECT outcome FROM test.play('next transaction', 'authorize a');
SELECT idem_trace_note(NULL, 'posted');
RESET idempotency.trace_id;
SELECT charge_id, claim_key, trace_id FROM idempotency.charges ORDER BY 1;
SELECT kind, charge_id, summary FROM idem_trace('setting');
SELECT test.kinds('next transaction');
