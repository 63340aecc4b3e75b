
-- What the update made is closed, as in a new installation. Privileges on the rest stay as they were.
CALL idempotency.close_objects(current_setting('idempotency_update.objects')::text[]);

-- Each role gets what its levels now list, and what it had on a function that was made again.
CREATE FUNCTION idempotency.renew_grants() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  lost record;
BEGIN
  PERFORM idempotency.change_access(role::regrole, access, true)
  FROM json_to_recordset(current_setting('idempotency_update.holders')::json) AS holder (role text, access text);
  FOR lost IN
    SELECT object, grantee, is_grantable
    FROM json_to_recordset(current_setting('idempotency_update.grants')::json) AS held (name text, grantee oid, is_grantable boolean)
    JOIN idempotency.objects USING (name)
    WHERE privilege = 'EXECUTE' AND concat(object, acl) <> ALL (current_setting('idempotency_update.objects')::text[])
  LOOP
    EXECUTE format('GRANT EXECUTE ON %s TO %s %s', lost.object,
                   CASE WHEN lost.grantee = 0 THEN 'PUBLIC' ELSE lost.grantee::regrole::text END,
                   CASE WHEN lost.is_grantable THEN 'WITH GRANT OPTION' END);
  END LOOP;
END
$$;

-- Making a function also has every session check the version again.
CREATE FUNCTION idempotency.renew_grants_outside_the_script() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'idem_renew_grants';
SELECT idempotency.renew_grants_outside_the_script();
DROP FUNCTION idempotency.renew_grants_outside_the_script, idempotency.renew_grants;
