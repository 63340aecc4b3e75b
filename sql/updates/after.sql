
-- What the update made is closed, as in a new installation. Privileges on the rest stay as they were.
DO $$
DECLARE
  opening record;
BEGIN
  FOR opening IN
    SELECT DISTINCT object, grantee FROM idempotency.objects, aclexplode(acl)
    WHERE grantee <> owner AND concat(object, acl) <> ALL (current_setting('idempotency_update.objects')::text[])
  LOOP
    EXECUTE format('REVOKE ALL ON %s FROM %s', opening.object,
                   CASE WHEN opening.grantee = 0 THEN 'PUBLIC' ELSE opening.grantee::regrole::text END);
  END LOOP;
END
$$;

-- Each role gets what its levels now list. Making a function also has every session check the version again.
CREATE FUNCTION idempotency.grant_again(role text, access text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'idem_grant_again';
SELECT idempotency.grant_again(role, access)
FROM json_to_recordset(current_setting('idempotency_update.holders')::json) AS holder (role text, access text);
DROP FUNCTION idempotency.grant_again;
