-- Delegated calls, beside a colocated table of the application's, under each access level.
\i sql/helpers.psql
CREATE TABLE orders (shop text, id text, PRIMARY KEY (shop, id));
SELECT create_distributed_table('orders', 'shop');
CREATE ROLE citus_app LOGIN;
CREATE ROLE citus_support LOGIN;
GRANT ALL ON orders TO citus_app;
SELECT idem_grant('citus_app');
SELECT idem_distribute('orders');
SELECT idem_distribute('orders');
SELECT idem_grant('citus_support', 'support');
SELECT logicalrelid, column_to_column_name(logicalrelid, partkey) FROM pg_dist_partition
WHERE colocationid = (SELECT colocationid FROM pg_dist_partition WHERE logicalrelid = 'orders'::regclass)
ORDER BY logicalrelid::text COLLATE "C";

-- Every function that begins with a scope is delegated, and none lets a NULL reach Citus, which would crash.
CREATE VIEW test.delegated AS
SELECT proname, force_delegation, pronargs - pronargdefaults AS required
FROM pg_proc p LEFT JOIN pg_dist_object ON objid = p.oid WHERE proname LIKE 'idem\_%' AND proargnames[1] = 'scope';
SELECT count(*), force_delegation,
       test.try(format('SELECT * FROM %s(%s)', proname, array_to_string(array_fill('NULL'::text, ARRAY[required]), ', ')))::char(5)
FROM test.delegated GROUP BY 2, 3;
PREPARE once (text) AS SELECT idem_once($1, 'k');
EXECUTE once(NULL);

-- The key and the application's own write commit together, or not at all.
SET ROLE citus_app;
BEGIN;
SELECT outcome FROM idem_claim('s', 'k', 'request');
INSERT INTO orders VALUES ('s', 'undone');
ROLLBACK;
BEGIN;
SELECT token FROM idem_claim('s', 'k', 'request', trace_id => 't') \gset
INSERT INTO orders VALUES ('s', 'kept');
SELECT outcome FROM idem_charge_create('s', 'c', 100, 'USD');
SELECT idem_complete('s', 'k', :'token', '\x00ff'::bytea, 201);
COMMIT;
SELECT outcome, status, response_bytes FROM idem_claim('s', 'k', 'request');
SELECT outcome FROM idem_claim('s', 'k', 'another');
TABLE orders;
SELECT count(*) FROM idempotency.keys;

-- A call that is not delegated gives the same answers.
SELECT shop, outcome FROM unnest('{s, t, u}'::text[]) shop, idem_claim(shop, 'k', 'request', lease => :instant);

-- Citus would crash on these, or evaluate them under the worker's settings, if they were delegated.
SELECT state FROM (SELECT * FROM idem_lookup('s', 'k')) c;
SELECT idem_once(s, k) FROM (VALUES ('shapes', 'values')) v (s, k);
WITH p AS (SELECT 'shapes'::text AS s) SELECT idem_once(s, 'cte') FROM p;
CREATE FUNCTION pg_temp.state_of(scope text) RETURNS SETOF text LANGUAGE sql STABLE AS 'SELECT state FROM idem_lookup(scope, ''k'')';
SELECT * FROM pg_temp.state_of('s');
SET TimeZone = 'Asia/Tokyo';
SELECT idem_once('shapes', date('2020-01-01 20:00Z'::timestamptz) - date '2020-01-01' || ' day later');
SELECT idem_once('shapes', '1 day later');
SELECT current_setting('TimeZone'), (SELECT count(*) FROM orders) FROM idem_lookup('s', 'k');

SET ROLE citus_support;
SELECT kind, summary FROM idem_trace('t');
SELECT scope, key FROM idempotency.stuck_keys ORDER BY scope;
SELECT claimed, replay, mismatch FROM idempotency.key_stats;
SELECT idem_metrics() ~ 'idempotency_' AS has_metrics;
SELECT test.try('TABLE idempotency.' || name), count(*) > 15 AS many FROM idempotency.support_access
WHERE to_regclass('idempotency.' || name) IS NOT NULL GROUP BY 1;
SELECT idem_once('s', 'm');
RESET ROLE;

-- A database's settings reach the nodes. A transaction's do on request.
ALTER DATABASE regression SET idempotency.once_ttl = '2h';
\c
SELECT idem_once('s', 'database');
SET citus.propagate_set_commands = 'local';
BEGIN;
SET LOCAL idempotency.once_ttl = '3h';
SELECT idem_once('s', 'transaction');
COMMIT;
SELECT key, expires_at - completed_at AS ttl FROM idempotency.keys WHERE key IN ('database', 'transaction') ORDER BY key;

-- A worker node has empty copies of the coordinator's own tables, and must not answer from them.
SELECT DISTINCT result FROM run_command_on_workers($$SELECT idem_charge_changes('shipping')$$);
SELECT DISTINCT result FROM run_command_on_workers($$SELECT idem_webhook_receive('hook', '{}', 'body')$$);
SELECT DISTINCT result FROM run_command_on_workers($$SELECT outcome FROM idem_claim('s', 'k', 'request')$$);

SELECT idem_revoke('citus_app');
SET ROLE citus_app;
SELECT outcome FROM idem_claim('s', 'k', 'request');
SELECT outcome FROM idem_claim('t', 'k', 'request');
RESET ROLE;
SELECT idem_revoke('citus_support');
DROP TABLE orders;
DROP ROLE citus_app, citus_support;
