-- Tables.

ALTER TABLE idempotency.waiting_facts ADD stage int, ADD occurred_at timestamptz;

-- Citus runs this script on the coordinator, and then on each worker. What the coordinator does to a distributed
-- table has by then reached them all. Outside a block, Citus would send the shards the whole script for each statement.
DO $$
BEGIN
  IF idempotency.is_worker_node() THEN RETURN; END IF;

  ALTER TABLE idempotency.charges ADD first_amount bigint;
  ALTER TABLE idempotency.charge_history
    ADD currency text, ADD payment_ref text, ADD stage int, ADD occurred_at timestamptz, ADD review text;

  ALTER TABLE idempotency.acquirers ADD cancel_window interval;
  ALTER TABLE idempotency.acquirers
    ADD CONSTRAINT cancel_window_must_be_positive_up_to_100_years CHECK (cancel_window BETWEEN '1 us' AND '100 years');

  ALTER TABLE idempotency.attempts DROP CONSTRAINT attempts_pkey;
  ALTER TABLE idempotency.attempts ADD ref_hash bytea NOT NULL DEFAULT '';
  ALTER TABLE idempotency.attempts ALTER ref_hash TYPE bytea USING substr(sha256(convert_to(ref, 'UTF8')), 1, 12);
  ALTER TABLE idempotency.attempts ADD CONSTRAINT attempts_pkey PRIMARY KEY (scope, charge_id, ref_hash, attempt);

  ALTER TABLE idempotency.call_queue DROP CONSTRAINT call_queue_pkey;
  ALTER TABLE idempotency.call_queue ADD ref_hash bytea NOT NULL DEFAULT '';
  ALTER TABLE idempotency.call_queue ALTER ref_hash TYPE bytea USING substr(sha256(convert_to(ref, 'UTF8')), 1, 12);
  ALTER TABLE idempotency.call_queue ADD CONSTRAINT call_queue_pkey PRIMARY KEY (scope, charge_id, ref_hash);
END
$$;
COMMENT ON COLUMN idempotency.charges.first_amount IS 'What it was created for, if an adjustment has changed its amount.';
COMMENT ON COLUMN idempotency.charge_history.currency IS 'The currency of amount, if that is not in the minor units of the charge.';
COMMENT ON INDEX idempotency.attempts_pkey IS 'Finds the attempts of a charge.';
COMMENT ON INDEX idempotency.call_queue_pkey IS 'Finds a queued operation.';

