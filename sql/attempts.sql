
-- Acquirers, the calls made to them, and the queue of operations that still need one.

CREATE FUNCTION idempotency.are_currencies(codes text[]) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'idem_are_currencies';
COMMENT ON FUNCTION idempotency.are_currencies IS 'Internal: true, or an error that names a code that is not in ISO 4217.';

CREATE TABLE idempotency.acquirers (
  name text PRIMARY KEY CONSTRAINT name_must_be_1_to_255_characters CHECK (length(name) BETWEEN 1 AND 255),
  priority int NOT NULL DEFAULT 100,
  enabled boolean NOT NULL DEFAULT true,
  card_brands text[],
  currencies text[] CHECK (idempotency.are_currencies(currencies)),
  countries text[],
  call_timeout interval NOT NULL DEFAULT '30 seconds'
    CONSTRAINT call_timeout_must_be_positive_up_to_100_years CHECK (call_timeout BETWEEN '1 us' AND '100 years'),
  max_processing_time interval
    CONSTRAINT max_processing_time_must_be_0_to_100_years CHECK (max_processing_time BETWEEN '0' AND '100 years'),
  resend_window interval
    CONSTRAINT resend_window_must_be_positive_up_to_100_years CHECK (resend_window BETWEEN '1 us' AND '100 years'),
  pending_deadline interval NOT NULL DEFAULT '15 minutes'
    CONSTRAINT pending_deadline_must_be_positive_up_to_100_years CHECK (pending_deadline BETWEEN '1 us' AND '100 years'),
  max_in_flight int CONSTRAINT max_in_flight_must_be_positive CHECK (max_in_flight > 0),
  max_sends int NOT NULL DEFAULT 8 CONSTRAINT max_sends_must_be_1_to_100 CHECK (max_sends BETWEEN 1 AND 100),
  send_backoff interval NOT NULL DEFAULT '1 second'
    CONSTRAINT send_backoff_must_be_positive_up_to_100_years CHECK (send_backoff BETWEEN '1 us' AND '100 years'),
  send_backoff_cap interval NOT NULL DEFAULT '5 minutes'
    CONSTRAINT send_backoff_cap_must_be_positive_up_to_100_years CHECK (send_backoff_cap BETWEEN '1 us' AND '100 years'),
  max_inquiries int NOT NULL DEFAULT 20
    CONSTRAINT max_inquiries_must_be_0_to_100 CHECK (max_inquiries BETWEEN 0 AND 100),
  inquiry_backoff interval NOT NULL DEFAULT '500 milliseconds'
    CONSTRAINT inquiry_backoff_must_be_positive_up_to_100_years CHECK (inquiry_backoff BETWEEN '1 us' AND '100 years'),
  inquiry_backoff_cap interval NOT NULL DEFAULT '2 minutes'
    CONSTRAINT inquiry_backoff_cap_must_be_positive_up_to_100_years CHECK (inquiry_backoff_cap BETWEEN '1 us' AND '100 years'),
  failover_codes text[] NOT NULL DEFAULT '{}',
  breaker_window interval NOT NULL DEFAULT '30 seconds'
    CONSTRAINT breaker_window_must_be_positive_up_to_100_years CHECK (breaker_window BETWEEN '1 us' AND '100 years'),
  breaker_open_for interval NOT NULL DEFAULT '30 seconds'
    CONSTRAINT breaker_open_for_must_be_positive_up_to_100_years CHECK (breaker_open_for BETWEEN '1 us' AND '100 years'),
  breaker_slow_call interval NOT NULL DEFAULT '5 seconds'
    CONSTRAINT breaker_slow_call_must_be_positive_up_to_100_years CHECK (breaker_slow_call BETWEEN '1 us' AND '100 years'),
  breaker_min_calls int NOT NULL DEFAULT 20 CONSTRAINT breaker_min_calls_must_be_positive CHECK (breaker_min_calls > 0),
  breaker_error_percent int NOT NULL DEFAULT 50
    CONSTRAINT breaker_error_percent_must_be_1_to_100 CHECK (breaker_error_percent BETWEEN 1 AND 100),
  breaker_probes int NOT NULL DEFAULT 3 CONSTRAINT breaker_probes_must_be_positive CHECK (breaker_probes > 0),
  breaker_forced text CONSTRAINT breaker_forced_must_be_open_or_closed CHECK (breaker_forced IN ('open', 'closed')),
  currency_exponents jsonb CONSTRAINT currency_exponents_must_map_upper_case_codes_to_0_to_4
    CHECK (currency_exponents::text ~ '^\{("[A-Z]{3}": [0-4](, |(?=\})))*\}$'),
  settlement_format text,
  settlement_delay interval
    CONSTRAINT settlement_delay_must_be_0_to_100_years CHECK (settlement_delay BETWEEN '0' AND '100 years'),
  hold_lifetime interval
    CONSTRAINT hold_lifetime_must_be_positive_up_to_100_years CHECK (hold_lifetime BETWEEN '1 us' AND '100 years'),
  cancel_window interval
    CONSTRAINT cancel_window_must_be_positive_up_to_100_years CHECK (cancel_window BETWEEN '1 us' AND '100 years')
);
SELECT pg_extension_config_dump('idempotency.acquirers', '');
COMMENT ON TABLE idempotency.acquirers IS 'One row an acquirer, with its routing, retry and breaker settings.';
COMMENT ON INDEX idempotency.acquirers_pkey IS 'Finds an acquirer.';

