
-- One search for a payment's whole story.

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
              WHEN event = 'reconciled' OR (event = 'settled' AND parent IS NOT NULL) THEN 'settlement'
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
COMMENT ON FUNCTION idempotency.story_of IS 'Internal: all that happened to one charge.';

CREATE FUNCTION idempotency.charges_named(wanted text[], key uuid, only_scope text, most int)
RETURNS TABLE (scope text, charge_id text) LANGUAGE plpgsql ROWS 1 AS $$
#variable_conflict use_column
BEGIN
  RETURN QUERY SELECT scope, charge_id FROM idempotency.charge_names
               WHERE name = ANY (wanted || key::text) AND coalesce(scope = only_scope, true) LIMIT most;
  RETURN QUERY SELECT scope, charge_id FROM idempotency.charge_history WHERE provider_key = key;
  RETURN QUERY SELECT scope, charge_id FROM idempotency.charge_history
               WHERE acquirer_ref = ANY (wanted) AND coalesce(scope = only_scope, true) LIMIT most;
  RETURN QUERY SELECT scope, charge_id FROM idempotency.charge_history
               WHERE authorization_id = ANY (wanted) AND coalesce(scope = only_scope, true) LIMIT most;
  RETURN QUERY SELECT scope, charge_id FROM idempotency.line_discrepancies WHERE reference = ANY (wanted) AND charge_id IS NOT NULL;
END
$$;
COMMENT ON FUNCTION idempotency.charges_named IS 'Internal: the charges that have one of these ids.';

CREATE FUNCTION @extschema@.idem_trace(id text, in_scope text = NULL)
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
COMMENT ON FUNCTION @extschema@.idem_trace IS 'The story of a payment in time order, from any of its ids.';