CREATE TABLE idempotency.installation (
  seed uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
INSERT INTO idempotency.installation DEFAULT VALUES;
SELECT pg_extension_config_dump('idempotency.installation', '');
COMMENT ON TABLE idempotency.installation IS 'Internal: the random value that provider keys are derived from. The oldest row counts.';
COMMENT ON INDEX idempotency.installation_pkey IS 'Lets the value be replicated.';

-- A restore or a subscription brings the original's seed to a database that has just drawn its own.
CREATE FUNCTION idempotency.replace_seed() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  DELETE FROM idempotency.installation;
  RETURN NEW;
END
$$;
COMMENT ON FUNCTION idempotency.replace_seed IS 'Internal: makes a seed that is copied in take the place of the one that was here.';
CREATE TRIGGER replace_seed BEFORE INSERT ON idempotency.installation FOR EACH ROW EXECUTE FUNCTION idempotency.replace_seed();
ALTER TABLE idempotency.installation ENABLE ALWAYS TRIGGER replace_seed;

-- Functions and views.

DROP FUNCTION @extschema@.idem_charge_transition;
CREATE FUNCTION @extschema@.idem_charge_transition(
  scope text, charge_id text, event text, ref text = NULL, amount bigint = NULL, expected_state text = NULL,
  expected_version bigint = NULL, final boolean = true, acquirer text = NULL, acquirer_ref text = NULL,
  authorization_id text = NULL, response_code text = NULL, details jsonb = NULL, occurred_at timestamptz = NULL)
RETURNS TABLE (outcome text, reason text, state text, authorized bigint, captured bigint, refunded bigint,
               refund_pending bigint, version bigint, reason_code text)
LANGUAGE c SECURITY DEFINER ROWS 1 SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_charge_transition IS 'Applies one command or fact to a charge, atomically.';

DROP FUNCTION @extschema@.idem_charge_lookup;
CREATE FUNCTION @extschema@.idem_charge_lookup(scope text, charge_id text)
RETURNS TABLE (state text, authorized bigint, captured bigint, refunded bigint, refund_pending bigint,
               settled bigint, version bigint, outcome_unknown boolean, needs_review boolean, capturable bigint,
               refundable bigint, disputed bigint, amount bigint, currency text, auto_capture boolean,
               card_brand text, country text, acquirers text[], downstream_key uuid, trace_id text, metadata jsonb,
               created_at timestamptz, updated_at timestamptz, surplus_captured bigint, surplus_returned bigint)
LANGUAGE c SECURITY DEFINER ROWS 1 SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_charge_lookup IS 'Reads a charge. No row if there is none.';

DROP FUNCTION @extschema@.idem_charge_operations;
CREATE FUNCTION @extschema@.idem_charge_operations(scope text, charge_id text)
RETURNS TABLE (kind text, ref text, status text, amount bigint, final boolean, commanded boolean, acquirer text,
               acquirer_ref text, provider_key uuid, created_at timestamptz, updated_at timestamptz, currency text,
               surplus boolean)
LANGUAGE c SECURITY DEFINER ROWS 3 SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_charge_operations IS 'One row for each operation of a charge, oldest first.';

DROP FUNCTION @extschema@.idem_charge_changes;
CREATE FUNCTION @extschema@.idem_charge_changes(consumer text, max_rows int = 100)
RETURNS TABLE (change_id bigint, scope text, charge_id text, version bigint, at timestamptz, event text, ref text,
               amount bigint, state text, authorized bigint, captured bigint, refunded bigint,
               refund_pending bigint, trace_id text, currency text)
LANGUAGE c SECURITY DEFINER ROWS 100 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_charge_changes IS
  'The changes that a consumer has not acknowledged, in order for each charge.';

DROP FUNCTION @extschema@.idem_review_resolve;
CREATE FUNCTION @extschema@.idem_review_resolve(
  scope text, charge_id text, review_id int, note text, what_happened text = NULL, amount bigint = NULL)
RETURNS TABLE (state text, authorized bigint, captured bigint, refunded bigint, refund_pending bigint, version bigint)
LANGUAGE c SECURITY DEFINER ROWS 1 SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_review_resolve IS
  'Closes a review with a note and the fact that is really true, which frees or confirms the reserved amount.';

DROP FUNCTION @extschema@.idem_attempt_begin;
CREATE FUNCTION @extschema@.idem_attempt_begin(scope text, charge_id text, ref text)
RETURNS TABLE (action text, attempt int, acquirer text, provider_key uuid, kind text, amount bigint, currency text,
               payment_ref text, send_by timestamptz, retry_at timestamptz, reason text, trace_id text,
               auto_capture boolean, final boolean, acquirer_ref text, metadata jsonb, acquirer_amount bigint,
               details jsonb, payment_key uuid, reason_code text)
LANGUAGE c SECURITY DEFINER ROWS 1 SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_attempt_begin IS
  'Says what to do next about an operation: send, resend, inquire, wait, done or review. Commit before doing it.';

DROP FUNCTION @extschema@.idem_webhook_receive;
CREATE FUNCTION @extschema@.idem_webhook_receive(endpoint text, headers jsonb, body anycompatible, url text = NULL)
RETURNS TABLE (outcome text, reason text, event_id text, event_type text, scope text, charge_id text, fact text,
               ref text, amount bigint, state text, currency text, reason_code text)
LANGUAGE c SECURITY DEFINER ROWS 1 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_webhook_receive IS 'Verifies a delivery, drops replays, and applies its charge facts.';

-- The view stays, since users' own may depend on it.
ALTER FUNCTION idempotency.reviews_of RENAME TO earlier_reviews_of;
CREATE FUNCTION idempotency.reviews_of(scope text, charge_id text)
RETURNS TABLE (review_id int, kind text, operation text, ref text, amount bigint, acquirer text, acquirer_ref text,
               since timestamptz, advice text, currency text, severity text)
LANGUAGE c SECURITY DEFINER ROWS 1 AS 'MODULE_PATHNAME', 'idem_reviews_of';
COMMENT ON FUNCTION idempotency.reviews_of IS 'Internal: the open reviews of one charge.';

CREATE OR REPLACE VIEW idempotency.reviews AS
SELECT c.scope, c.charge_id, r.review_id, r.kind, r.operation, r.ref, r.amount, r.currency, r.acquirer,
       r.acquirer_ref, r.since, r.advice, r.severity
-- As a subquery, the clock is read once and the index is used. OFFSET keeps Citus from sending the function to a shard.
-- Without IS NOT NULL, the planner expects a third of all charges.
FROM (SELECT scope, charge_id FROM idempotency.charges
      WHERE review_at IS NOT NULL AND review_at <= (SELECT clock_timestamp()) OFFSET 0) c,
     idempotency.reviews_of(c.scope, c.charge_id) r;

DROP FUNCTION idempotency.earlier_reviews_of;

CREATE OR REPLACE VIEW idempotency.unmatched_events AS
SELECT endpoint, event_id, event_type, received_at, 'no charge has been found for it' AS reason, fact, acquirer,
       acquirer_ref, payment_ref, provider_key, amount, currency, 'awaiting_charge' AS reason_code
FROM idempotency.waiting_facts WHERE unmatched_at <= clock_timestamp()
UNION ALL
SELECT endpoint, event_id, event_type, received_at, problem, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'unreadable'
FROM idempotency.webhook_events WHERE problem IS NOT NULL;

CREATE FUNCTION idempotency.is_failed_call(result text) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idem_is_failed_call';
COMMENT ON FUNCTION idempotency.is_failed_call IS 'Internal: whether a result counts against the breaker of its acquirer.';

CREATE FUNCTION idempotency.is_unknown_call(result text, send_by timestamptz, at timestamptz) RETURNS boolean
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idem_is_unknown_call';
COMMENT ON FUNCTION idempotency.is_unknown_call IS 'Internal: whether the outcome of an attempt is unknown at a time.';

CREATE FUNCTION idempotency.retry_queue_is_full(scope text) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'idem_retry_queue_is_full';
COMMENT ON FUNCTION idempotency.retry_queue_is_full IS 'Internal: whether the authorizations of a scope are being shed.';

CREATE FUNCTION idempotency.is_from_a_file(event text, parent int) RETURNS boolean
LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'idem_is_from_a_file';
COMMENT ON FUNCTION idempotency.is_from_a_file IS 'Internal: whether a history entry came from a settlement file.';

CREATE OR REPLACE VIEW idempotency.breakers AS
SELECT b.*, a.breaker_forced IS NOT NULL AS forced, suggested_slow_call, suggested_error_percent
FROM idempotency.breaker_states() b JOIN idempotency.acquirers a ON a.name = b.acquirer
LEFT JOIN (
  SELECT acquirer,
         CASE WHEN count(*) FILTER (WHERE NOT failed) >= 100
              THEN 2 * percentile_cont(0.99) WITHIN GROUP (ORDER BY latency) FILTER (WHERE NOT failed) END AS suggested_slow_call,
         CASE WHEN count(failed) >= 100 THEN least(90, 20 + ceil(300 * avg(failed::int)))::int END AS suggested_error_percent
  FROM (SELECT acquirer, latency, idempotency.is_failed_call(result) AS failed FROM idempotency.attempts
        WHERE acquirer = ANY (ARRAY(SELECT name FROM idempotency.acquirers))
          AND began_at > now() - interval '24 hours' AND action <> 'inquire') writes
  GROUP BY acquirer
) last_day ON last_day.acquirer = a.name;

CREATE OR REPLACE VIEW idempotency.acquirer_stats AS
SELECT b.acquirer, s.kind, coalesce(s.calls, 0) AS calls,
       max(s.approved::float8 / nullif(s.approved + s.declined, 0)) FILTER (WHERE s.kind = 'authorization')
         OVER (PARTITION BY b.acquirer) AS authorization_rate,
       s.latency[1] AS latency_p50, s.latency[2] AS latency_p95, s.latency[3] AS latency_p99,
       coalesce(s.retries, 0) AS retries, coalesce(s.unknowns, 0) AS unknowns, b.state AS breaker_state
FROM idempotency.breaker_states() b
LEFT JOIN (
  SELECT acquirer, kind, count(*) AS calls, count(*) FILTER (WHERE result = 'approved') AS approved,
         count(*) FILTER (WHERE result = 'declined') AS declined, count(*) FILTER (WHERE attempt > 1) AS retries,
         count(*) FILTER (WHERE idempotency.is_unknown_call(result, send_by, statement_timestamp())) AS unknowns,
         percentile_cont('{0.5, 0.95, 0.99}'::float8[]) WITHIN GROUP (ORDER BY latency) FILTER (WHERE action <> 'inquire') AS latency
  FROM idempotency.attempts
  WHERE acquirer = ANY (ARRAY(SELECT name FROM idempotency.acquirers)) AND began_at > statement_timestamp() - interval '1 hour'
  GROUP BY acquirer, kind
) s USING (acquirer);

CREATE OR REPLACE VIEW idempotency.discrepancies AS
SELECT d.kind, d.acquirer, d.scope, d.charge_id, d.reference AS acquirer_ref, l.currency, d.expected,
       l.amount AS reported, f.name AS file, d.line, d.file_id, l.type, d.found_at AS since
FROM idempotency.line_discrepancies d
JOIN idempotency.settlement_lines l USING (file_id, line)
JOIN idempotency.settlement_files f USING (file_id)
-- A line whose charge was merely busy is matched long before this.
WHERE d.accepted_because IS NULL AND (d.kind <> 'not_reconciled' OR d.found_at < clock_timestamp() - interval '15 minutes')
UNION ALL
SELECT u.kind, a.acquirer, c.scope, c.charge_id, u.acquirer_ref, c.currency, u.amount, NULL, NULL, NULL, NULL, NULL, u.since + a.delay
FROM idempotency.settlement_deadlines a,
     idempotency.overdue_charges(a.acquirer, a.delay) c,
     idempotency.unreported_in(c.scope, c.charge_id) u
WHERE u.since <= clock_timestamp() - a.delay
  -- A line with the wrong amount has reported it, and is a discrepancy already.
  AND NOT EXISTS (SELECT FROM idempotency.line_discrepancies d
                  WHERE (d.scope, d.charge_id, d.entry) = (c.scope, c.charge_id, u.entry));

DROP FUNCTION idempotency.maintain_batch, idempotency.sweep_keys, idempotency.retry_waiting_facts, idempotency.sweep_webhooks,
              idempotency.reconcile_batch, idempotency.purge_charges, idempotency.purge_notes;
CREATE FUNCTION idempotency.sweep_keys(batch_size int)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'idem_sweep_keys';
COMMENT ON FUNCTION idempotency.sweep_keys IS 'Internal: one batch of idem_expire. True if more is due.';

CREATE FUNCTION idempotency.retry_waiting_facts(batch_size int) RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'idem_retry_waiting_facts';
COMMENT ON FUNCTION idempotency.retry_waiting_facts IS 'Internal: tries one batch of waiting facts again. True if more is due.';

CREATE FUNCTION idempotency.retire_secrets() RETURNS boolean LANGUAGE sql AS $$
  DELETE FROM idempotency.webhook_secrets WHERE (endpoint, secret) IN (
    SELECT endpoint, secret FROM idempotency.webhook_secrets s
    WHERE expires_at <= clock_timestamp()
       -- Not while a restore may have loaded the secrets before their endpoints.
       OR (EXISTS (SELECT FROM idempotency.webhook_endpoints)
           AND NOT EXISTS (SELECT FROM idempotency.webhook_endpoints e WHERE e.endpoint_id = s.endpoint_id))
    FOR UPDATE SKIP LOCKED);
  SELECT false;
$$;
COMMENT ON FUNCTION idempotency.retire_secrets IS 'Internal: deletes the secrets that no longer verify. There is never more to do.';

CREATE FUNCTION idempotency.forget_webhook_events(batch_size int) RETURNS boolean LANGUAGE sql AS $$
  WITH deleted AS (
    DELETE FROM idempotency.webhook_events WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM idempotency.webhook_events WHERE forget_at <= (SELECT clock_timestamp())
      ORDER BY forget_at LIMIT batch_size FOR UPDATE SKIP LOCKED))
    RETURNING 1)
  SELECT count(*) = batch_size FROM deleted
