-- Access levels.
\i sql/helpers.psql
\i sql/access_helpers.psql
CREATE ROLE regress_app;
CREATE ROLE regress_support;
CREATE ROLE regress_admin;
CREATE ROLE "regress Other";
INSERT INTO test.actions (action, statement) VALUES
  ('claim', $$SELECT idem_extend('s', 'k', token), idem_checkpoint('s', 'k', token, '1'), idem_release('s', 'k', token),
                     idem_complete('s', 'k', token) FROM idem_claim('s', 'k', '', '1 microsecond')$$),
  ('lookup', $$SELECT idem_lookup('s', 'k')$$), ('once', $$SELECT idem_once('s', 'm'), idem_once_many('s', '{m}')$$),
  ('key', $$SELECT idem_key(1), idem_key('a')$$), ('stuck', 'TABLE idempotency.stuck_keys'),
  ('stats', 'TABLE idempotency.key_stats'), ('reset', 'SELECT idempotency.reset_key_stats()'),
  ('forget', $$SELECT idem_forget('s', 'm')$$), ('forget_scope', $$SELECT idem_forget_scope('s')$$),
  ('expire', 'SELECT idem_expire()'), ('maintain', 'CALL idem_maintain()'), ('read_table', 'TABLE idempotency.keys'),
  ('write_table', 'DELETE FROM idempotency.keys'),
  ('grant', $$SELECT idem_grant('regress_app', 'admin')$$), ('revoke', $$SELECT idem_revoke('regress_app')$$);

SELECT idem_grant('regress_app'), idem_grant('regress_support', 'support'), idem_grant('regress_admin', 'admin');
SELECT role, test.allowed(role) FROM unnest('{regress_app, regress_support, regress_admin, "\"regress Other\""}'::regrole[]) role;

-- Support sees no stored content.
SELECT attrelid::regclass, attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
WHERE relnamespace = 'idempotency'::regnamespace AND has_column_privilege('regress_support', attrelid, attnum, 'SELECT')
  AND attname ~ '^(response|response_bytes|headers|checkpoint|token|secret)$';

-- Levels add up, and revoking one leaves the others whole.
\set other '''"regress Other"'''
SELECT idem_grant(:other), idem_grant(:other), idem_grant(:other, 'support'), idem_grant(:other, 'admin');
SELECT idem_revoke(:other, 'admin');
SELECT test.allowed(:other);
SELECT idem_revoke(:other, 'app');
SELECT test.allowed(:other);
SELECT idem_grant(:other, 'admin'), idem_revoke(:other, 'support');
SELECT test.allowed(:other) = test.allowed('regress_admin') AS still_admin;
SELECT idem_revoke(:other), idem_revoke(:other);
SELECT test.allowed(:other);
GRANT regress_support TO "regress Other";
SELECT test.allowed(:other) AS inherited;
-- Nothing is left behind that would keep the role.
DROP ROLE "regress Other";

SELECT test.try($$SELECT idem_grant('regress_app', 'root')$$);
SELECT test.try($$SELECT idem_revoke('regress_app', 'APP')$$);
SELECT test.try($$SELECT idem_grant('regress_app', NULL)$$);
SELECT test.try($$SELECT idem_grant(NULL)$$);
SELECT idem_grant('regress_nobody');
SELECT idem_revoke(current_user::regrole);

-- Only a superuser moves the size limit.
SET ROLE regress_app;
SET idempotency.max_payload_size = '100MB';
RESET ROLE;

-- Default privileges don't open a new installation.
DROP EXTENSION idempotency;
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO regress_app, PUBLIC;
ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO regress_app;
ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO regress_app, PUBLIC;
SET client_min_messages = error;
CREATE EXTENSION idempotency;
SELECT test.allowed('regress_app'), has_table_privilege('regress_app', 'idempotency.keys', 'SELECT') AS reads_keys;

DROP OWNED BY regress_app, regress_support, regress_admin;
DROP ROLE regress_app, regress_support, regress_admin;
