-- Idempotency keys.
--
-- Functions in C pin their own search_path wherever they run SQL, so they need no SET clause, which would
-- cost every call.

-- Fixed-width columns come first, so that none needs padding.
-- The fillfactor leaves room for one completion. Much more, and inserts leave a page before it is pruned.
CREATE TABLE idempotency.keys (
  created_at timestamptz NOT NULL,
  expires_at timestamptz NOT NULL,
  sweep_at timestamptz NOT NULL,
  completed_at timestamptz,
  lease_until timestamptz,
  lease_microseconds bigint,
  ttl_microseconds bigint,
  token bigint,
  downstream_key uuid,
  attempt int NOT NULL,
  status int,
  scope text NOT NULL,
  key text COLLATE "C" NOT NULL,
  fingerprint bytea,
  trace_id text,
  response text,
  response_bytes bytea,
  headers jsonb,
  checkpoint jsonb,
  PRIMARY KEY (scope, key)
) USING heap WITH (fillfactor = 97);
CREATE INDEX keys_sweep_at ON idempotency.keys (sweep_at);
SELECT pg_extension_config_dump('idempotency.keys', '');
COMMENT ON TABLE idempotency.keys IS 'One row a key. Internal: use the idem_ functions.';
COMMENT ON INDEX idempotency.keys_pkey IS 'Decides who owns a key.';
COMMENT ON INDEX idempotency.keys_sweep_at IS 'Finds the keys that the sweeper should look at.';

-- The default method, pglz, would be most of the cost of storing a large response.
DO $$
BEGIN
  IF (SELECT 'lz4' = ANY (enumvals) FROM pg_settings WHERE name = 'default_toast_compression') THEN
    ALTER TABLE idempotency.keys
      ALTER response SET COMPRESSION lz4, ALTER response_bytes SET COMPRESSION lz4,
      ALTER headers SET COMPRESSION lz4, ALTER checkpoint SET COMPRESSION lz4;
  END IF;
END
$$;

CREATE FUNCTION @extschema@.idem_claim(
  scope text, key text, request anycompatible,
  ttl interval = NULL, lease interval = NULL, wait interval = NULL, trace_id text = NULL)
RETURNS TABLE (outcome text, token text, attempt int, downstream_key uuid, status int, response text,
               response_bytes bytea, headers jsonb, checkpoint jsonb, retry_after int)
LANGUAGE c SECURITY DEFINER ROWS 1 SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_claim IS
  'Takes a key or says why not: claimed, taken_over, replay, in_progress or mismatch.';

CREATE FUNCTION @extschema@.idem_complete(
  scope text, key text, token text, response anycompatible = NULL::text, status int = 200, headers jsonb = NULL)
RETURNS void LANGUAGE c SECURITY DEFINER SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_complete IS 'Stores the response that later claims of the key replay.';

CREATE FUNCTION @extschema@.idem_lookup(scope text, key text)
RETURNS TABLE (state text, attempt int, downstream_key uuid, status int, response text, response_bytes bytea,
               headers jsonb, checkpoint jsonb, trace_id text, created_at timestamptz, completed_at timestamptz,
               expires_at timestamptz)
LANGUAGE c SECURITY DEFINER ROWS 1 SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_lookup IS 'Reads a key without changing it. No row if it is unknown or expired.';

CREATE FUNCTION @extschema@.idem_release(scope text, key text, token text, nothing_happened boolean = false)
RETURNS void LANGUAGE c SECURITY DEFINER SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_release IS
  'Ends the lease, so that the next claim takes over. With nothing_happened, frees the key altogether.';

CREATE FUNCTION @extschema@.idem_extend(scope text, key text, token text, lease interval = NULL)
RETURNS void LANGUAGE c SECURITY DEFINER SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_extend IS 'A heartbeat: makes the lease last at least this long from now.';

CREATE FUNCTION @extschema@.idem_checkpoint(scope text, key text, token text, checkpoint jsonb)
RETURNS void LANGUAGE c SECURITY DEFINER SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_checkpoint IS 'Records progress for whoever takes over, and renews the lease.';

CREATE FUNCTION @extschema@.idem_once(scope text, key text, ttl interval = NULL)
RETURNS boolean LANGUAGE c SECURITY DEFINER SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_once IS 'True the first time. Call it in the transaction that does the work.';

CREATE FUNCTION @extschema@.idem_once_many(scope text, keys text[], ttl interval = NULL)
RETURNS SETOF text LANGUAGE c SECURITY DEFINER ROWS 100 SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_once_many IS 'idem_once for a batch: returns the new keys, each once, in the order given.';

CREATE FUNCTION @extschema@.idem_key(VARIADIC parts "any")
RETURNS text LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idem_key_from_any';
COMMENT ON FUNCTION @extschema@.idem_key("any") IS 'A stable key from business facts of any type.';

