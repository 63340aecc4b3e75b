-- Access levels. This file comes last, because it closes everything that the others made.
--
-- Each level is a view that lists its objects. A role holds a level if it has been granted that view, so
-- the record of who holds what follows renames, dumps and DROP OWNED like any other privilege.

CREATE VIEW idempotency.app_access (name) AS
SELECT unnest('{app_access, idem_claim, idem_complete, idem_lookup, idem_release, idem_extend, idem_checkpoint,
                idem_once, idem_once_many, idem_key, idem_charge_create, idem_charge_transition,
                idem_charge_lookup, idem_charge_operations, idem_charge_changes, idem_charge_changes_ack,
                idem_attempt_begin, idem_attempt_finish, idem_attempts_due, idem_webhook_receive,
                idem_webhook_verify, idem_trace_note, idem_currency_exponent}'::text[]);
COMMENT ON VIEW idempotency.app_access IS 'What the app level may use.';

CREATE VIEW idempotency.support_access (name) AS
SELECT unnest('{support_access, idem_key, stuck_keys, abandoned_keys, key_stats, key_counters, idem_charge_lookup,
                idem_charge_operations, charges, charge_history, reviews, reviews_of, acquirers, attempts, call_queue,
                breakers, breaker_states, webhook_endpoints, webhook_schemes, all_webhook_schemes,
                webhook_stats, webhook_counters, unmatched_events, idem_trace, idem_metrics,
                acquirer_stats, alerts, current_alerts, discrepancies, unreported_in, overdue_charges, settlement_files,
                settlement_lines, settlement_formats, all_settlement_formats, line_discrepancies,
                idem_currency_exponent, idem_acquirer_history, jobs, job_state, is_failed_call, is_unknown_call}'::text[]);
COMMENT ON VIEW idempotency.support_access IS 'What the support level may use.';

CREATE VIEW idempotency.admin_access (name) AS
SELECT name FROM idempotency.app_access WHERE name <> 'app_access'
UNION SELECT name FROM idempotency.support_access WHERE name <> 'support_access'
UNION SELECT unnest('{admin_access, idem_forget, idem_forget_scope, idem_expire, idem_maintain, run_job, can_commit,
                      reset_key_stats, idem_review_resolve, feed_consumers, are_currencies,
                      idem_webhook_rotate, webhook_events, waiting_facts, idem_settlement_import,
                      idem_reconcile}'::text[]);
COMMENT ON VIEW idempotency.admin_access IS 'What the admin level may use: both other levels, and more.';

CREATE VIEW idempotency.objects (name, object, privilege, acl, owner) AS
WITH members AS (
  SELECT d.classid, d.objid
  FROM pg_depend d JOIN pg_extension e ON d.refclassid = e.tableoid AND d.refobjid = e.oid
  WHERE e.extname = 'idempotency' AND d.deptype = 'e'
)
SELECT proname::text, 'ROUTINE ' || p.oid::regprocedure, 'EXECUTE', coalesce(proacl, acldefault('f', proowner)), proowner
FROM members JOIN pg_proc p ON (p.tableoid, p.oid) = (classid, objid)
UNION ALL
SELECT relname::text, 'TABLE ' || c.oid::regclass, 'SELECT', relacl, relowner
FROM members JOIN pg_class c ON (c.tableoid, c.oid) = (classid, objid)
UNION ALL
SELECT nspname::text, 'SCHEMA ' || n.oid::regnamespace, 'USAGE', nspacl, nspowner
FROM members JOIN pg_namespace n ON (n.tableoid, n.oid) = (classid, objid);
COMMENT ON VIEW idempotency.objects IS 'Internal: the objects of the extension, as GRANT names them.';

CREATE VIEW idempotency.holders (role, access) AS
SELECT DISTINCT grantee::regrole, split_part(name, '_', 1) FROM idempotency.objects, aclexplode(acl)
WHERE name IN ('app_access', 'support_access', 'admin_access') AND grantee NOT IN (0, owner);
COMMENT ON VIEW idempotency.holders IS 'Internal: who holds which level.';