$$;
COMMENT ON FUNCTION idempotency.forget_webhook_events IS 'Internal: deletes one batch of old events. True if more is due.';

CREATE FUNCTION idempotency.reconcile_new_lines(batch_size int, set_aside boolean = false) RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'idem_reconcile_new_lines';
COMMENT ON FUNCTION idempotency.reconcile_new_lines IS 'Internal: matches, or sets aside, one batch of new lines. True if more is due.';

CREATE FUNCTION idempotency.recheck_discrepancies(batch_size int) RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'idem_recheck_discrepancies';
COMMENT ON FUNCTION idempotency.recheck_discrepancies IS 'Internal: matches one batch of discrepancies again. True if more is due.';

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

CREATE FUNCTION idempotency.note_job(place int, error text = NULL, failing_for interval = '0') RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'idem_note_job';
COMMENT ON FUNCTION idempotency.note_job IS 'Internal: records in shared memory that a job has run, and its error if any.';

CREATE FUNCTION idempotency.job_state(place int)
RETURNS TABLE (last_run_at timestamptz, failing boolean, last_error text, last_error_at timestamptz)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'idem_job_state';
COMMENT ON FUNCTION idempotency.job_state IS 'Internal: what note_job has recorded.';

CREATE FUNCTION idempotency.can_commit() RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'idem_can_commit';
COMMENT ON FUNCTION idempotency.can_commit IS 'Internal: whether the calling procedure is outside any transaction block.';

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

