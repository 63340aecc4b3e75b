-- The feed of changes, seen from one connection.
\i sql/charge_helpers.psql
\set change 'charge_id, version, event, ref, amount, state, captured'
SELECT count(*) FROM idem_charge_changes('shipping');

-- Duplicates, rejections and waiting facts are no changes. The entry that lets a waiting fact apply is.
CALL test.charge('c', 'authorize a');
SELECT outcome FROM test.play('c', 'authorize a', 'refund r 1', 'captured @c', 'authorized a');
SELECT outcome FROM test.play('early', 'authorized @a', 'captured @c');
SELECT outcome FROM idem_charge_create('s', 'early', 100, 'USD');
SELECT :change FROM idem_charge_changes('shipping', 2);
SELECT :change FROM idem_charge_changes('shipping');

-- Changes repeat until they are acknowledged, and an acknowledgement never moves back.
SELECT min(change_id) AS first, max(change_id) AS second FROM idem_charge_changes('shipping', 2) \gset
BEGIN;
SELECT idem_charge_changes_ack('shipping', :second);
ROLLBACK;
SELECT count(*) FROM idem_charge_changes('shipping');
SELECT idem_charge_changes_ack('shipping', :second), idem_charge_changes_ack('shipping', :first);
SELECT :change FROM idem_charge_changes('shipping');
SELECT count(*) AS for_a_new_consumer FROM idem_charge_changes('mail');

-- A number from a poll that rolled back acknowledges nothing, even once others have been given out.
CALL test.charge('late');
BEGIN;
SELECT max(change_id) AS undone FROM idem_charge_changes('shipping') \gset
ROLLBACK;
SELECT count(*) FROM idem_charge_changes('mail');
SELECT idem_charge_changes_ack('shipping', :undone);
SELECT idem_charge_changes_ack('nobody', :first);
SELECT test.try('SELECT idem_charge_' || call) FROM unnest(ARRAY[
  $$changes(NULL)$$, $$changes('')$$, $$changes('mail', 0)$$, $$changes('mail', NULL)$$, $$changes_ack('', 1)$$,
  $$changes_ack('mail', NULL)$$, $$changes_ack('mail', 0)$$, $$changes_ack('mail', 9223372036854775807)$$]) call;
SELECT :change FROM idem_charge_changes('shipping');
