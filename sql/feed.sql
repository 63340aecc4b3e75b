
-- The feed of changes. It numbers the rows of charge_history.

CREATE TABLE idempotency.feed_consumers (
  consumer text PRIMARY KEY,
  acknowledged bigint NOT NULL DEFAULT 0,
  numbered_until timestamptz
);
SELECT pg_extension_config_dump('idempotency.feed_consumers', '');
COMMENT ON TABLE idempotency.feed_consumers IS
  'How far each consumer has acknowledged. The row with an empty name holds the last change_id given out, and the latest time of a numbered change.';
COMMENT ON INDEX idempotency.feed_consumers_pkey IS 'Finds a consumer.';

CREATE FUNCTION @extschema@.idem_charge_changes(consumer text, max_rows int = 100)
RETURNS TABLE (change_id bigint, scope text, charge_id text, version bigint, at timestamptz, event text, ref text,
               amount bigint, state text, authorized bigint, captured bigint, refunded bigint,
               refund_pending bigint, trace_id text, currency text)
LANGUAGE c SECURITY DEFINER ROWS 100 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_charge_changes IS
  'The changes that a consumer has not acknowledged, in order for each charge.';

CREATE FUNCTION @extschema@.idem_charge_changes_ack(consumer text, change_id bigint)
RETURNS void LANGUAGE c SECURITY DEFINER AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_charge_changes_ack IS 'Acknowledges a change and all before it.';
