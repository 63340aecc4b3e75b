CREATE EXTENSION idempotency;

CREATE TABLE payments (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, amount bigint NOT NULL);

-- The work that must happen once. It is slow enough for the clicks to overlap.
CREATE FUNCTION charge_card(amount bigint) RETURNS jsonb LANGUAGE sql AS $$
  SELECT pg_sleep(0.3);
  INSERT INTO payments (amount) VALUES (amount) RETURNING jsonb_build_object('payment', id, 'amount', amount);
$$;

-- What an application's handler does, in any language.
CREATE FUNCTION pay(key text, amount bigint, OUT outcome text, OUT response text) LANGUAGE plpgsql AS $$
DECLARE
  claim record;
BEGIN
  SELECT * INTO claim FROM idem_claim('alice', key, jsonb_build_object('amount', amount), wait => '30 seconds');
  outcome := claim.outcome;
  response := claim.response;
  IF outcome = 'claimed' THEN
    response := charge_card(amount);
    PERFORM idem_complete('alice', key, claim.token, response, 201);
  END IF;
END
$$;
