-- A charge from hold to refund, and the history that it leaves.
\i sql/charge_helpers.psql
CALL test.charge('c');
SELECT * FROM test.play('c', 'authorize a', 'action_required a', 'authorized a', 'capture c', 'capture c', 'captured c',
                        'settled c', 'refund r1 30', 'refunded r1', 'refund r2 71', 'refund r2 70', 'refunded r2', 'refund r2 70');
SELECT kind, ref, status, amount, commanded, provider_key IS NOT NULL AS has_key, created_at < updated_at AS answered
FROM idem_charge_operations('s', 'c');
SELECT count(DISTINCT provider_key) FROM idem_charge_operations('s', 'c');
SELECT entry, event, outcome, ref, amount, state, captured, refunded, refund_pending, version,
       at > lag(at) OVER (ORDER BY entry) AS later
FROM idempotency.charge_history ORDER BY entry;

-- Partial captures: a final one releases the rest.
CALL test.charge('parts', 'authorized a');
SELECT :answer FROM idem_charge_transition('s', 'parts', 'capture', 'c1', 30, final => false);
SELECT * FROM test.play('parts', 'captured c1');
SELECT capturable, refundable FROM idem_charge_lookup('s', 'parts');
SELECT * FROM test.play('parts', 'capture c2 71', 'capture c2 50', 'captured c2', 'capture c3 1', 'refund r 81', 'refund r 80');
SELECT capturable, refundable FROM idem_charge_lookup('s', 'parts');

SELECT outcome FROM idem_charge_create('s', 'auto', 100, 'USD', auto_capture => true);
SELECT * FROM test.play('auto', 'authorize a', 'authorized a');
SELECT kind, ref, status, amount, commanded FROM idem_charge_operations('s', 'auto');
SELECT * FROM test.play('auto', 'capture c', 'captured @c', 'settled @c');

CALL test.charge('void', 'authorized a');
SELECT * FROM test.play('void', 'void v', 'voided v', 'authorize again');
CALL test.charge('dispute', 'authorized a', 'captured c');
SELECT * FROM test.play('dispute', 'disputed @d 40', 'refund r 61', 'dispute_lost @d', 'dispute_won @d');

-- The table's totals are the ones that the history gives.
SELECT charge_id, (c.state, c.authorized, c.captured, c.refunded, c.refund_pending, c.settled, c.version) =
                  (l.state, l.authorized, l.captured, l.refunded, l.refund_pending, l.settled, l.version) AS agrees
FROM idempotency.charges c, idem_charge_lookup(scope, charge_id) l ORDER BY charge_id;

-- What the acquirer said is kept, and its empty text means none.
CALL test.charge('notes');
SELECT outcome FROM idem_charge_transition('s', 'notes', 'authorized', 'a', acquirer => 'bank', acquirer_ref => 'pi_1',
                                           authorization_id => 'A1', response_code => '00', details => '{"avs": "Y"}');
SELECT outcome FROM idem_charge_transition('s', 'notes', 'captured', 'c', acquirer => '', acquirer_ref => '',
                                           authorization_id => '', response_code => '');
SELECT event, acquirer, acquirer_ref, authorization_id, response_code, details
FROM idempotency.charge_history WHERE charge_id = 'notes' ORDER BY entry;

-- A charge keeps the trace that made it. One with none takes each caller's.
SET idempotency.trace_id = '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01';
SELECT outcome FROM idem_charge_create('s', 'given', 100, 'USD', trace_id => 'mine');
CALL test.charge('setting');
SET idempotency.trace_id = 'later';
SELECT id, outcome FROM unnest('{given, setting, notes}'::text[]) id, test.play(id, 'declined x');
SELECT charge_id, event, trace_id FROM idempotency.charge_history
WHERE charge_id IN ('given', 'setting', 'notes') AND event IN ('created', 'declined') ORDER BY charge_id, entry;