CREATE VIEW idempotency.jobs AS SELECT job, state.* FROM idempotency.job_list, idempotency.job_state(place) state ORDER BY place;
COMMENT ON VIEW idempotency.jobs IS 'The last run and the last error of each housekeeping job, since the server started.';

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

CREATE OR REPLACE PROCEDURE @extschema@.idem_maintain() LANGUAGE plpgsql AS $$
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

CREATE OR REPLACE VIEW idempotency.support_access (name) AS
SELECT unnest('{support_access, idem_key, stuck_keys, abandoned_keys, key_stats, key_counters, idem_charge_lookup,
                idem_charge_operations, charges, charge_history, reviews, reviews_of, acquirers, attempts, call_queue,
                breakers, breaker_states, webhook_endpoints, webhook_schemes, all_webhook_schemes,
                webhook_stats, webhook_counters, unmatched_events, idem_trace, idem_metrics,
                acquirer_stats, alerts, current_alerts, discrepancies, unreported_in, overdue_charges, settlement_files,
                settlement_lines, settlement_formats, all_settlement_formats, line_discrepancies,
                idem_currency_exponent, idem_acquirer_history, jobs, job_state, is_failed_call, is_unknown_call}'::text[]);

CREATE OR REPLACE VIEW idempotency.admin_access (name) AS
SELECT name FROM idempotency.app_access WHERE name <> 'app_access'
UNION SELECT name FROM idempotency.support_access WHERE name <> 'support_access'
UNION SELECT unnest('{admin_access, idem_forget, idem_forget_scope, idem_expire, idem_maintain, run_job, can_commit,
                      reset_key_stats, idem_review_resolve, feed_consumers, are_currencies,
                      idem_webhook_rotate, webhook_events, waiting_facts, idem_settlement_import,
                      idem_reconcile}'::text[]);

