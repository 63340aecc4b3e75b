-- What each access level may do with settlement files.
\i sql/settlement_helpers.psql
\i sql/access_helpers.psql
\i sql/roles.psql
CALL test.paid('bank', 'held');
UPDATE idempotency.acquirers SET settlement_delay = '1 microsecond';
INSERT INTO test.actions (action, statement) VALUES
  ('import', $$SELECT test.import('a,capture,1,USD')$$), ('reconcile', 'SELECT idem_reconcile()'),
  ('discrepancies', 'TABLE idempotency.discrepancies'), ('lines', 'TABLE idempotency.settlement_lines'),
  ('formats', 'TABLE idempotency.all_settlement_formats'),
  ('add_format', 'INSERT INTO idempotency.settlement_formats (name) VALUES (current_user)'),
  ('accept', $$UPDATE idempotency.line_discrepancies SET accepted_because = 'known'$$),
  ('write_lines', 'DELETE FROM idempotency.settlement_lines'), ('write_files', 'DELETE FROM idempotency.settlement_files');
SELECT role, test.allowed(role) FROM unnest('{regress_app, regress_support, regress_admin, regress_other}'::regrole[]) role;
:drop_roles;
