CREATE FUNCTION finish_operations(first int, count int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  id text;
  ref text;
BEGIN
  INSERT INTO idempotency.acquirers (name) VALUES ('bank') ON CONFLICT DO NOTHING;
  FOR id IN SELECT lpad(n::text, 8, '0') FROM generate_series(first, first + count - 1) n LOOP
    PERFORM idem_charge_create('shop', id, 100, 'USD', auto_capture => true);
    FOREACH ref IN ARRAY '{pay, r1, r2, r3, r4}'::text[] LOOP
      PERFORM idem_charge_transition('shop', id, CASE ref WHEN 'pay' THEN 'authorize' ELSE 'refund' END, ref,
                                     CASE ref WHEN 'pay' THEN 100 ELSE 1 END);
      PERFORM idem_attempt_begin('shop', id, ref);
      PERFORM idem_attempt_finish('shop', id, ref, 1, 'approved', id || ref);
    END LOOP;
  END LOOP;
END
$$;
