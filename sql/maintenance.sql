
-- Purging the history of charges that are past their retention.

-- The id of a purged charge is the one name that equals charge_id and has no idle_since.
CREATE FUNCTION idempotency.names_a_history(id text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  PERFORM FROM idempotency.charge_names WHERE name = id AND (name <> charge_id OR idle_since IS NOT NULL) LIMIT 1;
  RETURN FOUND;
END
$$;
COMMENT ON FUNCTION idempotency.names_a_history IS 'Internal: whether an id belongs to a charge that is not purged.';

CREATE FUNCTION idempotency.purge_notes(horizon timestamptz, batch_size int) RETURNS boolean LANGUAGE sql AS $$
  WITH due AS MATERIALIZED (
    SELECT note_id, idempotency.names_a_history(trace_id) AS has_charge
    FROM idempotency.trace_notes WHERE idle_since < horizon ORDER BY idle_since LIMIT batch_size FOR UPDATE SKIP LOCKED
  ), left_to_their_charges AS (
    UPDATE idempotency.trace_notes SET idle_since = NULL WHERE note_id = ANY (ARRAY(SELECT note_id FROM due WHERE has_charge))
  ), dropped AS (
    DELETE FROM idempotency.trace_notes WHERE note_id = ANY (ARRAY(SELECT note_id FROM due WHERE NOT has_charge))
  )
  SELECT count(*) = batch_size FROM due
$$;
COMMENT ON FUNCTION idempotency.purge_notes IS 'Internal: drops one batch of old notes that have no charge. True if more is due.';

-- When a locked charge was last active, which is now if anything in it is open.
CREATE FUNCTION idempotency.last_activity(charge idempotency.charges) RETURNS timestamptz LANGUAGE plpgsql AS $$
DECLARE
  handled CONSTANT bigint := (SELECT min(acknowledged) FROM idempotency.feed_consumers WHERE consumer <> '');
  last_at timestamptz;
  in_use boolean;
BEGIN
  SELECT max(at), bool_or(change_id > handled OR (change_id = 0 AND handled IS NOT NULL)) INTO last_at, in_use
  FROM idempotency.charge_history WHERE (scope, charge_id) = (charge.scope, charge.charge_id);
  in_use := in_use OR charge.review_at IS NOT NULL OR charge.state IS NULL OR charge.state IN ('disputed', 'action_required')
    OR (charge.unreported_since IS NOT NULL AND charge.acquirer IN (SELECT acquirer FROM idempotency.settlement_deadlines))
    OR EXISTS (SELECT FROM idempotency.line_discrepancies
               WHERE (scope, charge_id) = (charge.scope, charge.charge_id) AND accepted_because IS NULL);
  PERFORM FROM idempotency.call_queue WHERE (scope, charge_id) = (charge.scope, charge.charge_id);
  RETURN CASE WHEN in_use OR FOUND THEN clock_timestamp() + interval '1 second' ELSE last_at END;
END
$$;
COMMENT ON FUNCTION idempotency.last_activity IS 'Internal: the time from which the retention of a charge runs.';

CREATE FUNCTION idempotency.purge_charge(charge idempotency.charges) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  names text[] := ARRAY[charge.charge_id, charge.trace_id, charge.claim_key, charge.downstream_key::text];
  step record;
BEGIN
  FOR step IN DELETE FROM idempotency.charge_history WHERE (scope, charge_id) = (charge.scope, charge.charge_id) RETURNING trace_id LOOP
    names := names || step.trace_id;
  END LOOP;
  DELETE FROM idempotency.charge_names
  WHERE name = ANY (names) AND name <> charge.charge_id AND (scope, charge_id) = (charge.scope, charge.charge_id);
  UPDATE idempotency.charge_names SET idle_since = NULL WHERE (name, scope, charge_id) = (charge.charge_id, charge.scope, charge.charge_id);
  DELETE FROM idempotency.attempts WHERE (scope, charge_id) = (charge.scope, charge.charge_id);
  DELETE FROM idempotency.trace_notes WHERE trace_id = ANY (names) AND NOT idempotency.names_a_history(trace_id);
  UPDATE idempotency.charges
  SET purged = true, entries = 0, attempt_writes = 0, metadata = NULL, claim_scope = NULL, claim_key = NULL,
      claimed_at = NULL, trace_id = NULL, unreported_since = NULL
  WHERE (scope, charge_id) = (charge.scope, charge.charge_id);
END
$$;
COMMENT ON FUNCTION idempotency.purge_charge IS 'Internal: drops the history of a locked charge.';

CREATE FUNCTION idempotency.purge_charges() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  batch_size CONSTANT int := 500;
  retention CONSTANT interval := (SELECT setting::float8 FROM pg_settings WHERE name = 'idempotency.charge_retention') * interval '1 ms';
  horizon CONSTANT timestamptz := clock_timestamp() - retention;
  old record;
  charge idempotency.charges;
  last_at timestamptz;
  seen int := 0;
BEGIN
  IF retention IS NULL OR retention = '0' OR idempotency.is_worker_node() THEN RETURN false; END IF;
  FOR old IN SELECT scope, charge_id FROM idempotency.charge_names WHERE idle_since < horizon ORDER BY idle_since LIMIT batch_size LOOP
    PERFORM FROM idempotency.charges WHERE (scope, charge_id) = (old.scope, old.charge_id) FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN NOT FOUND;
    seen := seen + 1;
    -- A shard move waits for a write, but would leave a mere row lock behind.
    UPDATE idempotency.charges SET entries = entries WHERE (scope, charge_id) = (old.scope, old.charge_id) RETURNING * INTO charge;
    last_at := idempotency.last_activity(charge);
    IF last_at >= horizon THEN
      UPDATE idempotency.charge_names SET idle_since = last_at WHERE (name, scope, charge_id) = (old.charge_id, old.scope, old.charge_id);
    ELSE
      PERFORM idempotency.purge_charge(charge);
    END IF;
  END LOOP;
  RETURN idempotency.purge_notes(horizon, batch_size) OR seen = batch_size;
END
$$;
COMMENT ON FUNCTION idempotency.purge_charges IS 'Internal: drops the history of one batch of old, finished charges. True if more is due.';
-- Housekeeping, the same for the background worker and for idem_maintain().

CREATE FUNCTION idempotency.maintain_batch() RETURNS boolean
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
  SELECT CASE
    -- A logical subscriber gets its publisher's housekeeping. Its own would collide with that.
    WHEN EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = 'idempotency.charges'::regclass) THEN false
    -- An array, because OR would skip the rest while one has more to do.
    ELSE true = ANY (ARRAY[idempotency.sweep_keys(), idempotency.retry_waiting_facts(), idempotency.sweep_webhooks(),
                           idempotency.reconcile_batch(), idempotency.purge_charges()]) END
$$;
COMMENT ON FUNCTION idempotency.maintain_batch IS 'Internal: one bounded batch of housekeeping. True if more is due.';

CREATE FUNCTION idempotency.next_maintenance() RETURNS timestamptz
LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
  SELECT least((SELECT min(sweep_at) FROM idempotency.keys), (SELECT min(retry_at) FROM idempotency.waiting_facts),
               (SELECT min(forget_at) FROM idempotency.webhook_events),
               (SELECT min(imported_at) FROM idempotency.settlement_files WHERE NOT reconciled),
               (SELECT min(recheck_at) FROM idempotency.line_discrepancies WHERE accepted_because IS NULL))
$$;
COMMENT ON FUNCTION idempotency.next_maintenance IS 'Internal: when housekeeping next falls due, if ever.';

-- A procedure can't commit if it is SECURITY DEFINER or has a SET clause, so this one only loops.
CREATE PROCEDURE @extschema@.idem_maintain() LANGUAGE plpgsql AS $$
BEGIN
  WHILE idempotency.maintain_batch() LOOP
    COMMIT;
  END LOOP;
END
$$;
COMMENT ON PROCEDURE @extschema@.idem_maintain IS 'Does all the housekeeping that is due, committing between batches.';
