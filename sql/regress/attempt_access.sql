-- What each access level may do with attempts and acquirers.
\i sql/attempt_helpers.psql
\i sql/access_helpers.psql
\i sql/roles.psql
CALL test.charge('c', 'authorize a');
INSERT INTO test.actions (action, statement) VALUES
  ('begin', $$SELECT idem_attempt_begin('s', 'c', 'a')$$),
  ('finish', $$SELECT idem_attempt_finish('s', 'c', 'a', 1, 'approved')$$), ('due', 'SELECT idem_attempts_due()'),
  ('acquirers', 'TABLE idempotency.acquirers'), ('attempts', 'TABLE idempotency.attempts'),
  ('queue', 'TABLE idempotency.call_queue'), ('breakers', 'TABLE idempotency.breakers'),
  ('add_acquirer', $$INSERT INTO idempotency.acquirers (name, currencies) VALUES (current_user, '{USD}')$$),
  ('force_breaker', $$UPDATE idempotency.acquirers SET breaker_forced = 'closed'$$),
  ('write_attempts', 'DELETE FROM idempotency.attempts'), ('write_queue', 'DELETE FROM idempotency.call_queue');
SELECT role, test.allowed(role) FROM unnest('{regress_app, regress_support, regress_admin, regress_other}'::regrole[]) role;
:drop_roles;
