-- Rules for every object of the extension. Each query lists the objects that break one.
\i sql/helpers.psql
CREATE VIEW members AS
SELECT classid, objid, pg_describe_object(classid, objid, 0) AS object
FROM pg_depend JOIN pg_extension e ON (refclassid, refobjid) = (e.tableoid, e.oid)
WHERE extname = 'idempotency' AND deptype = 'e';
CREATE VIEW relations AS SELECT object, c.* FROM members JOIN pg_class c ON (c.tableoid, c.oid) = (classid, objid);
CREATE VIEW routines AS
SELECT object, p.oid, proname, pronamespace, prosecdef, proconfig, proretset, proargmodes, provolatile, prokind, lanname
FROM members JOIN pg_proc p ON (p.tableoid, p.oid) = (classid, objid) JOIN pg_language l ON l.oid = prolang;
SELECT EXISTS (TABLE relations) AND EXISTS (TABLE routines) AS found_objects;

-- Row and array types are members only in later versions, and need no comment of their own.
SELECT object AS without_comment FROM members
WHERE NOT EXISTS (SELECT FROM pg_description WHERE (classoid, objoid, objsubid) = (classid, objid, 0))
  AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, d.deptype) = (members.classid, members.objid, 'i'));
SELECT indexrelid::regclass AS without_comment FROM pg_index JOIN relations r ON r.oid = indrelid
WHERE obj_description(indexrelid, 'pg_class') IS NULL;

SELECT object AS without_primary_key FROM relations
WHERE relkind IN ('r', 'p') AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = relations.oid AND indisprimary);
SELECT object AS not_dumped FROM relations
WHERE relkind IN ('r', 'S') AND oid NOT IN (SELECT unnest(extconfig) FROM pg_extension);
SELECT object AS misplaced FROM relations WHERE relnamespace <> 'idempotency'::regnamespace
UNION ALL SELECT object FROM routines WHERE (pronamespace = 'public'::regnamespace) <> (proname LIKE 'idem\_%');

SELECT object AS open_to_public FROM routines WHERE has_function_privilege('public', oid, 'EXECUTE')
UNION ALL SELECT object FROM relations WHERE has_table_privilege('public', oid, 'SELECT, INSERT, UPDATE, DELETE');
SELECT object AS definer_without_search_path FROM routines
WHERE prosecdef AND lanname <> 'c' AND 'search_path=pg_catalog, pg_temp' <> ALL (coalesce(proconfig, '{}'));
SELECT object AS runs_once_a_column FROM routines
WHERE prokind = 'f' AND provolatile = 'v' AND NOT proretset AND cardinality(array_positions(proargmodes, 'o')) > 1;
SELECT name AS granted_but_missing FROM idempotency.admin_access EXCEPT SELECT name FROM idempotency.objects;
