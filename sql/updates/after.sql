
-- What the update made is closed, as in a new installation. Privileges on the rest stay as they were.
CALL idempotency.close_objects(current_setting('idempotency_update.objects')::text[]);

-- Each role gets what its levels now list. Making a function also has every session check the version again.
CREATE FUNCTION idempotency.grant_again(role text, access text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'idem_grant_again';
SELECT idempotency.grant_again(role, access)
FROM json_to_recordset(current_setting('idempotency_update.holders')::json) AS holder (role text, access text);
DROP FUNCTION idempotency.grant_again;
