-- Plays histories and observes charges. It works on 0.1.0 and later, and on Citus.
CREATE SCHEMA test;
CREATE EXTENSION pgcrypto SCHEMA test;

-- A is asked about a lost call, and S is sent it again. Every pause is over at once.
INSERT INTO idempotency.acquirers (name, priority, resend_window, max_inquiries, max_processing_time, currency_exponents,
                                   max_sends, call_timeout, send_backoff_cap, inquiry_backoff_cap, breaker_forced)
SELECT *, 3, '1 us', '1 us', '1 us', 'closed'
FROM (VALUES ('A', 1, NULL, 2, interval '0', NULL), ('S', 2, interval '1 day', 0, NULL, jsonb '{"ISK": 2}')) acquirer;
INSERT INTO idempotency.webhook_endpoints (name, scheme, acquirer) VALUES ('adyen', 'adyen', 'A'), ('stripe', 'stripe', 'S');
SELECT idem_webhook_rotate('adyen', '6b6579'), idem_webhook_rotate('stripe', 'whsec_1');

-- Each charge has a scope of its own, so that Citus spreads them over its nodes.
CREATE TABLE test.cases (name text PRIMARY KEY, id text NOT NULL, history text NOT NULL);

CREATE FUNCTION test.adyen(code text, reference text, original text, amount bigint, currency text) RETURNS void
LANGUAGE sql AS $$
  SELECT FROM idem_webhook_receive('adyen', '{}', jsonb_build_object('notificationItems', jsonb_build_array(
    jsonb_build_object('NotificationRequestItem', jsonb_build_object(
      'eventCode', code, 'pspReference', reference, 'originalReference', original, 'merchantAccountCode', 'Shop',
      'amount', jsonb_build_object('value', amount, 'currency', currency), 'success', 'true',
      'additionalData', jsonb_build_object('hmacSignature', encode(test.hmac(
        concat_ws(':', reference, original, 'Shop', '', amount, currency, code, 'true'), 'key', 'sha256'), 'base64'))))))::text)
$$;

