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
