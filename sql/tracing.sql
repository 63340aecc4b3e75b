
-- One search for a payment's whole story, and the end of that story.

CREATE TABLE idempotency.trace_notes (
  note_id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  trace_id text COLLATE "C" NOT NULL,
  at timestamptz NOT NULL,
  kind text NOT NULL,
  summary text NOT NULL,
  details jsonb,
  idle_since timestamptz DEFAULT clock_timestamp()
);
CREATE INDEX trace_notes_idle_since ON idempotency.trace_notes (idle_since) WHERE idle_since IS NOT NULL;
CREATE INDEX trace_notes_trace_id ON idempotency.trace_notes (trace_id);
SELECT pg_extension_config_dump('idempotency.trace_notes', '');
COMMENT ON TABLE idempotency.trace_notes IS 'Steps that other services have added to a trace.';
COMMENT ON INDEX idempotency.trace_notes_idle_since IS 'Finds the notes that may be past their retention.';
COMMENT ON INDEX idempotency.trace_notes_pkey IS 'Finds a note.';
COMMENT ON INDEX idempotency.trace_notes_trace_id IS 'Finds the notes of a trace.';

CREATE FUNCTION @extschema@.idem_trace_note(trace_id text, summary text, details jsonb = NULL, kind text = 'note')
RETURNS void LANGUAGE c SECURITY DEFINER AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_trace_note IS 'Adds a step to a trace, from any service.';

CREATE FUNCTION idempotency.trace_id_of(text text) RETURNS text
LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'idem_trace_id_of';
COMMENT ON FUNCTION idempotency.trace_id_of IS 'Internal: the trace id in a W3C traceparent, or else the text itself.';

CREATE FUNCTION idempotency.story_of(the_scope text, the_charge text)
RETURNS TABLE (at timestamptz, kind text, summary text, details jsonb) LANGUAGE sql STABLE AS $$
  SELECT claimed_at, 'claim', format('key %s claimed', claim_key),
         jsonb_build_object('scope', claim_scope, 'key', claim_key, 'downstream_key', downstream_key)
  FROM idempotency.charges WHERE (scope, charge_id) = (the_scope, the_charge) AND claimed_at IS NOT NULL
  UNION ALL
  SELECT created_at, 'purged', format('history purged, ended %s', state),
         jsonb_build_object('amount', amount, 'currency', currency, 'captured', captured, 'refunded', refunded, 'settled', settled)
  FROM idempotency.charges WHERE (scope, charge_id) = (the_scope, the_charge) AND purged
  UNION ALL
  SELECT at,
         CASE WHEN event = 'resolved' THEN 'review'
              WHEN event = 'reconciled' OR (event = 'settled' AND parent IS NOT NULL) THEN 'settlement'
              WHEN details ?& '{endpoint, event_id}' THEN 'webhook' ELSE 'transition' END,
         concat_ws(' ', event, ref, amount) || ': ' || concat_ws(', ', outcome, 'now ' || state),
         jsonb_strip_nulls(jsonb_build_object(
           'event', event, 'outcome', outcome, 'state', state, 'ref', ref, 'amount', amount, 'acquirer', acquirer,
           'acquirer_ref', acquirer_ref, 'authorization_id', authorization_id, 'response_code', response_code,
           'provider_key', provider_key, 'what_happened', verdict, 'trace_id', trace_id, 'details', details))
  FROM idempotency.charge_history WHERE (scope, charge_id) = (the_scope, the_charge)
  UNION ALL
  SELECT began_at, 'attempt',
         format('%s %s %s at %s: %s', action, a.kind, ref, acquirer, coalesce(result, 'not finished')),
         jsonb_strip_nulls(to_jsonb(a) - '{scope, charge_id}'::text[])
  FROM idempotency.attempts a WHERE (scope, charge_id) = (the_scope, the_charge)
  UNION ALL
  SELECT since, 'review', kind || ': ' || advice, jsonb_strip_nulls(to_jsonb(r)) FROM idempotency.reviews_of(the_scope, the_charge) r
$$;
COMMENT ON FUNCTION idempotency.story_of IS 'Internal: all that happened to one charge.';

CREATE FUNCTION @extschema@.idem_trace(id text)
RETURNS TABLE (at timestamptz, kind text, scope text, charge_id text, summary text, details jsonb)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
  most_charges CONSTANT int := 1000;
  -- People paste ids with spaces around them.
  wanted CONSTANT text[] := ARRAY[id, idempotency.trace_id_of(btrim(id, E' \t\r\n'))];
  key CONSTANT uuid := CASE WHEN wanted[2] ~* '^[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$' THEN wanted[2] END;
