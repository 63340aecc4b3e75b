
-- Statistics, alerts, and both in Prometheus's format.

CREATE VIEW idempotency.acquirer_stats AS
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
COMMENT ON VIEW idempotency.acquirer_stats IS 'The last hour of each acquirer, by kind of operation.';

CREATE FUNCTION idempotency.calls_between(the_acquirer text, since timestamptz, until timestamptz, most int)
RETURNS TABLE (approved boolean, latency interval, retry boolean, failed boolean) LANGUAGE plpgsql ROWS 50 AS $$
BEGIN
  RETURN QUERY
  SELECT CASE WHEN kind = 'authorization' AND result IN ('approved', 'declined') THEN result = 'approved' END,
         CASE WHEN action <> 'inquire' THEN a.latency END, attempt > 1, idempotency.is_failed_call(result)
  FROM idempotency.attempts a WHERE acquirer = the_acquirer AND began_at > since AND began_at <= until
  ORDER BY began_at DESC LIMIT most;
END
$$;
COMMENT ON FUNCTION idempotency.calls_between IS 'Internal: the last calls to an acquirer in a span of time.';

-- Each step is sampled in ten places, so that a brief outage shows and the cost doesn't grow with the traffic.
CREATE FUNCTION @extschema@.idem_acquirer_history(period interval = '24 hours')
RETURNS TABLE (acquirer text, until timestamptz, sampled_calls bigint, authorization_rate float8, latency_p50 interval,
               latency_p95 interval, latency_p99 interval, retry_rate float8, failure_rate float8)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off
SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
  slice CONSTANT interval := make_interval(secs => extract(epoch FROM period) / 240);
  names CONSTANT text[] := ARRAY(SELECT name FROM idempotency.acquirers ORDER BY priority, name);
BEGIN
  IF (slice > '0' AND period <= '100 years') IS NOT TRUE THEN
    RAISE 'period must be positive, and 100 years at most' USING ERRCODE = 'invalid_parameter_value';
  END IF;
  RETURN QUERY
  SELECT name, ending, calls, approvals, latencies[1], latencies[2], latencies[3], retries, failures
  FROM unnest(names) WITH ORDINALITY a (name, place), generate_series(23, 0, -1) step,
       LATERAL (SELECT statement_timestamp() - step * 10 * slice) s (ending),
       LATERAL (SELECT count(*), avg(approved::int)::float8, avg(retry::int)::float8, avg(failed::int)::float8,
                       percentile_disc('{0.5, 0.95, 0.99}'::float8[]) WITHIN GROUP (ORDER BY latency)
                FROM generate_series(0, 9) n, idempotency.calls_between(name, ending - (n + 1) * slice, ending - n * slice, 50)
               ) sample (calls, approvals, retries, failures, latencies)
  ORDER BY place, ending;
END
$$;
COMMENT ON FUNCTION @extschema@.idem_acquirer_history IS 'The rates and latency of each acquirer, in 24 steps up to now.';

CREATE FUNCTION idempotency.recent_answers(the_acquirer text)
RETURNS TABLE (place bigint, since timestamptz, answers bigint, approved bigint) LANGUAGE plpgsql ROWS 250 AS $$
DECLARE
  horizon CONSTANT timestamptz := statement_timestamp() - interval '7 days';
BEGIN
  RETURN QUERY
  SELECT max(n), min(began_at), count(*), count(*) FILTER (WHERE result = 'approved')
  FROM (SELECT *, row_number() OVER (ORDER BY began_at DESC ROWS CURRENT ROW) AS n
        FROM (SELECT began_at, result FROM idempotency.attempts
              WHERE acquirer = the_acquirer AND began_at > horizon AND kind = 'authorization' AND result IN ('approved', 'declined')
              ORDER BY began_at DESC LIMIT 50000) latest) numbered
  GROUP BY (n - 1) / 200;
END
$$;
COMMENT ON FUNCTION idempotency.recent_answers IS 'Internal: the latest approvals and declines of an acquirer, in blocks of 200.';

-- Windows of answers, not of time, so that the test is as sharp at night as at noon. A fall of two points is
-- seen as at least 1.5 nearly always, and four standard errors are reached by chance once in 30,000 looks.
-- That holds on the arcsine scale. On the plain one, six declines in 200 would page at a rate of 99.5%.
CREATE VIEW idempotency.authorization_drops AS
SELECT DISTINCT ON (a.name) a.name AS acquirer, recent, baseline, size
FROM idempotency.acquirers a, LATERAL (
  SELECT size, sum(approved) FILTER (WHERE place <= size)::float8 / size AS recent,
         sum(approved) FILTER (WHERE place > size)::float8 / sum(answers) FILTER (WHERE place > size) AS baseline,
         sum(answers) - size AS earlier
  FROM idempotency.recent_answers(a.name), unnest('{200, 1000, 3000, 10000}'::int[]) size
  GROUP BY size
  HAVING sum(answers) >= 2 * size AND min(since) FILTER (WHERE place <= size) > statement_timestamp() - interval '6 hours'
) w
WHERE baseline - recent >= 0.015
  AND 2 * (asin(sqrt(baseline)) - asin(sqrt(recent))) >= 4 * sqrt(1.0 / size + 1.0 / earlier)