CREATE TABLE idempotency.attempts (
  scope text NOT NULL,
  charge_id text COLLATE "C" NOT NULL,
  ref text COLLATE "C" NOT NULL,
  attempt int NOT NULL,
  kind text NOT NULL,
  action text NOT NULL,
  acquirer text NOT NULL,
  began_at timestamptz NOT NULL,
  send_by timestamptz NOT NULL,
  finished_at timestamptz,
  latency interval,
  result text,
  clears boolean NOT NULL DEFAULT false,
  retry_at timestamptz,
  acquirer_ref text,
  authorization_id text,
  response_code text,
  details jsonb,
  trace_id text,
  -- Three ids of 255 characters can be too long for an index entry.
  ref_hash bytea NOT NULL DEFAULT '',
  PRIMARY KEY (scope, charge_id, ref_hash, attempt)
) WITH (fillfactor = 95);
CREATE INDEX attempts_began_at ON idempotency.attempts (acquirer, began_at);
SELECT pg_extension_config_dump('idempotency.attempts', '');
COMMENT ON TABLE idempotency.attempts IS 'Every call to an acquirer. One with no result is in flight, or was never finished.';
COMMENT ON COLUMN idempotency.attempts.clears IS 'The result shows that no money moved, and that another send may follow.';
COMMENT ON INDEX idempotency.attempts_pkey IS 'Finds the attempts of a charge.';
COMMENT ON INDEX idempotency.attempts_began_at IS 'Finds recent attempts, for statistics.';