CREATE FUNCTION @extschema@.idem_key(VARIADIC parts text[])
RETURNS text LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'idem_key_from_array';
COMMENT ON FUNCTION @extschema@.idem_key(text[]) IS 'A stable key from business facts given as text or untyped parameters.';

CREATE FUNCTION @extschema@.idem_forget(scope text, key text)
RETURNS boolean LANGUAGE c SECURITY DEFINER SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_forget IS 'Deletes a key, so that its work can run again. True if it existed.';

CREATE FUNCTION @extschema@.idem_forget_scope(scope text)
RETURNS bigint LANGUAGE c SECURITY DEFINER SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_forget_scope IS 'Deletes every key of a scope, and returns how many there were.';

CREATE FUNCTION @extschema@.idem_expire(max_keys int = 10000)
RETURNS bigint LANGUAGE c SECURITY DEFINER AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_expire IS 'Deletes one bounded batch of expired keys, and returns how many.';

CREATE FUNCTION idempotency.sweep_keys(batch_size int)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'idem_sweep_keys';
COMMENT ON FUNCTION idempotency.sweep_keys IS 'Internal: one batch of idem_expire. True if more is due.';

CREATE FUNCTION idempotency.sweep_node_keys(max_keys int) RETURNS TABLE (deleted bigint, more_due boolean)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'idem_sweep_node_keys';
COMMENT ON FUNCTION idempotency.sweep_node_keys IS 'Internal: what idem_expire does on each Citus node.';

-- A plain view would do, but Citus reads shards as the view's caller, who may not read this table.
-- In PL/pgSQL, because a SQL function that returns a set can't scan in parallel.
CREATE FUNCTION idempotency.abandoned_keys()
RETURNS TABLE (scope text, key text, attempt int, downstream_key uuid, trace_id text, created_at timestamptz,
               abandoned_at timestamptz, expires_at timestamptz)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
  moment CONSTANT timestamptz := clock_timestamp();
BEGIN
  RETURN QUERY SELECT k.scope, k.key COLLATE "default", k.attempt, k.downstream_key, k.trace_id, k.created_at, k.lease_until, k.expires_at
               FROM idempotency.keys k WHERE k.completed_at IS NULL AND k.lease_until <= moment AND k.expires_at > moment;
END
$$;
COMMENT ON FUNCTION idempotency.abandoned_keys IS 'Internal: the rows of stuck_keys.';

CREATE VIEW idempotency.stuck_keys AS SELECT * FROM idempotency.abandoned_keys();
COMMENT ON VIEW idempotency.stuck_keys IS 'Keys whose owner left without completing. What it did is unknown.';

CREATE FUNCTION idempotency.node_counters()
RETURNS TABLE (claimed bigint, taken_over bigint, replay bigint, in_progress bigint, mismatch bigint,
               once_first bigint, once_repeat bigint, expired bigint, counting_since timestamptz)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'idem_key_counters';
COMMENT ON FUNCTION idempotency.node_counters IS 'Internal: the counters in the shared memory of this server.';

CREATE FUNCTION idempotency.key_counters()
RETURNS TABLE (claimed bigint, taken_over bigint, replay bigint, in_progress bigint, mismatch bigint,
               once_first bigint, once_repeat bigint, expired bigint, counting_since timestamptz)
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp ROWS 1 AS $$
  SELECT sum(claimed), sum(taken_over), sum(replay), sum(in_progress), sum(mismatch), sum(once_first),
         sum(once_repeat), sum(expired), min(counting_since)
  FROM idempotency.on_every_node('idempotency.node_counters()') node,
       jsonb_to_record(node) AS (claimed bigint, taken_over bigint, replay bigint, in_progress bigint, mismatch bigint,
                                 once_first bigint, once_repeat bigint, expired bigint, counting_since timestamptz)
$$;
COMMENT ON FUNCTION idempotency.key_counters IS 'Internal: the counters behind key_stats.';

CREATE VIEW idempotency.key_stats AS
SELECT claims, claimed, taken_over, replay, in_progress, mismatch,
       (claims - claimed)::float8 / nullif(claims, 0) AS collision_rate,
       once_first, once_repeat, expired, counting_since
FROM idempotency.key_counters(), LATERAL (SELECT claimed + taken_over + replay + in_progress + mismatch) total (claims);
COMMENT ON VIEW idempotency.key_stats IS 'Calls by outcome, and keys swept, in this database since counting_since.';

CREATE FUNCTION idempotency.reset_node_counters()
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'idem_reset_key_stats';
COMMENT ON FUNCTION idempotency.reset_node_counters IS 'Internal: sets the counters of this server to zero.';

CREATE FUNCTION idempotency.reset_key_stats() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$ BEGIN PERFORM idempotency.on_every_node('idempotency.reset_node_counters()'); END $$;
COMMENT ON FUNCTION idempotency.reset_key_stats IS 'Sets the counters of key_stats to zero.';

-- The counters outlive a dropped extension. This also keeps the worker away until the first use.
SELECT idempotency.reset_node_counters();
