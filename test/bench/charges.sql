-- What a team would write instead of idem_charge_transition. It does much less: events must arrive in order,
-- there is one operation of each kind at a time, and there are no reviews and no feed.
CREATE TABLE hand_charges (
  scope text NOT NULL,
  charge_id text COLLATE "C" NOT NULL,
  amount bigint NOT NULL,
  currency text NOT NULL,
  state text NOT NULL DEFAULT 'created',
  authorized bigint NOT NULL DEFAULT 0,
  captured bigint NOT NULL DEFAULT 0,
  refunded bigint NOT NULL DEFAULT 0,
  refund_pending bigint NOT NULL DEFAULT 0,
  version bigint NOT NULL DEFAULT 1,
  created_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (scope, charge_id)
);

CREATE TABLE hand_history (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  scope text NOT NULL,
  charge_id text COLLATE "C" NOT NULL,
  event text NOT NULL,
  ref text NOT NULL,
  amount bigint,
  acquirer_ref text,
  state text NOT NULL,
  at timestamptz NOT NULL DEFAULT clock_timestamp(),
  UNIQUE (scope, charge_id, event, ref)
);

CREATE FUNCTION hand_charge_create(p_scope text, p_id text, p_amount bigint, p_currency text, OUT outcome text)
LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO hand_charges (scope, charge_id, amount, currency) VALUES (p_scope, p_id, p_amount, p_currency)
  ON CONFLICT DO NOTHING;
  outcome := CASE WHEN FOUND THEN 'created' ELSE 'duplicate' END;
  IF FOUND THEN
    INSERT INTO hand_history (scope, charge_id, event, ref, amount, state)
    VALUES (p_scope, p_id, 'created', '', p_amount, 'created');
  END IF;
END
$$;

CREATE FUNCTION hand_charge_transition(p_scope text, p_id text, p_event text, p_ref text, p_amount bigint,
                                       acquirer_ref text = NULL, OUT outcome text, OUT state text)
LANGUAGE plpgsql AS $$
DECLARE
  c hand_charges;
BEGIN
  SELECT * INTO STRICT c FROM hand_charges WHERE scope = p_scope AND charge_id = p_id FOR UPDATE;
  state := CASE
    WHEN p_event = 'authorize' AND c.state = 'created' THEN 'authorization_pending'
    WHEN p_event = 'authorized' AND c.state = 'authorization_pending' THEN 'authorized'
    WHEN p_event = 'capture' AND c.state = 'authorized' AND p_amount <= c.authorized THEN 'capture_pending'
    WHEN p_event = 'captured' AND c.state = 'capture_pending' THEN 'captured'
    WHEN p_event = 'refund' AND c.refunded + c.refund_pending + p_amount <= c.captured THEN 'refund_pending'
    WHEN p_event = 'refunded' AND c.state = 'refund_pending' THEN 'partially_refunded' END;
  IF state IS NULL THEN outcome := 'rejected'; RETURN; END IF;

  INSERT INTO hand_history (scope, charge_id, event, ref, amount, acquirer_ref, state)
  VALUES (p_scope, p_id, p_event, p_ref, p_amount, acquirer_ref, state) ON CONFLICT DO NOTHING;
  IF NOT FOUND THEN outcome := 'duplicate'; RETURN; END IF;

  UPDATE hand_charges
  SET state = hand_charge_transition.state, version = version + 1,
      authorized = CASE p_event WHEN 'authorized' THEN p_amount ELSE authorized END,
      captured = CASE p_event WHEN 'captured' THEN captured + p_amount ELSE captured END,
      refunded = CASE p_event WHEN 'refunded' THEN refunded + p_amount ELSE refunded END,
      refund_pending = refund_pending + CASE p_event WHEN 'refund' THEN p_amount WHEN 'refunded' THEN -p_amount ELSE 0 END
  WHERE scope = p_scope AND charge_id = p_id;
  outcome := 'applied';
END
$$;
