
-- Purging the history of charges that are past their retention.

-- The id of a purged charge is the one name that equals charge_id and has no idle_since.
CREATE FUNCTION idempotency.names_a_history(id text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
  PERFORM FROM idempotency.charge_names WHERE name = id AND (name <> charge_id OR idle_since IS NOT NULL) LIMIT 1;
  RETURN FOUND;
END
$$;
COMMENT ON FUNCTION idempotency.names_a_history IS 'Internal: whether an id belongs to a charge that is not purged.';

CREATE FUNCTION idempotency.retention() RETURNS interval LANGUAGE sql STABLE
RETURN (SELECT nullif(setting::float8, 0) FROM pg_settings WHERE name = 'idempotency.charge_retention') * interval '1 ms';
COMMENT ON FUNCTION idempotency.retention IS 'Internal: idempotency.charge_retention, or NULL for ever.';

CREATE FUNCTION idempotency.purge_notes(batch_size int) RETURNS boolean LANGUAGE sql AS $$
  WITH due AS MATERIALIZED (
    SELECT note_id, idempotency.names_a_history(trace_id) AS has_charge
    FROM idempotency.trace_notes WHERE idle_since < (SELECT clock_timestamp() - idempotency.retention())
    ORDER BY idle_since LIMIT batch_size FOR UPDATE SKIP LOCKED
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

CREATE FUNCTION idempotency.purge_charges(batch_size int = 500) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  horizon CONSTANT timestamptz := clock_timestamp() - idempotency.retention();
  old record;
  charge idempotency.charges;
  last_at timestamptz;
  seen int := 0;
BEGIN
  IF horizon IS NULL OR idempotency.is_worker_node() THEN RETURN false; END IF;
  -- More than a batch is listed, so that locked charges don't use it up.
  FOR old IN SELECT scope, charge_id FROM idempotency.charge_names WHERE idle_since < horizon
             ORDER BY idle_since LIMIT batch_size + 500 LOOP
    EXIT WHEN seen = batch_size;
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
  RETURN seen = batch_size;
END
$$;
COMMENT ON FUNCTION idempotency.purge_charges IS 'Internal: drops the history of one batch of old, finished charges. True if more is due.';

-- Housekeeping, the same for the background worker and for idem_maintain(). Each job runs in transactions of its own.

-- A batch takes up to $1 rows in a fixed order, and is true if more are due. The other statement moves the first of
-- those rows out of the way until $1.
CREATE VIEW idempotency.job_list (place, job, batch_size, batch, set_aside) AS VALUES
  (0, 'expire_keys', 10000, 'idempotency.sweep_keys($1)',
   $$UPDATE idempotency.keys SET sweep_at = date_trunc('second', $1) WHERE (scope, key) = (
       SELECT scope, key FROM idempotency.keys WHERE sweep_at <= clock_timestamp() ORDER BY sweep_at LIMIT 1 FOR UPDATE SKIP LOCKED)$$),
  (1, 'retry_waiting_facts', 200, 'idempotency.retry_waiting_facts($1)',
   $$UPDATE idempotency.waiting_facts SET retry_at = $1 WHERE id = (
       SELECT id FROM idempotency.waiting_facts WHERE retry_at <= clock_timestamp() ORDER BY retry_at LIMIT 1 FOR UPDATE SKIP LOCKED)$$),
  (2, 'retire_secrets', 1, 'idempotency.retire_secrets()', NULL),
  (3, 'forget_webhook_events', 10000, 'idempotency.forget_webhook_events($1)',
   $$UPDATE idempotency.webhook_events SET forget_at = $1 WHERE (endpoint, identity) = (
       SELECT endpoint, identity FROM idempotency.webhook_events WHERE forget_at <= clock_timestamp() ORDER BY forget_at
       LIMIT 1 FOR UPDATE SKIP LOCKED)$$),
  (4, 'reconcile_new_lines', 500, 'idempotency.reconcile_new_lines($1)',
   'SELECT WHERE idempotency.reconcile_new_lines(1, set_aside => true)'),
  (5, 'recheck_discrepancies', 500, 'idempotency.recheck_discrepancies($1)',
   $$UPDATE idempotency.line_discrepancies SET recheck_at = $1 WHERE (file_id, line) = (
       SELECT file_id, line FROM idempotency.line_discrepancies
       WHERE accepted_because IS NULL AND recheck_at <= clock_timestamp() ORDER BY recheck_at LIMIT 1 FOR UPDATE SKIP LOCKED)$$),
  (6, 'purge_charges', 500, 'idempotency.purge_charges($1)',
   $$UPDATE idempotency.charge_names SET idle_since = $1 - idempotency.retention() WHERE (name, scope, charge_hash) = (
       SELECT name, scope, charge_hash FROM idempotency.charge_names
       WHERE idle_since < (SELECT clock_timestamp() - idempotency.retention()) ORDER BY idle_since LIMIT 1)$$),
  (7, 'purge_notes', 500, 'idempotency.purge_notes($1)',
   $$UPDATE idempotency.trace_notes SET idle_since = $1 - idempotency.retention() WHERE note_id = (
       SELECT note_id FROM idempotency.trace_notes
       WHERE idle_since < (SELECT clock_timestamp() - idempotency.retention()) ORDER BY idle_since LIMIT 1 FOR UPDATE SKIP LOCKED)$$);
COMMENT ON VIEW idempotency.job_list IS 'Internal: the housekeeping jobs, in the order in which they run.';

CREATE FUNCTION idempotency.note_job(place int, error text = NULL, failing_for interval = '0') RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'idem_note_job';
COMMENT ON FUNCTION idempotency.note_job IS 'Internal: records in shared memory that a job has run, and its error if any.';

CREATE FUNCTION idempotency.job_state(place int)
RETURNS TABLE (last_run_at timestamptz, failing boolean, last_error text, last_error_at timestamptz)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'idem_job_state';
COMMENT ON FUNCTION idempotency.job_state IS 'Internal: what note_job has recorded.';

CREATE VIEW idempotency.jobs AS SELECT job, state.* FROM idempotency.job_list, idempotency.job_state(place) state ORDER BY place;
COMMENT ON VIEW idempotency.jobs IS 'The last run and the last error of each housekeeping job, since the server started.';

-- A batch that fails is halved until the row that fails is alone. The trace id of the session or database is meant
-- for applications.
CREATE FUNCTION idempotency.run_job(name text, own_transaction boolean) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET idempotency.trace_id = '' SET jit = off
SET lock_timeout = '1s' AS $$
DECLARE
  pause CONSTANT interval := '10 minutes';
  -- Past 64, subtransactions overflow the server's cache of them, which slows every session.
  most_tries CONSTANT int := 60;
  task idempotency.job_list := (SELECT j FROM idempotency.job_list j WHERE job = name);
  size int := task.batch_size;
  more boolean;
  moved int;
  progress boolean := false;
BEGIN
  -- A logical subscriber gets its publisher's housekeeping. Its own would collide with that.
  IF EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = 'idempotency.charges'::regclass) THEN RETURN false; END IF;
  -- A deferred foreign key would otherwise fail at the commit, where no row can be set aside.
  IF own_transaction THEN SET CONSTRAINTS ALL IMMEDIATE; END IF;
  FOR try IN 1..most_tries LOOP
    BEGIN
      IF size > 0 THEN
        EXECUTE 'SELECT ' || task.batch INTO more USING size;
        progress := more;
        EXIT WHEN NOT more OR size = task.batch_size;
      ELSE
        -- Citus can't lock rows across shards.
        EXECUTE CASE WHEN idempotency.is_distributed() THEN replace(task.set_aside, 'FOR UPDATE SKIP LOCKED', '') ELSE task.set_aside END
        USING clock_timestamp() + pause;
        GET DIAGNOSTICS moved = ROW_COUNT;
        IF moved = 0 THEN RETURN false; END IF;
        -- If every row fails, the run must end before the first comes round again.
        progress := progress OR clock_timestamp() < statement_timestamp() + pause / 10;
      END IF;
      size := least(greatest(2 * size, 1), task.batch_size);
    EXCEPTION
      -- None of these is the fault of a row.
      WHEN lock_not_available OR transaction_rollback OR connection_exception OR insufficient_resources THEN
        PERFORM idempotency.note_job(task.place, SQLERRM);
        RETURN false;
      WHEN OTHERS THEN
        IF size = 1 THEN PERFORM idempotency.note_job(task.place, SQLERRM, 1.5 * pause); END IF;
        IF size = 0 OR task.set_aside IS NULL THEN RETURN false; END IF;
        size := size / 2;
    END;
  END LOOP;
  PERFORM idempotency.note_job(task.place);
  RETURN progress;
END
$$;
COMMENT ON FUNCTION idempotency.run_job IS 'Internal: one bounded batch of a job. True if more is due.';

CREATE FUNCTION idempotency.next_maintenance() RETURNS timestamptz
LANGUAGE sql SET search_path = pg_catalog, pg_temp
AS $$
  SELECT least((SELECT min(sweep_at) FROM idempotency.keys), (SELECT min(retry_at) FROM idempotency.waiting_facts),
               (SELECT min(forget_at) FROM idempotency.webhook_events),
               (SELECT min(imported_at) FROM idempotency.settlement_files WHERE NOT reconciled),
               (SELECT min(recheck_at) FROM idempotency.line_discrepancies WHERE accepted_because IS NULL))
$$;
COMMENT ON FUNCTION idempotency.next_maintenance IS 'Internal: when housekeeping next falls due, if ever.';

CREATE FUNCTION idempotency.can_commit() RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'idem_can_commit';
COMMENT ON FUNCTION idempotency.can_commit IS 'Internal: whether the calling procedure is outside any transaction block.';

-- A procedure can't commit if it is SECURITY DEFINER or has a SET clause, so this one only loops.
CREATE PROCEDURE @extschema@.idem_maintain() LANGUAGE plpgsql AS $$
DECLARE
  due pg_catalog.text[] := ARRAY(SELECT job FROM idempotency.jobs);
  name pg_catalog.text;
BEGIN
  WHILE pg_catalog.cardinality(due) OPERATOR(pg_catalog.>) 0 LOOP
    FOREACH name IN ARRAY due LOOP
      IF NOT idempotency.run_job(name, idempotency.can_commit()) THEN due := pg_catalog.array_remove(due, name); END IF;
      IF idempotency.can_commit() THEN COMMIT; END IF;
    END LOOP;
  END LOOP;
END
$$;
COMMENT ON PROCEDURE @extschema@.idem_maintain IS 'Does all the housekeeping that is due, committing between batches.';
