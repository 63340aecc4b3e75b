-- Prints the queries that show what the extension holds. Tables and sequences are found from the catalog, so
-- that a new one can't be left out. With -v repeatable=true, it leaves out what comes from the clock or by chance.
\if :{?repeatable}
\else
  \set repeatable false
\endif
SELECT format($$SELECT %L, coalesce(string_agg(r::text, E'\n' ORDER BY r::text), 'is empty') FROM (SELECT %s FROM %1$s) r;$$,
              c.oid::regclass, string_agg(quote_ident(attname), ', ' ORDER BY attnum))
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
WHERE relnamespace = 'idempotency'::regnamespace AND relkind IN ('r', 'S') AND attname <> 'log_cnt'
  AND (NOT :repeatable OR (atttypid = ANY ('{text, text[], bool, int4, int8}'::regtype[])
                           AND attname NOT IN ('token', 'change_id', 'acknowledged')))
GROUP BY c.oid ORDER BY c.oid::regclass::text;

-- Then who may use what, the owner aside.
SELECT $$SELECT object, grantee::regrole::text, privilege_type FROM idempotency.objects, aclexplode(acl)
         WHERE grantee <> owner ORDER BY 1, 2, 3;$$;
