-- Microseconds for one verification, or for the bare HMAC of the same bytes.
CREATE FUNCTION time_verification(size int, calls int, bare boolean) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
  body bytea := convert_to(repeat('x', size), 'UTF8');
  signed bytea := convert_to(floor(extract(epoch FROM now())) || '.', 'UTF8') || body;
  mac bytea := hmac(signed, 'key', 'sha256');
  headers jsonb := jsonb_build_object('stripe-signature', format('t=%s,v1=%s', floor(extract(epoch FROM now())), encode(mac, 'hex')));
  began timestamptz := clock_timestamp();
BEGIN
  FOR turn IN 1..calls LOOP
    ASSERT CASE WHEN bare THEN hmac(signed, 'key', 'sha256') = mac ELSE idem_webhook_verify('stripe', 'key', headers, body) = 'ok' END;
  END LOOP;
  RETURN extract(epoch FROM clock_timestamp() - began) * 1e6 / calls;
END
$$;

-- What a service keeps if it handles Stripe's events itself.
CREATE TABLE seen_events (id text PRIMARY KEY, received_at timestamptz NOT NULL DEFAULT now());
CREATE TABLE stripe_payments (intent text PRIMARY KEY, state text NOT NULL, amount bigint NOT NULL, currency text NOT NULL, captured bigint);
CREATE TABLE stripe_payment_history (intent text, event_id text, state text, amount bigint, at timestamptz DEFAULT now(),
                                     PRIMARY KEY (intent, event_id));
