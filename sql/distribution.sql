
-- Citus. docs/scaling.md says what differs there.
--
-- A function whose first argument is the scope is delegated if it says SUPPORT idempotency.limit_delegation.
-- Elsewhere in these scripts, no statement joins a distributed table to a local one, or correlates it with
-- anything but its own scope: Citus can plan neither. A PL/pgSQL function takes the place of such a subquery.

CREATE FUNCTION idempotency.is_distributed() RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'idem_is_distributed';
COMMENT ON FUNCTION idempotency.is_distributed IS 'Internal: whether idem_distribute has been called.';

CREATE FUNCTION idempotency.is_worker_node() RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'idem_is_worker_node';
COMMENT ON FUNCTION idempotency.is_worker_node IS 'Internal: whether this is a Citus node other than the coordinator.';

CREATE FUNCTION idempotency.make_durable() RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'idem_make_durable';
COMMENT ON FUNCTION idempotency.make_durable IS 'Internal: has the node that runs it wait for its disk and its standby at commit.';

CREATE FUNCTION idempotency.limit_delegation(internal) RETURNS internal
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'idem_limit_delegation';
COMMENT ON FUNCTION idempotency.limit_delegation IS 'Internal: the planner support of every delegated function.';

CREATE FUNCTION idempotency.on_every_node(call text) RETURNS SETOF jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  node record;
BEGIN
  IF NOT idempotency.is_distributed() THEN
    RETURN QUERY EXECUTE format('SELECT to_jsonb(r) FROM %s r', call);
    RETURN;
  END IF;
  FOR node IN SELECT * FROM run_command_on_all_nodes(format('SELECT coalesce(jsonb_agg(r), ''[]'') FROM %s r', call)) LOOP
    IF NOT node.success THEN
      RAISE 'Citus node % failed: %', node.nodeid, node.result USING ERRCODE = 'connection_failure';
    END IF;
    RETURN QUERY SELECT jsonb_array_elements(node.result::jsonb);
  END LOOP;
END
$$;
COMMENT ON FUNCTION idempotency.on_every_node IS 'Internal: the rows of a function call, from this server or from each Citus node.';

CREATE FUNCTION idempotency.distribute_objects(partner text) RETURNS void LANGUAGE plpgsql AS $$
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
COMMENT ON FUNCTION idempotency.distribute_objects IS 'Internal: what idem_distribute does the first time.';

CREATE FUNCTION @extschema@.idem_distribute(colocate_with regclass = NULL) RETURNS void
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
COMMENT ON FUNCTION @extschema@.idem_distribute IS 'On Citus, distributes the tables by scope and delegates the functions.';
