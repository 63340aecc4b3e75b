\echo Use "CREATE EXTENSION idempotency" to load this file. \quit

DO $$
DECLARE
  home pg_catalog.pg_namespace;
  creators pg_catalog.text;
BEGIN
  SELECT n.* INTO home
  FROM pg_catalog.pg_extension e JOIN pg_catalog.pg_namespace n ON n.oid OPERATOR(pg_catalog.=) e.extnamespace
  WHERE e.extname OPERATOR(pg_catalog.=) 'idempotency';

  -- The rest of the script names the extension's schema wherever it means it. Nothing that others have put
  -- there can then stand in for a built-in function or operator.
  PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);

  -- Fingerprints and signatures are over UTF-8, and no webhook or file may be turned away for its characters.
  IF getdatabaseencoding() <> 'UTF8' THEN
    RAISE 'idempotency needs a database in UTF8, not %', getdatabaseencoding()
      USING ERRCODE = 'feature_not_supported', HINT = 'Create one with ENCODING ''UTF8''. Its clients may use any encoding.';
  END IF;

  IF home.nspname <> 'idempotency' THEN
    CREATE SCHEMA idempotency;
    COMMENT ON SCHEMA idempotency IS 'Tables, views and internal functions of the idempotency extension.';
  END IF;

  SELECT string_agg(DISTINCT coalesce(r.rolname, 'PUBLIC'), ', ') INTO creators
  FROM aclexplode(coalesce(home.nspacl, acldefault('n', home.nspowner))) a
  LEFT JOIN pg_roles r ON r.oid = CASE
    WHEN a.grantee = 'pg_database_owner'::regrole THEN (SELECT datdba FROM pg_database WHERE datname = current_database())
    ELSE a.grantee END
  WHERE a.privilege_type = 'CREATE' AND r.rolsuper IS NOT TRUE;
  IF creators IS NOT NULL THEN
    RAISE WARNING 'roles other than superusers can create functions in schema "%": %', home.nspname, creators
      USING DETAIL = 'They could add an overload of an idem_ function, which callers would run in its place.',
            HINT = 'Revoke their CREATE on that schema, or use CREATE EXTENSION idempotency SCHEMA another.';
  END IF;
END
$$;
