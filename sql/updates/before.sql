\echo Use "ALTER EXTENSION idempotency UPDATE" to load this file. \quit

-- The Makefile puts this before every update script, and after.sql after it.
SELECT pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);

SELECT set_config('idempotency_update.objects', ARRAY(SELECT concat(object, acl) FROM idempotency.objects)::text, true),
       set_config('idempotency_update.holders', coalesce(json_agg(holder)::text, '[]'), true)
FROM idempotency.holders holder;

-- A function whose arguments or result change is dropped and made again, which loses what was granted on it.
SELECT set_config('idempotency_update.grants', coalesce(json_agg(held)::text, '[]'), true)
FROM (SELECT name, grantee, is_grantable FROM idempotency.objects, aclexplode(acl)
      WHERE privilege = 'EXECUTE' AND grantee <> owner) held;

