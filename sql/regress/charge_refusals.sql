-- Bad input is an error, and a command that isn't allowed is rejected. Neither changes anything.
\i sql/charge_helpers.psql
CALL test.charge('new');
CALL test.charge('asked', 'authorize a');
CALL test.charge('held', 'authorized a');
CALL test.charge('voiding', 'authorized a', 'void v');
CALL test.charge('capturing', 'authorized a', 'capture c');
CALL test.charge('paid', 'authorized a', 'captured c', 'refund r 60');
SELECT test.all_charges() AS before \gset

SELECT arguments, test.try(format('SELECT idem_charge_create(%s)', arguments)) FROM unnest(ARRAY[
  $$NULL, 'c', 1, 'USD'$$, $$'', 'c', 1, 'USD'$$, $$'s', NULL, 1, 'USD'$$, $$'s', '', 1, 'USD'$$,
  $$'s', repeat('x', 256), 1, 'USD'$$, $$'s', 'c', NULL, 'USD'$$, $$'s', 'c', 0, 'USD'$$, $$'s', 'c', -1, 'USD'$$,
  $$'s', 'c', 9223372036854775807, 'USD'$$, $$'s', 'c', 1, NULL$$, $$'s', 'c', 1, ''$$, $$'s', 'c', 1, 'XXX'$$,
  $$'s', 'c', 1, 'USDT'$$, $$'s', 'c', 1, 'D E'$$, $$'s', 'c', 1, 'USD', NULL$$, $$'s', 'c', 1, 'USD', card_brand => ''$$,
  $$'s', 'c', 1, 'USD', country => ''$$, $$'s', 'c', 1, 'USD', acquirers => '{}'$$,
  $$'s', 'c', 1, 'USD', acquirers => '{a, NULL}'$$, $$'s', 'c', 1, 'USD', acquirers => '{""}'$$,
  $$'s', 'c', 1, 'USD', trace_id => repeat('x', 256)$$]) arguments;

SELECT arguments, test.try(format($$SELECT idem_charge_transition('s', %s)$$, arguments)) FROM unnest(ARRAY[
  $$NULL, 'void', 'v'$$, $$'paid', NULL, 'x'$$, $$'paid', 'charge', 'x'$$, $$'paid', 'resolved', 'x'$$,
  $$'paid', 'refund', NULL, 1$$, $$'paid', 'refund', '', 1$$, $$'paid', 'refund', repeat('x', 256), 1$$,
  $$'paid', 'refund', 'x'$$, $$'paid', 'refund', 'x', 0$$, $$'paid', 'refund', 'x', -1$$,
  $$'paid', 'refund', 'x', 9223372036854775807$$, $$'paid', 'refund', 'x', 1, 'paid'$$,
  $$'held', 'capture', 'x', final => NULL$$, $$'none', 'captured'$$, $$'none', 'captured', acquirer_ref => ''$$,
  $$'none', 'captured', 'x', 0$$, $$'none', 'captured', acquirer_ref => repeat('x', 256)$$]) arguments;
SELECT test.try($$SELECT idem_charge_lookup('s', NULL)$$), test.try($$SELECT idem_charge_operations('', 'c')$$);

SET idempotency.max_payload_size = 100;
SELECT test.try($$SELECT idem_charge_create('s', 'c', 1, 'USD', metadata => to_jsonb(repeat('x', 200)))$$);
SELECT test.try($$SELECT idem_charge_transition('s', 'none', 'captured', 'c', details => to_jsonb(repeat('x', 200)))$$);
RESET idempotency.max_payload_size;

SELECT id, event, amount, outcome, reason
FROM (VALUES ('new', 'authorize', 'x', 101), ('new', 'capture', 'x', NULL), ('new', 'void', 'x', NULL),
             ('asked', 'authorize', 'x', NULL), ('asked', 'capture', 'x', NULL), ('held', 'authorize', 'x', NULL),
             ('held', 'capture', 'x', 101), ('held', 'void', 'x', 50), ('held', 'refund', 'x', 1),
             ('voiding', 'capture', 'x', NULL), ('voiding', 'void', 'x', NULL), ('capturing', 'void', 'x', NULL),
             ('capturing', 'refund', 'x', 1), ('paid', 'void', 'x', NULL), ('paid', 'authorize', 'x', NULL),
             ('paid', 'refund', 'x', 41), ('paid', 'refund', 'r', 10), ('paid', 'void', 'r', NULL)) v (id, event, ref, amount),
     idem_charge_transition('s', id, event, ref, amount);
SELECT outcome, reason FROM idem_charge_transition('s', 'held', 'capture', 'c', expected_state => 'created');
SELECT outcome, reason FROM idem_charge_transition('s', 'held', 'capture', 'c', NULL, 'authorized', 1);
SELECT test.all_charges() = :'before' AS unchanged;

-- A retry is a duplicate although what it expected has passed, and a fact is never rejected.
SELECT :answer FROM idem_charge_transition('s', 'held', 'capture', 'c', NULL, 'authorized', 2);
SELECT :answer FROM idem_charge_transition('s', 'held', 'capture', 'c', NULL, 'authorized', 2);
SELECT :answer FROM idem_charge_transition('s', 'held', 'captured', 'c', NULL, 'created', 1);
