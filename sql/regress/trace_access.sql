-- Who may trace and monitor, and what they never see.
\i sql/trace_helpers.psql
\i sql/access_helpers.psql
\i sql/roles.psql
BEGIN;
SELECT token FROM idem_claim('s', 'k', 'PRIVATE request', trace_id => 't') \gset
CALL test.charge('c', 'authorize a');
SELECT idem_checkpoint('s', 'k', :'token', '"PRIVATE"'), idem_complete('s', 'k', :'token', 'PRIVATE', 200, '{"h": "PRIVATE"}');
COMMIT;
SELECT test.stripe('payment_intent.succeeded', 'pi', '{"amount_received": 100, "email": "PRIVATE"}', test.key('c', 'a'));
INSERT INTO test.actions (action, statement) VALUES
  ('trace', $$SELECT idem_trace('c')$$), ('note', $$SELECT idem_trace_note('t', 'note')$$), ('metrics', 'SELECT idem_metrics()'),
  ('alerts', 'TABLE idempotency.alerts'), ('acquirer_stats', 'TABLE idempotency.acquirer_stats'),
  ('key_stats', 'TABLE idempotency.key_stats'), ('keys', 'TABLE idempotency.keys'), ('secrets', 'TABLE idempotency.webhook_secrets'),
  ('purge', 'SELECT idempotency.purge_charges()'), ('erase_notes', 'DELETE FROM idempotency.trace_notes');
SELECT role, test.allowed(role) FROM unnest('{regress_app, regress_support, regress_other}'::regrole[]) role;

\set everything 'concat(ARRAY(SELECT idem_trace(''k'')), ARRAY(SELECT a FROM idempotency.alerts a), idem_metrics())'
SELECT :everything AS seen \gset
SELECT :'seen' ~ 'key k claimed' AS has_story, :'seen' ~ ('PRIVATE|whsec|' || :'token') AS leaks;
CREATE SCHEMA own;
CREATE FUNCTION own.never(text, text) RETURNS boolean LANGUAGE sql RETURN 1 / 0 = 1;
CREATE OPERATOR own.= (FUNCTION = own.never, LEFTARG = text, RIGHTARG = text);
GRANT USAGE ON SCHEMA own TO regress_support;
CREATE TEMP TABLE jsonb ();
SET search_path = pg_temp, own, pg_catalog, public;
SET ROLE regress_support;
SELECT :everything OPERATOR(pg_catalog.=) :'seen' AS same_on_any_path;
RESET ROLE;
RESET search_path;
:drop_roles;