BEGIN
  IF id IS NULL THEN RAISE 'id must not be NULL' USING ERRCODE = 'null_value_not_allowed'; END IF;
  RETURN QUERY
  WITH found AS MATERIALIZED (
    SELECT DISTINCT scope, charge_id FROM (
      (SELECT scope, charge_id FROM idempotency.charge_names WHERE name = ANY (wanted || key::text) LIMIT most_charges)
      UNION ALL SELECT scope, charge_id FROM idempotency.charge_history WHERE provider_key = key
      UNION ALL (SELECT scope, charge_id FROM idempotency.charge_history WHERE acquirer_ref = ANY (wanted) LIMIT most_charges)
      UNION ALL (SELECT scope, charge_id FROM idempotency.charge_history WHERE authorization_id = ANY (wanted) LIMIT most_charges)
      UNION ALL SELECT scope, charge_id FROM idempotency.line_discrepancies WHERE reference = ANY (wanted) AND charge_id IS NOT NULL
    ) named LIMIT most_charges
  ), trace_ids AS (
    SELECT unnest(wanted) COLLATE "C" AS trace_id
    UNION SELECT unnest(ARRAY(SELECT trace_id FROM idempotency.charge_history h WHERE (h.scope, h.charge_id) = (f.scope, f.charge_id))) FROM found f
  ), lines AS (
    SELECT d.* FROM found f, LATERAL (SELECT * FROM idempotency.line_discrepancies d
                                      WHERE (d.scope, d.charge_id) = (f.scope, f.charge_id) OFFSET 0) d
    UNION SELECT * FROM idempotency.line_discrepancies WHERE reference = ANY (wanted)
  )
  SELECT s.at, s.kind, f.scope, f.charge_id COLLATE "default", s.summary COLLATE "default", s.details
  FROM found f, idempotency.story_of(f.scope, f.charge_id COLLATE "default") s  -- or scope is compared in "C", unindexed
  UNION ALL
  SELECT at, kind, NULL, NULL, summary, details FROM idempotency.trace_notes WHERE trace_id = ANY (ARRAY(TABLE trace_ids))
  UNION ALL
  SELECT found_at, 'discrepancy', scope, charge_id, format('%s on line %s of file %s', kind, line, file_id),
         jsonb_strip_nulls(to_jsonb(lines) - '{scope, charge_id, recheck_at}'::text[])
  FROM lines
  UNION ALL
  SELECT received_at, 'webhook', NULL, NULL, format('%s is waiting for its charge', event_type),
         jsonb_strip_nulls(to_jsonb(w) - '{id, names, retry_at, quirk}'::text[])
  FROM idempotency.waiting_facts w WHERE names && wanted
  ORDER BY 1;
END
$$;
COMMENT ON FUNCTION @extschema@.idem_trace IS 'The story of a payment in time order, from any of its ids.';

-- The id of a purged charge is the one name that equals charge_id and has no idle_since.
CREATE FUNCTION idempotency.names_a_history(id text) RETURNS boolean LANGUAGE sql STABLE AS $$
  SELECT EXISTS (SELECT FROM idempotency.charge_names WHERE name = id AND (name <> charge_id OR idle_since IS NOT NULL))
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

CREATE FUNCTION idempotency.purge_charges() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  batch_size CONSTANT int := 500;
  retention CONSTANT interval := (SELECT setting::float8 FROM pg_settings WHERE name = 'idempotency.charge_retention') * interval '1 ms';
  horizon CONSTANT timestamptz := clock_timestamp() - retention;
  handled bigint;
  old record;
  last_at timestamptz;
  names text[];
  seen int := 0;
BEGIN
  IF retention IS NULL OR retention = '0' THEN RETURN false; END IF;
  handled := (SELECT min(acknowledged) FROM idempotency.feed_consumers WHERE consumer <> '');
  FOR old IN
    SELECT n.scope, n.charge_id, c.in_use
    FROM idempotency.charge_names n,
         LATERAL (SELECT review_at IS NOT NULL OR state IS NULL OR state IN ('disputed', 'action_required')
                         OR (unreported_since IS NOT NULL AND acquirer IN (SELECT acquirer FROM idempotency.settlement_deadlines)) AS in_use
                  FROM idempotency.charges WHERE (scope, charge_id) = (n.scope, n.charge_id) FOR UPDATE SKIP LOCKED) c
    WHERE n.idle_since < horizon ORDER BY n.idle_since LIMIT batch_size
  LOOP
    seen := seen + 1;
    SELECT CASE WHEN old.in_use OR bool_or(change_id > handled OR (change_id = 0 AND handled IS NOT NULL))
                     OR EXISTS (SELECT FROM idempotency.call_queue WHERE (scope, charge_id) = (old.scope, old.charge_id))
                     OR EXISTS (SELECT FROM idempotency.line_discrepancies
                                WHERE (scope, charge_id) = (old.scope, old.charge_id) AND accepted_because IS NULL)
                THEN clock_timestamp() + interval '1 second' ELSE max(at) END INTO last_at
    FROM idempotency.charge_history WHERE (scope, charge_id) = (old.scope, old.charge_id);
    IF last_at >= horizon THEN
      UPDATE idempotency.charge_names SET idle_since = last_at WHERE (name, scope, charge_id) = (old.charge_id, old.scope, old.charge_id);
      CONTINUE;
    END IF;

    WITH history AS (
      DELETE FROM idempotency.charge_history WHERE (scope, charge_id) = (old.scope, old.charge_id) RETURNING trace_id
    )
    SELECT ARRAY(TABLE history) || ARRAY[charge_id, trace_id, claim_key, downstream_key::text] INTO names
    FROM idempotency.charges WHERE (scope, charge_id) = (old.scope, old.charge_id);
    DELETE FROM idempotency.charge_names
    WHERE name = ANY (names) AND name <> old.charge_id AND (scope, charge_id) = (old.scope, old.charge_id);
    UPDATE idempotency.charge_names SET idle_since = NULL WHERE (name, scope, charge_id) = (old.charge_id, old.scope, old.charge_id);
    DELETE FROM idempotency.attempts WHERE (scope, charge_id) = (old.scope, old.charge_id);
    DELETE FROM idempotency.trace_notes WHERE trace_id = ANY (names) AND NOT idempotency.names_a_history(trace_id);
    UPDATE idempotency.charges
    SET purged = true, entries = 0, attempt_writes = 0, metadata = NULL, claim_scope = NULL, claim_key = NULL,
        claimed_at = NULL, trace_id = NULL, unreported_since = NULL
    WHERE (scope, charge_id) = (old.scope, old.charge_id);
  END LOOP;
  RETURN idempotency.purge_notes(horizon, batch_size) OR seen = batch_size;
END
$$;
COMMENT ON FUNCTION idempotency.purge_charges IS 'Internal: drops the history of one batch of old, finished charges. True if more is due.';
