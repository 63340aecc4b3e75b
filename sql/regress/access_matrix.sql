-- All that PUBLIC and each level may do with any object of the extension. What is not listed is closed.
\i sql/helpers.psql
\i sql/roles.psql

CREATE VIEW test.rights AS
WITH roles (place, role) AS (VALUES (1, 'public'::name), (2, 'regress_app'), (3, 'regress_support'), (4, 'regress_admin'))
SELECT place, role, proname AS name, 'EXECUTE' AS privilege FROM roles, pg_proc p
WHERE pronamespace IN ('public'::regnamespace, 'idempotency'::regnamespace) AND has_function_privilege(role, p.oid, 'EXECUTE')
UNION
SELECT place, role, relname, privilege
FROM roles, pg_class c, unnest('{SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER, USAGE}'::text[]) privilege
WHERE relnamespace = 'idempotency'::regnamespace AND CASE
  WHEN privilege = 'USAGE' THEN CASE relkind WHEN 'S' THEN has_sequence_privilege(role, c.oid, privilege) END
  WHEN privilege IN ('SELECT', 'INSERT', 'UPDATE') THEN has_any_column_privilege(role, c.oid, privilege)
  ELSE has_table_privilege(role, c.oid, privilege) END
UNION
SELECT place, role, 'the schema', privilege FROM roles, unnest('{USAGE, CREATE}'::text[]) privilege
WHERE has_schema_privilege(role, 'idempotency', privilege);

SELECT roles, string_agg(privilege, ' ' ORDER BY privilege) AS privileges, name
FROM (SELECT name, privilege, string_agg(replace(role, 'regress_', ''), ' ' ORDER BY place) AS roles
      FROM test.rights GROUP BY name, privilege) granted
GROUP BY roles, name ORDER BY roles, privileges, name;

-- A view that is granted can be read: its level has the functions behind it too.
CREATE FUNCTION test.try_as(role name, statement text) RETURNS text LANGUAGE plpgsql SET role = none AS $$
BEGIN
  EXECUTE format('SET LOCAL ROLE %I', role);
  RETURN test.try(statement);
END
$$;
SELECT role, test.try_as(role, 'TABLE idempotency.' || name) AS result FROM test.rights
WHERE privilege = 'SELECT' GROUP BY 1, 2 ORDER BY 1;

:drop_roles;