CREATE OR REPLACE FUNCTION idempotency.calls_between(the_acquirer text, since timestamptz, until timestamptz, most int)
RETURNS TABLE (approved boolean, latency interval, retry boolean, failed boolean) LANGUAGE plpgsql ROWS 50 AS $$
BEGIN
  RETURN QUERY
  SELECT CASE WHEN kind = 'authorization' AND result IN ('approved', 'declined') THEN result = 'approved' END,
         CASE WHEN action <> 'inquire' THEN a.latency END, attempt > 1, idempotency.is_failed_call(result)
  FROM idempotency.attempts a WHERE acquirer = the_acquirer AND began_at > since AND began_at <= until
  ORDER BY began_at DESC LIMIT most;
END
$$;

CREATE OR REPLACE FUNCTION idempotency.current_alerts()
RETURNS TABLE (rank int, severity text, kind text, subject text, count bigint, summary text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
#variable_conflict use_column
DECLARE
  hour_ago CONSTANT timestamptz := statement_timestamp() - interval '1 hour';
  busiest text;
  acquirer_row record;
BEGIN
  RETURN QUERY
  SELECT 1, 'page', 'authorization_rate', acquirer, size::bigint,
         format('%s%% of the last %s authorizations were approved, against %s%% before.',
                round(100 * recent::numeric, 1), size, round(100 * baseline::numeric, 1))
  FROM idempotency.authorization_drops;

  RETURN QUERY
  WITH reviews AS MATERIALIZED (SELECT kind, acquirer, severity FROM idempotency.reviews)
  SELECT 2, 'page', kind, acquirer, count(*),
         CASE kind WHEN 'surplus_approval' THEN 'Customers have a second approval.'
                   ELSE 'Customers have paid more or less than was meant.' END || ' See idempotency.reviews.'
  FROM reviews WHERE severity = 'page' GROUP BY kind, acquirer
  UNION ALL
  SELECT 4, 'ticket', 'open_reviews', NULL, count(*), 'Charges need a person. See idempotency.reviews.'
  FROM reviews WHERE severity <> 'page' HAVING count(*) > 0;

  -- On Citus the limit is for each scope, so the busiest decides.
  SELECT scope INTO busiest FROM idempotency.call_queue WHERE retrying GROUP BY scope ORDER BY count(*) DESC LIMIT 1;
  RETURN QUERY
  SELECT 3, 'page', 'retry_queue_full', NULL, idempotency.retry_queue_length(), 'New authorizations are being rejected as overloaded.'
  WHERE idempotency.retry_queue_is_full(busiest);

  RETURN QUERY
  SELECT 5, 'ticket', 'open_discrepancies', acquirer, count(*), 'The books differ. See idempotency.discrepancies.'
  FROM idempotency.discrepancies GROUP BY acquirer
  UNION ALL
  SELECT 6, 'ticket', 'settlement_file_missing', d.acquirer, 1, 'Money is overdue, and no file has come since it was taken.'
  FROM idempotency.settlement_deadlines d
  WHERE EXISTS (SELECT FROM idempotency.overdue_charges(d.acquirer, d.delay) c
                WHERE c.captured > 0 AND c.unreported_since > coalesce(d.last_import, '-infinity'));

  FOR acquirer_row IN SELECT name, breaker_slow_call FROM idempotency.acquirers LOOP
    RETURN QUERY
    SELECT 7, 'ticket', 'slow_calls', acquirer_row.name, slow, 'More than one call in twenty was slow in the last hour.'
    FROM (SELECT count(*) FILTER (WHERE latency >= acquirer_row.breaker_slow_call) AS slow, count(*) AS calls
          FROM idempotency.attempts WHERE acquirer = acquirer_row.name AND began_at > hour_ago) last_hour
    WHERE slow * 20 > calls;
  END LOOP;

  RETURN QUERY
  SELECT 8, 'ticket', 'stuck_keys', NULL, count(*), 'Owners left without completing. See idempotency.stuck_keys.'
  FROM idempotency.stuck_keys HAVING count(*) > 0
  UNION ALL
  SELECT 9, 'ticket', 'secret_overdue', e.name, 1, 'Rotate this secret with idem_webhook_rotate.'
  FROM idempotency.webhook_endpoints e JOIN idempotency.webhook_secrets s ON s.endpoint = e.name
  WHERE s.expires_at IS NULL AND s.created_at + e.rotate_every < clock_timestamp()
  UNION ALL
  SELECT 10, 'ticket', 'maintenance_not_running', NULL, 1, 'Housekeeping is overdue. Check the worker, or the pg_cron job.'
  WHERE idempotency.next_maintenance() < clock_timestamp() - interval '15 minutes'
  UNION ALL
  SELECT 10, 'ticket', 'job_failing', job, 1, 'A housekeeping job has failed. See idempotency.jobs.' FROM idempotency.jobs WHERE failing;
END
$$;

CREATE OR REPLACE FUNCTION idempotency.story_of(the_scope text, the_charge text)
RETURNS TABLE (at timestamptz, kind text, summary text, details jsonb) LANGUAGE plpgsql ROWS 10 AS $$
#variable_conflict use_column
DECLARE
  charge idempotency.charges;
BEGIN
  SELECT * INTO charge FROM idempotency.charges WHERE (scope, charge_id) = (the_scope, the_charge);
  RETURN QUERY
  SELECT charge.claimed_at, 'claim', format('key %s claimed', charge.claim_key),
         jsonb_build_object('scope', charge.claim_scope, 'key', charge.claim_key, 'downstream_key', charge.downstream_key)
  WHERE charge.claimed_at IS NOT NULL
  UNION ALL
  SELECT charge.created_at, 'purged', format('history purged, ended %s', charge.state),
         jsonb_build_object('amount', charge.amount, 'currency', charge.currency, 'captured', charge.captured,
                            'refunded', charge.refunded, 'settled', charge.settled)
  WHERE charge.purged;

  RETURN QUERY
  SELECT at,
         CASE WHEN event = 'resolved' THEN 'review'
              WHEN idempotency.is_from_a_file(event, parent) THEN 'settlement'
              WHEN details ?& '{endpoint, event_id}' THEN 'webhook' ELSE 'transition' END,
         concat_ws(' ', event, ref, amount, currency) || ': ' || concat_ws(', ', outcome, 'now ' || state),
         jsonb_strip_nulls(jsonb_build_object(
           'event', event, 'outcome', outcome, 'state', state, 'ref', ref, 'amount', amount, 'currency', currency,
           'acquirer', acquirer,
           'acquirer_ref', acquirer_ref, 'authorization_id', authorization_id, 'response_code', response_code,
           'provider_key', provider_key, 'what_happened', verdict, 'trace_id', trace_id, 'details', details))
  FROM idempotency.charge_history WHERE (scope, charge_id) = (the_scope, the_charge);

  RETURN QUERY
  SELECT began_at, 'attempt',
         format('%s %s %s at %s: %s', action, a.kind, ref, acquirer, coalesce(result, 'not finished')),
         jsonb_strip_nulls(to_jsonb(a) - '{scope, charge_id, ref_hash}'::text[])
  FROM idempotency.attempts a WHERE (scope, charge_id) = (the_scope, the_charge);

  RETURN QUERY
  SELECT since, 'review', kind || ': ' || advice, jsonb_strip_nulls(to_jsonb(r)) FROM idempotency.reviews_of(the_scope, the_charge) r;
END
$$;

CREATE OR REPLACE FUNCTION @extschema@.idem_trace(id text, in_scope text = NULL)
RETURNS TABLE (at timestamptz, kind text, scope text, charge_id text, summary text, details jsonb)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_column
DECLARE
  most_charges CONSTANT int := 1000;
  -- People paste ids with spaces around them.
  wanted CONSTANT text[] := ARRAY[id, idempotency.trace_id_of(btrim(id, E' \t\r\n'))];
  key CONSTANT uuid := CASE WHEN wanted[2] ~* '^[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$' THEN wanted[2] END;
BEGIN
  IF id IS NULL THEN RAISE 'id must not be NULL' USING ERRCODE = 'null_value_not_allowed'; END IF;
  IF idempotency.is_worker_node() THEN
    RAISE 'idem_trace() cannot run on a Citus worker node'
      USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Connect to the coordinator.';
  END IF;
  RETURN QUERY
  WITH found AS MATERIALIZED (
    SELECT DISTINCT * FROM idempotency.charges_named(wanted, key, in_scope, most_charges)
    WHERE coalesce(scope = in_scope, true) LIMIT most_charges
  ), stories AS MATERIALIZED (
    SELECT s.at, s.kind, f.scope, f.charge_id, s.summary, s.details FROM found f, idempotency.story_of(f.scope, f.charge_id) s
  ), trace_ids AS (
    SELECT unnest(wanted) UNION SELECT details ->> 'trace_id' FROM stories
  ), lines AS (
    SELECT d.* FROM found f, LATERAL (SELECT * FROM idempotency.line_discrepancies d
                                      WHERE (d.scope, d.charge_id) = (f.scope, f.charge_id) OFFSET 0) d
    UNION SELECT * FROM idempotency.line_discrepancies WHERE reference = ANY (wanted) AND coalesce(scope = in_scope, true)
  )
  TABLE stories
  UNION ALL
  SELECT at, kind, NULL, NULL, summary, details FROM idempotency.trace_notes WHERE trace_id = ANY (ARRAY(TABLE trace_ids))
  UNION ALL
  SELECT found_at, 'discrepancy', scope, charge_id, format('%s on line %s of file %s', kind, line, file_id),
         jsonb_strip_nulls(to_jsonb(lines) - '{scope, charge_id, recheck_at}'::text[])
  FROM lines
  UNION ALL
  SELECT received_at, 'webhook', NULL, NULL, format('%s is waiting for its charge', event_type),
         jsonb_strip_nulls(to_jsonb(w) - '{id, names, retry_at, quirk, stage}'::text[])
  FROM idempotency.waiting_facts w WHERE names && wanted
  ORDER BY 1;
END
$$;

CREATE OR REPLACE FUNCTION idempotency.distribute_objects(partner text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  by_scope CONSTANT regclass[] := '{idempotency.keys, idempotency.charges, idempotency.charge_names,
                                    idempotency.charge_history, idempotency.attempts, idempotency.call_queue}';
  target regclass;
BEGIN
  PERFORM create_reference_table('idempotency.acquirers');
  FOREACH target IN ARRAY by_scope LOOP
    PERFORM create_distributed_table(target, 'scope', colocate_with => partner);
    partner := 'idempotency.keys';
  END LOOP;
  FOREACH target IN ARRAY by_scope || 'idempotency.acquirers'::regclass LOOP
    PERFORM truncate_local_data_after_distributing_table(target);
  END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION @extschema@.idem_distribute(colocate_with regclass = NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
  failure text;
BEGIN
  IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus') THEN
    RAISE 'Citus is not installed in this database' USING ERRCODE = 'object_not_in_prerequisite_state',
      HINT = 'Run CREATE EXTENSION citus, and add the nodes.';
  END IF;
  IF NOT citus_is_coordinator() OR NOT EXISTS (SELECT FROM pg_dist_node WHERE groupid = 0) THEN
    RAISE 'this server is not registered as the Citus coordinator' USING ERRCODE = 'object_not_in_prerequisite_state',
      HINT = 'Connect to the coordinator, and call citus_set_coordinator_host.';
  END IF;
  -- A call that is not delegated can't raise the setting on the node that it writes to.
  IF EXISTS (SELECT FROM run_command_on_workers('SHOW synchronous_commit') WHERE result = 'off') THEN
    RAISE 'a Citus worker node has synchronous_commit = off' USING ERRCODE = 'object_not_in_prerequisite_state',
      HINT = 'It could lose a key that it had granted. Turn the setting on.';
  END IF;

  -- Citus passes on no grant for an extension's schema. This one opens nothing: each object has its own.
  -- Nor for the two functions that the views call on the shards, which see only their arguments.
  SELECT result INTO failure FROM run_command_on_workers($command$DO 'BEGIN
    GRANT USAGE ON SCHEMA idempotency TO PUBLIC;
    GRANT EXECUTE ON FUNCTION idempotency.is_failed_call, idempotency.is_unknown_call TO PUBLIC;
  END'$command$) WHERE NOT success;
  IF FOUND THEN
    RAISE 'a Citus worker node failed: %', failure USING ERRCODE = 'connection_failure',
      HINT = 'Every node must be up, and CREATE EXTENSION idempotency must have been committed.';
  END IF;

  -- Each node has a table of its own for the seed, and drew its own.
  SELECT result INTO failure
  FROM (SELECT * FROM idempotency.installation ORDER BY created_at, seed LIMIT 1) ours,
       run_command_on_workers(format('INSERT INTO idempotency.installation VALUES (%L, %L)', seed, to_json(created_at) #>> '{}'))
  WHERE NOT success;
  IF FOUND THEN RAISE 'a Citus worker node failed: %', failure USING ERRCODE = 'connection_failure'; END IF;

  -- Citus moves shards to a new node without the acquirers, which a delegated call must find there.
  IF idempotency.is_distributed() THEN PERFORM replicate_reference_tables('block_writes'); END IF;

  SET LOCAL citus.multi_shard_modify_mode = 'sequential';
  SET LOCAL citus.shard_replication_factor = 1;
  IF NOT idempotency.is_distributed() THEN
    PERFORM idempotency.distribute_objects(coalesce(colocate_with::text, 'none'));
  END IF;
  -- Forced, or a definer function and its caller could not write to one shard in one transaction.
  PERFORM create_distributed_function(oid::regprocedure, 'scope', colocate_with => 'idempotency.keys', force_delegation => true)
  FROM pg_proc WHERE prosupport = 'idempotency.limit_delegation'::regproc;
  -- Nor does it pass on the grants that were made before a function was delegated, or a node added.
  PERFORM idempotency.change_access(role, access, true) FROM idempotency.holders;
END
$$;

-- Stored charges.

CREATE FUNCTION idempotency.adyen_stage(event_type text) RETURNS int LANGUAGE sql IMMUTABLE RETURN CASE
  WHEN event_type IN ('CHARGEBACK_REVERSED', 'ISSUER_RESPONSE_TIMEFRAME_EXPIRED', 'DISPUTE_DEFENSE_PERIOD_ENDED') THEN 1
  WHEN event_type IN ('SECOND_CHARGEBACK', 'PREARBITRATION_WON', 'PREARBITRATION_LOST') THEN 2
  WHEN event_type IN ('SCHEME_ARBITRATION_WON', 'SCHEME_ARBITRATION_LOST') THEN 3 END;
CREATE FUNCTION idempotency.revise_charge(scope text, charge_id text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'idem_revise_charge';

UPDATE idempotency.waiting_facts SET stage = idempotency.adyen_stage(event_type) WHERE fact IN ('dispute_won', 'dispute_lost');

-- Row by row, because a Citus worker can run none of our functions until its own turn has come.
DO $$
DECLARE
  fact record;
  charge record;
  own_currency text;
  its_stage int;
BEGIN
  IF idempotency.is_worker_node() THEN RETURN; END IF;

  FOR fact IN
    SELECT scope, charge_id, entry, event, h.amount, mismatched, details ->> 'event_type' AS event_type,
           upper(nullif(details ->> 'currency', '') COLLATE "C") AS currency, c.currency AS charge_currency,
           (a.currency_exponents ->> c.currency)::int AS exponent
    FROM idempotency.charge_history h JOIN idempotency.charges c USING (scope, charge_id)
    LEFT JOIN idempotency.acquirers a ON a.name = h.acquirer
    WHERE mismatched OR event IN ('dispute_won', 'dispute_lost')
  LOOP
    -- A fact's currency was only in its details. An amount that the acquirer's minor units may have made inexact
    -- is taken for one.
    own_currency := CASE
      WHEN NOT fact.mismatched THEN NULL
      WHEN fact.currency <> fact.charge_currency THEN fact.currency
      WHEN fact.amount % (10 ^ greatest(fact.exponent - @extschema@.idem_currency_exponent(fact.charge_currency), 0))::bigint <> 0
        THEN fact.charge_currency END;
    its_stage := CASE WHEN fact.event IN ('dispute_won', 'dispute_lost') THEN idempotency.adyen_stage(fact.event_type) END;
    UPDATE idempotency.charge_history SET currency = own_currency, stage = its_stage
    WHERE scope = fact.scope AND charge_id = fact.charge_id AND entry = fact.entry;

    -- A verdict that confirmed a fact which was merely too large confirmed its amount.
    CONTINUE WHEN NOT fact.mismatched OR own_currency IS NOT NULL;
    UPDATE idempotency.charge_history SET amount = fact.amount
    WHERE scope = fact.scope AND charge_id = fact.charge_id AND parent = fact.entry
      AND verdict IN ('authorized', 'captured', 'settled', 'settlement_failed', 'refunded');
  END LOOP;

  -- A logical subscriber gets its publisher's entries. Its own would collide with them.
  IF EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = 'idempotency.charges'::regclass) THEN RETURN; END IF;
  FOR charge IN
    SELECT scope, charge_id, count(entry) = entries AS is_whole
    FROM idempotency.charges LEFT JOIN idempotency.charge_history USING (scope, charge_id)
    WHERE NOT purged GROUP BY scope, charge_id, entries
  LOOP
    IF charge.is_whole THEN
      PERFORM idempotency.revise_charge(charge.scope, charge.charge_id);
    ELSE
      -- It can't be read, and must not hold up the others.
      RAISE WARNING 'charge "%" in scope "%" was not revised, because its history is missing entries', charge.charge_id, charge.scope;
    END IF;
  END LOOP;

  IF idempotency.is_distributed() THEN
    RAISE WARNING 'the update is not complete on Citus until idem_distribute() has been called again'
      USING HINT = 'Commit, and call it before the application resumes.';
  END IF;
END
$$;
DROP FUNCTION idempotency.adyen_stage, idempotency.revise_charge;