CREATE FUNCTION test.stripe(type text, object jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  body CONSTANT text := jsonb_build_object('id', gen_random_uuid(), 'type', type, 'data', jsonb_build_object('object', object));
  t CONSTANT bigint := extract(epoch FROM clock_timestamp());
BEGIN
  PERFORM idem_webhook_receive('stripe', jsonb_build_object('Stripe-Signature',
    format('t=%s,v1=%s', t, encode(test.hmac(t || '.' || body, 'whsec_1', 'sha256'), 'hex'))), body);
END
$$;

-- A step is one of these, followed in any order by an amount, a CURRENCY, @acquirer, #acquirer_ref and ^payment_ref:
--   create [auto]          EVENT REF, or - for none     resolve KIND [VERDICT]
--   call REF [RESULT]      adyen EVENT_CODE             stripe TYPE [STATUS or the REF whose key it carries]
-- The REF "reversal" stands for the one that was queued.
CREATE FUNCTION test.step(id text, step text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  words CONSTANT text[] := string_to_array(step, ' ');
  sum CONSTANT bigint := substring(step, ' (\d+)\M');
  code CONSTANT text := coalesce(substring(step, ' ([A-Z]{3})\M'), 'USD');
  bank CONSTANT text := substring(step, '@(\w+)');
  reference CONSTANT text := left(md5(id), 8) || substring(step, '#(\w+)');
  payment CONSTANT text := left(md5(id), 8) || coalesce(substring(step, '\^(\w+)'), 'pay');
  third CONSTANT text := substring(words[3], '^[a-z].*');
  name text := nullif(words[2], '-');
  number int;
  key uuid;
BEGIN
  IF name = 'reversal' THEN
    SELECT min(ref) INTO name FROM idempotency.call_queue WHERE scope = id AND ref LIKE 'reversal:%';
  END IF;
  CASE words[1]
    WHEN 'create' THEN
      PERFORM idem_charge_create(id, id, sum, code, 'auto' = ANY (words), acquirers => string_to_array(bank, ','));
    WHEN 'call' THEN
      SELECT attempt INTO number FROM idem_attempt_begin(id, id, name);
      IF third IS NOT NULL THEN PERFORM idem_attempt_finish(id, id, name, number, third, reference); END IF;
    WHEN 'resolve' THEN
      PERFORM pg_sleep(0.002);  -- until the deadlines have passed
      SELECT min(review_id) INTO number FROM idempotency.reviews_of(id, id) WHERE kind = name;
      PERFORM idem_review_resolve(id, id, number, 'Checked.', third);
    WHEN 'adyen' THEN
      PERFORM test.adyen(name, reference, payment, sum, code);
    WHEN 'stripe' THEN
      SELECT provider_key INTO key FROM idempotency.charge_history WHERE scope = id AND ref = third AND provider_key IS NOT NULL;
      PERFORM test.stripe(name, jsonb_build_object(
        'id', reference, 'payment_intent', payment, 'status', third, 'amount', sum, 'amount_received', sum,
        'currency', lower(code), 'metadata', jsonb_build_object('provider_key', key)));
    ELSE
      PERFORM idem_charge_transition(id, id, words[1], name, sum, acquirer => bank, acquirer_ref => reference);
  END CASE;
END
$$;

-- "paid" begins the usual way: a charge that is authorized and captured at once.
CREATE PROCEDURE test.play(name text, history text, id text = NULL) LANGUAGE plpgsql AS $$
DECLARE
  step text;
BEGIN
  INSERT INTO test.cases VALUES (name, coalesce(id, name), history);
  history := regexp_replace(history, '^paid([^;]*)', 'create auto\1; authorize a; call a approved #pay');
  history := regexp_replace(history, '^held([^;]*)', 'create\1; authorize a; call a approved #pay');
  FOREACH step IN ARRAY regexp_split_to_array(history, ';\s*') LOOP
    PERFORM test.step(coalesce(id, name), step);
  END LOOP;
EXCEPTION WHEN OTHERS THEN
  RAISE '%, at "%": %', name, step, SQLERRM;
END
$$;

-- What the poller would be told about each queued operation. It leaves no trace.
CREATE FUNCTION test.next_calls(id text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  calls jsonb := '{}';
  name text;
  step record;
BEGIN
  FOR name IN SELECT ref FROM idempotency.call_queue WHERE scope = id ORDER BY ref LOOP
    BEGIN
      SELECT action, kind, amount, acquirer, payment_ref INTO step FROM idem_attempt_begin(id, id, name);
    EXCEPTION WHEN SQLSTATE 'ID004' THEN
      SELECT SQLSTATE AS action INTO step;
    END;
    calls := calls || jsonb_build_object(name, step);
  END LOOP;
  RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
  RETURN calls;
END
$$;

CREATE FUNCTION test.observe(id text, OUT stored jsonb, OUT books jsonb, OUT entries jsonb, OUT attempts jsonb,
                             OUT reviews jsonb, OUT calls jsonb) LANGUAGE plpgsql AS $$
BEGIN
  SELECT to_jsonb(c) INTO stored FROM idempotency.charges c WHERE scope = id;
  SELECT to_jsonb(l) INTO books FROM idem_charge_lookup(id, id) l;
  SELECT coalesce(jsonb_agg(h ORDER BY entry), '[]') INTO entries
  FROM (SELECT entry, at, event, outcome, ref, acquirer, acquirer_ref, provider_key, parent, verdict, details, state, captured,
               refunded, version, change_id FROM idempotency.charge_history WHERE scope = id) h;
  SELECT coalesce(jsonb_agg(to_jsonb(a) - 'ref_hash' ORDER BY ref, attempt), '[]') INTO attempts FROM idempotency.attempts a WHERE scope = id;
  SELECT coalesce(jsonb_agg(r ORDER BY review_id), '[]') INTO reviews FROM idempotency.reviews_of(id, id) r;
  calls := test.next_calls(id);
END
$$;

-- A charge in one line. A review that pages is marked with "!".
CREATE FUNCTION test.summary(stored jsonb, books jsonb, reviews jsonb, calls jsonb) RETURNS text LANGUAGE sql RETURN concat_ws('; ',
  concat_ws(' ', coalesce(stored ->> 'state', 'not created'), nullif(stored ->> 'captured', '0'), '-' || nullif(stored ->> 'refunded', '0')),
  'refundable ' || nullif(books ->> 'refundable', '0'),
  (SELECT string_agg(concat_ws(' ', value ->> 'action', value ->> 'kind'), ', ' ORDER BY key) FROM jsonb_each(calls)),
  (SELECT 'review ' || string_agg(concat(r ->> 'kind', CASE r ->> 'severity' WHEN 'page' THEN '!' END), ', ')
   FROM jsonb_array_elements(reviews) r));