-- Only unfinished work is here, so polling costs the same however much has finished.
CREATE TABLE idempotency.call_queue (
  scope text NOT NULL,
  charge_id text COLLATE "C" NOT NULL,
  ref text COLLATE "C" NOT NULL,
  due_at timestamptz NOT NULL,
  in_flight_at text,
  retrying boolean NOT NULL DEFAULT false,
  ref_hash bytea NOT NULL DEFAULT '',
  PRIMARY KEY (scope, charge_id, ref_hash)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX call_queue_due_at ON idempotency.call_queue (due_at);
CREATE INDEX call_queue_in_flight ON idempotency.call_queue (in_flight_at, due_at) WHERE in_flight_at IS NOT NULL;
CREATE INDEX call_queue_retrying ON idempotency.call_queue (retrying) WHERE retrying;
SELECT pg_extension_config_dump('idempotency.call_queue', '');
COMMENT ON TABLE idempotency.call_queue IS 'The operations that still need a call to an acquirer, and when.';
COMMENT ON INDEX idempotency.call_queue_pkey IS 'Finds a queued operation.';
COMMENT ON INDEX idempotency.call_queue_due_at IS 'Finds what is due.';
COMMENT ON INDEX idempotency.call_queue_in_flight IS 'Counts the writes in flight at an acquirer.';
COMMENT ON INDEX idempotency.call_queue_retrying IS 'Counts the operations that are waiting to be tried again.';

CREATE FUNCTION @extschema@.idem_attempt_begin(scope text, charge_id text, ref text)
RETURNS TABLE (action text, attempt int, acquirer text, provider_key uuid, kind text, amount bigint, currency text,
               payment_ref text, send_by timestamptz, retry_at timestamptz, reason text, trace_id text,
               auto_capture boolean, final boolean, acquirer_ref text, metadata jsonb, acquirer_amount bigint,
               details jsonb, payment_key uuid, reason_code text)
LANGUAGE c SECURITY DEFINER ROWS 1 SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_attempt_begin IS
  'Says what to do next about an operation: send, resend, inquire, wait, done or review. Commit before doing it.';

CREATE FUNCTION @extschema@.idem_attempt_finish(
  scope text, charge_id text, ref text, attempt int, result text, acquirer_ref text = NULL,
  authorization_id text = NULL, response_code text = NULL, details jsonb = NULL)
RETURNS TABLE (outcome text, state text, retry_at timestamptz)
LANGUAGE c SECURITY DEFINER ROWS 1 SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_attempt_finish IS 'Records the result of a call to an acquirer.';

CREATE FUNCTION @extschema@.idem_attempts_due(max_rows int = 100)
RETURNS TABLE (scope text, charge_id text, ref text)
LANGUAGE c SECURITY DEFINER ROWS 100 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_attempts_due IS 'Leases the operations that are due for idem_attempt_begin.';

CREATE FUNCTION idempotency.is_failed_call(result text) RETURNS boolean
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idem_is_failed_call';
COMMENT ON FUNCTION idempotency.is_failed_call IS 'Internal: whether a result counts against the breaker of its acquirer.';

CREATE FUNCTION idempotency.is_unknown_call(result text, send_by timestamptz, at timestamptz) RETURNS boolean
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idem_is_unknown_call';
COMMENT ON FUNCTION idempotency.is_unknown_call IS 'Internal: whether the outcome of an attempt is unknown at a time.';

CREATE FUNCTION idempotency.retry_queue_is_full(scope text) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'idem_retry_queue_is_full';
COMMENT ON FUNCTION idempotency.retry_queue_is_full IS 'Internal: whether the authorizations of a scope are being shed.';

CREATE FUNCTION idempotency.node_breakers()
RETURNS TABLE (acquirer text, state text, changed_at timestamptz, recent_calls bigint, recent_failures bigint)
LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'idem_breaker_states';
COMMENT ON FUNCTION idempotency.node_breakers IS 'Internal: the breakers in the shared memory of this server.';

CREATE FUNCTION idempotency.breaker_states()
RETURNS TABLE (acquirer text, state text, changed_at timestamptz, recent_calls bigint, recent_failures bigint)
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp ROWS 10 AS $$
  -- In the alphabet, closed is before half_open, and that before open.
  SELECT acquirer, max(state COLLATE "C"), max(changed_at), sum(recent_calls), sum(recent_failures)
  FROM idempotency.on_every_node('idempotency.node_breakers()') node,
       jsonb_to_record(node) AS (acquirer text, state text, changed_at timestamptz, recent_calls bigint, recent_failures bigint)
  GROUP BY acquirer ORDER BY acquirer
$$;
COMMENT ON FUNCTION idempotency.breaker_states IS 'Internal: each breaker; on Citus, the most open of those on the nodes.';

-- The planner drops the last join for a query that reads only the states.
CREATE VIEW idempotency.breakers AS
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
COMMENT ON VIEW idempotency.breakers IS 'The breaker of each acquirer, with thresholds suggested by its last day.';
