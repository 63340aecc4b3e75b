-- What each access level may do with charges.
\i sql/charge_helpers.psql
\i sql/access_helpers.psql
\i sql/roles.psql
CALL test.charge('c', 'authorized a', 'captured c', 'capture_failed c');
INSERT INTO test.actions (action, statement) VALUES
  ('create', $$SELECT idem_charge_create('s', 'd', 1, 'USD')$$),
  ('transition', $$SELECT idem_charge_transition('s', 'd', 'authorize', 'a')$$),
  ('lookup', $$SELECT idem_charge_lookup('s', 'c'), idem_charge_operations('s', 'c')$$),
  ('feed', $$SELECT idem_charge_changes_ack(current_user, change_id) FROM idem_charge_changes(current_user)$$),
  ('charges', 'TABLE idempotency.charges'), ('history', 'TABLE idempotency.charge_history'),
  ('reviews', 'TABLE idempotency.reviews'), ('consumers', 'TABLE idempotency.feed_consumers'),
  ('resolve', $$SELECT idem_review_resolve('s', 'c', 3, 'note', 'captured')$$),
  ('write_charges', 'UPDATE idempotency.charges SET captured = 0'),
  ('write_history', 'DELETE FROM idempotency.charge_history'), ('write_consumers', 'DELETE FROM idempotency.feed_consumers');
SELECT role, test.allowed(role) FROM unnest('{regress_app, regress_support, regress_admin, regress_other}'::regrole[]) role;
:drop_roles;
