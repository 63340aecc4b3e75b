-- Installing in any schema, and again in one session.
\i sql/helpers.psql
\set flow 'SELECT idem_complete(''s'', ''k'', token, ''paid'') FROM idem_claim(''s'', ''k'', ''''); SELECT outcome, response FROM idem_claim(''s'', ''k'', ''''); CALL idem_maintain()'
-- Before PostgreSQL 15, everyone can create in public.
REVOKE CREATE ON SCHEMA public FROM PUBLIC;
CREATE ROLE regress_user;
:flow;

DROP EXTENSION idempotency;
SELECT to_regnamespace('idempotency') AS schema_left, (SELECT count(*) FROM pg_proc WHERE proname LIKE 'idem\_%') AS functions_left;
CREATE EXTENSION idempotency;
SELECT claims FROM idempotency.key_stats;
:flow;

-- A rolled-back installation leaves the old one working.
BEGIN;
DROP EXTENSION idempotency;
CREATE EXTENSION idempotency;
SELECT outcome FROM idem_claim('s', 'k', 'other');
ROLLBACK;
SELECT outcome FROM idem_claim('s', 'k', '');

DROP EXTENSION idempotency;
CREATE SCHEMA "My Schema";
CREATE EXTENSION idempotency SCHEMA "My Schema";
SET search_path = "My Schema";
SELECT idem_grant('regress_user', 'admin');
SET ROLE regress_user;
:flow;
RESET ROLE;
ALTER EXTENSION idempotency SET SCHEMA public;

DROP EXTENSION idempotency;
CREATE SCHEMA idempotency;
-- Someone else's schema of that name is not adopted unasked.
CREATE EXTENSION idempotency SCHEMA public;
CREATE EXTENSION idempotency SCHEMA idempotency;
SET search_path = idempotency;
SELECT idem_grant('regress_user', 'admin');
SET ROLE regress_user;
:flow;
RESET ROLE;
SELECT idem_revoke('regress_user');
SELECT has_function_privilege('regress_user', 'idem_lookup(text, text)', 'EXECUTE') AS may_look_up;
DROP EXTENSION idempotency;
DROP SCHEMA idempotency;
RESET search_path;

-- The warning names whoever could add an overload.
GRANT CREATE ON SCHEMA "My Schema" TO regress_user;
\set VERBOSITY terse
CREATE EXTENSION idempotency SCHEMA "My Schema";
DROP EXTENSION idempotency;
GRANT CREATE ON SCHEMA public TO PUBLIC;
CREATE EXTENSION idempotency;
\set VERBOSITY sqlstate

-- A changed table is refused, not misread.
ALTER TABLE idempotency.keys ALTER status TYPE bigint;
SELECT test.try($$SELECT idem_claim('s', 'k', '')$$);

DROP EXTENSION idempotency;
GRANT CREATE ON DATABASE :"DBNAME" TO regress_user;
SET ROLE regress_user;
CREATE EXTENSION idempotency;
RESET ROLE;
DROP OWNED BY regress_user;
DROP ROLE regress_user;