ORDER BY a.name, size DESC;
COMMENT ON VIEW idempotency.authorization_drops IS 'Internal: busy acquirers that approve less than they did, beyond chance.';

CREATE FUNCTION idempotency.current_alerts()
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
COMMENT ON FUNCTION idempotency.current_alerts IS 'Internal: the rows of idempotency.alerts.';

CREATE VIEW idempotency.alerts AS SELECT * FROM idempotency.current_alerts() ORDER BY rank, subject;
COMMENT ON VIEW idempotency.alerts IS 'What needs attention, by business impact.';

CREATE FUNCTION idempotency.metric_labels(VARIADIC pairs text[]) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT '{' || string_agg(format('%s="%s"', pairs[n],
                                  replace(replace(replace(pairs[n + 1], E'\\', E'\\\\'), '"', E'\\"'), E'\n', E'\\n')), ',' ORDER BY n) || '}'
  FROM generate_series(1, cardinality(pairs), 2) n
$$;
COMMENT ON FUNCTION idempotency.metric_labels IS 'Internal: names and values as Prometheus labels, escaped.';

CREATE FUNCTION idempotency.retry_queue_length() RETURNS bigint LANGUAGE plpgsql
AS $$ BEGIN RETURN (SELECT count(*) FROM idempotency.call_queue WHERE retrying); END $$;
COMMENT ON FUNCTION idempotency.retry_queue_length IS 'Internal: how many operations await a retry.';

CREATE FUNCTION @extschema@.idem_metrics() RETURNS text
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off SET extra_float_digits = 1 AS $$
  WITH keys AS (TABLE idempotency.key_stats), acquirers AS MATERIALIZED (TABLE idempotency.acquirer_stats),
  families (name, help) AS (VALUES
    ('claims_total', 'Claims by outcome.'), ('once_total', 'Keys given to idem_once, by whether they were new.'),
    ('keys_expired_total', 'Keys swept.'), ('webhook_events_total', 'Webhook events by whether they verified.'),
    ('authorization_ratio', 'Share of the last hour''s answered authorizations that were approved.'),
    ('recent_calls', 'Calls to acquirers in the last hour.'), ('recent_retries', 'Calls after the first in the last hour.'),
    ('recent_unknowns', 'Calls with an unknown result in the last hour.'),
    ('call_latency_seconds', 'Percentiles of the last hour''s sends and resends.'),
    ('breaker_state', '1 for the state that each breaker is in.'), ('retry_queue_length', 'Operations awaiting a retry.'),
    ('alert', 'The rows of idempotency.alerts, with their counts.')),
  samples (name, labels, value) AS (
    SELECT 'claims_total', idempotency.metric_labels('outcome', outcome), (to_jsonb(keys) -> outcome)::float8
    FROM keys, unnest('{claimed, taken_over, replay, in_progress, mismatch}'::text[]) outcome
    UNION ALL SELECT 'once_total', idempotency.metric_labels('outcome', outcome), (to_jsonb(keys) -> ('once_' || outcome))::float8
    FROM keys, unnest('{first, repeat}'::text[]) outcome
    UNION ALL SELECT 'keys_expired_total', '', expired FROM keys
    UNION ALL SELECT 'webhook_events_total', idempotency.metric_labels('outcome', outcome), (to_jsonb(w) -> outcome)::float8
    FROM idempotency.webhook_stats w, unnest('{verified, unverified}'::text[]) outcome
    UNION ALL SELECT 'authorization_ratio', idempotency.metric_labels('acquirer', acquirer), authorization_rate
    FROM acquirers WHERE kind = 'authorization'
    UNION ALL SELECT 'recent_' || what, idempotency.metric_labels('acquirer', acquirer, 'kind', kind), (to_jsonb(a) -> what)::float8
    FROM acquirers a, unnest('{calls, retries, unknowns}'::text[]) what WHERE kind IS NOT NULL
    UNION ALL SELECT 'call_latency_seconds', idempotency.metric_labels('acquirer', acquirer, 'kind', kind, 'percentile', p),
                     extract(epoch FROM latency)
    FROM acquirers, LATERAL (VALUES ('50', latency_p50), ('95', latency_p95), ('99', latency_p99)) l (p, latency)
    UNION ALL SELECT DISTINCT 'breaker_state', idempotency.metric_labels('acquirer', acquirer, 'state', state), (state = breaker_state)::int
    FROM acquirers, unnest('{closed, open, half_open}'::text[]) state
    UNION ALL SELECT 'retry_queue_length', '', idempotency.retry_queue_length()
    UNION ALL SELECT 'alert', idempotency.metric_labels('severity', severity, 'kind', kind, 'subject', subject), count
    FROM idempotency.alerts)
  SELECT string_agg(format(E'# HELP idempotency_%1$s %2$s\n# TYPE idempotency_%1$s %3$s\n', name, help,
                           CASE WHEN name LIKE '%total' THEN 'counter' ELSE 'gauge' END)
                    || coalesce((SELECT string_agg(format(E'idempotency_%s%s %s\n', name, labels, value), '' ORDER BY labels)
                                 FROM samples s WHERE s.name = f.name AND value IS NOT NULL), ''), '' ORDER BY name)
  FROM families f
$$;
COMMENT ON FUNCTION @extschema@.idem_metrics IS 'Statistics and alerts in the text format of Prometheus.';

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
