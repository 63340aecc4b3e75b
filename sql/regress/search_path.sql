-- A caller's search_path and temporary objects don't reach the extension's statements.
\i sql/helpers.psql
CREATE SCHEMA own;
CREATE FUNCTION own.never(text, text) RETURNS boolean LANGUAGE sql RETURN 1 / 0 = 1;
CREATE FUNCTION own.never(timestamptz, timestamptz) RETURNS boolean LANGUAGE sql RETURN 1 / 0 = 1;
CREATE OPERATOR own.= (FUNCTION = own.never, LEFTARG = text, RIGHTARG = text);
CREATE OPERATOR own.<= (FUNCTION = own.never, LEFTARG = timestamptz, RIGHTARG = timestamptz);
CREATE OPERATOR own.> (FUNCTION = own.never, LEFTARG = timestamptz, RIGHTARG = timestamptz);
CREATE TEMP TABLE keys (scope text);
CREATE TEMP TABLE "interval" ();
CREATE TEMP TABLE pg_extension ();
CREATE ROLE regress_caller;
SET search_path = pg_temp, own, pg_catalog, public;
SELECT 'a'::text = 'a' AS own_operator_is_in_force;

SELECT idem_grant('regress_caller', 'admin');
SET ROLE regress_caller;
SELECT token FROM idem_claim('s', 'k', 'request') \gset
SELECT idem_extend('s', 'k', :'token'), idem_checkpoint('s', 'k', :'token', '1'), idem_release('s', 'k', :'token');
SELECT key FROM idempotency.stuck_keys;
SELECT idem_complete('s', 'k', :'token', 'paid');
SELECT outcome, response FROM idem_claim('s', 'k', 'request');
SELECT state FROM idem_lookup('s', 'k');
SELECT idem_once('s', 'brief', :instant), idem_once_many('s', '{m}');
SELECT idem_expire();
CALL idem_maintain();
SELECT idem_forget('s', 'k'), idem_forget_scope('s');

-- The caller's settings and role are as they were, also after an error.
BEGIN;
SELECT idem_once('s', 'again');
SELECT test.try($$SELECT idem_complete('s', 'k', '')$$);
SELECT current_user, current_setting('search_path') AS search_path, current_setting('enable_seqscan') AS enable_seqscan;
COMMIT;

RESET ROLE;
SELECT idem_revoke('regress_caller');
DROP ROLE regress_caller;