CREATE FUNCTION idempotency.change_access(role regrole, access text, granting boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  levels CONSTANT text[] := '{app, support, admin}';
  configuration CONSTANT text[] := '{acquirers, feed_consumers, webhook_endpoints, webhook_schemes, webhook_events, waiting_facts,
                                     settlement_formats, line_discrepancies}';
  held text[];
  target record;
BEGIN
  IF role IS NULL OR (granting AND access IS NULL) THEN
    RAISE '% must not be NULL', CASE WHEN role IS NULL THEN 'role' ELSE 'access' END
      USING ERRCODE = 'null_value_not_allowed';
  ELSIF role = 0 THEN
    RAISE 'role must name a role' USING ERRCODE = 'invalid_parameter_value';
  ELSIF access <> ALL (levels) THEN
    RAISE 'access must be app, support or admin, not "%"', access USING ERRCODE = 'invalid_parameter_value';
  ELSIF role = (SELECT extowner FROM pg_extension WHERE extname = 'idempotency') THEN
    RETURN;  -- The functions run with the owner's privileges, so it must keep them.
  END IF;

  held := ARRAY(
    SELECT level FROM unnest(levels) level
    WHERE CASE WHEN level = coalesce(access, level) THEN granting
               ELSE (role, level) IN (TABLE idempotency.holders) END);

  FOR target IN
    SELECT object, privilege, bool_or(level = ANY (held)) AS allowed
    FROM (SELECT 'app', name FROM idempotency.app_access
          UNION ALL SELECT 'support', name FROM idempotency.support_access
          UNION ALL SELECT 'admin', name FROM idempotency.admin_access) listed (level, name)
    JOIN idempotency.objects USING (name)
    GROUP BY object, privilege
    HAVING bool_or(level = coalesce(access, level))
    UNION ALL SELECT object, 'INSERT, UPDATE, DELETE', 'admin' = ANY (held)
    FROM idempotency.objects WHERE name = ANY (configuration) AND coalesce(access, 'admin') = 'admin'
    UNION ALL SELECT 'SCHEMA idempotency', 'USAGE', held <> '{}'
  LOOP
    EXECUTE format(CASE WHEN target.allowed THEN 'GRANT %s ON %s TO %s' ELSE 'REVOKE %s ON %s FROM %s' END,
                   target.privilege, target.object, role);
  END LOOP;

  -- The functions' schema may hold other things too, so this is never taken back.
  IF granting AND NOT has_schema_privilege(role, '@extschema@'::regnamespace, 'USAGE') THEN
    EXECUTE format('GRANT USAGE ON SCHEMA %s TO %s', '@extschema@'::regnamespace, role);
  END IF;
END
$$;
COMMENT ON FUNCTION idempotency.change_access IS 'Internal: what idem_grant and idem_revoke do.';

CREATE FUNCTION @extschema@.idem_grant(role regrole, access text = 'app') RETURNS void
LANGUAGE sql BEGIN ATOMIC SELECT idempotency.change_access(role, access, true); END;
COMMENT ON FUNCTION @extschema@.idem_grant IS 'Gives a role an access level: app, support or admin.';

CREATE FUNCTION @extschema@.idem_revoke(role regrole, access text = NULL) RETURNS void
LANGUAGE sql BEGIN ATOMIC SELECT idempotency.change_access(role, access, false); END;
COMMENT ON FUNCTION @extschema@.idem_revoke IS 'Takes one access level from a role, or all of them.';

-- Closed by default: to PUBLIC, and to anyone whom ALTER DEFAULT PRIVILEGES let in.
CREATE PROCEDURE idempotency.close_objects(unchanged text[]) LANGUAGE plpgsql AS $$
DECLARE
  opening record;
BEGIN
  FOR opening IN
    SELECT DISTINCT object, grantee FROM idempotency.objects, aclexplode(acl)
    WHERE grantee <> owner AND concat(object, acl) <> ALL (unchanged)
  LOOP
    EXECUTE format('REVOKE ALL ON %s FROM %s', opening.object,
                   CASE WHEN opening.grantee = 0 THEN 'PUBLIC' ELSE opening.grantee::regrole::text END);
  END LOOP;
END
$$;
COMMENT ON PROCEDURE idempotency.close_objects IS 'Internal: revokes all privileges on what a script has made.';
CALL idempotency.close_objects('{}');
