-- Payments with their keys, at three acquirers. One in a thousand each leaves a stuck key and a review.
CREATE FUNCTION add_payments(first int, count int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  id text;
  token text;
  result text;
BEGIN
  FOR n IN first .. first + count - 1 LOOP
    id := 'order-' || n;
    SELECT c.token INTO token FROM idem_claim('shop', md5(id), id, lease => '1 second', trace_id => md5(id || 't')) c;
    PERFORM idem_charge_create('shop', id, 100 + n % 9900, 'USD', true, acquirers => ARRAY['bank ' || n % 3]);
    PERFORM idem_charge_transition('shop', id, 'authorize', 'pay');
    PERFORM idem_attempt_begin('shop', id, 'pay');
    result := CASE WHEN n % 10 = 9 THEN 'declined' ELSE 'approved' END;
    PERFORM idem_attempt_finish('shop', id, 'pay', 1, result, md5(id || 'r'));
    IF n % 1000 = 1 THEN PERFORM idem_charge_transition('shop', id, 'refunded', 'too much', 99999); END IF;
    IF n % 1000 <> 0 THEN PERFORM idem_complete('shop', md5(id), token, repeat('x', 200)); END IF;
  END LOOP;
END
$$;

-- As if they had been made over the last day. The file has a thousand lines that match nothing.
CREATE PROCEDURE spread_payments() LANGUAGE sql AS $$
  UPDATE idempotency.attempts
  SET began_at = now() - (1000000 - substr(charge_id, 7)::int) * interval '86.4 ms', latency = interval '200 ms' / (random() + 0.05);
  SELECT idem_settlement_import('bank 0', 'reference,type,amount,currency,date'
    || string_agg(format(E'\nstray%s,capture,1.00,USD,2027-01-04', n), '')) FROM generate_series(1, 1000) n;
  SELECT idem_reconcile();
$$;
