
-- Webhooks.

CREATE TABLE idempotency.webhook_schemes (
  name text PRIMARY KEY
    CONSTRAINT name_must_not_be_stripe_adyen_or_standard_webhooks CHECK (name NOT IN ('stripe', 'adyen', 'standard_webhooks')),
  header text NOT NULL,
  prefix text NOT NULL DEFAULT '',
  signature_encoding text NOT NULL DEFAULT 'hex'
    CONSTRAINT signature_encoding_must_be_hex_or_base64 CHECK (signature_encoding IN ('hex', 'base64')),
  secret_encoding text NOT NULL DEFAULT 'text'
    CONSTRAINT secret_encoding_must_be_text_hex_or_base64 CHECK (secret_encoding IN ('text', 'hex', 'base64')),
  signed_text text NOT NULL DEFAULT '{body}' CONSTRAINT signed_text_must_have_the_body CHECK (signed_text LIKE '%{body}%'),
  timestamp_header text CONSTRAINT timestamp_header_must_not_be_empty CHECK (timestamp_header <> ''),
  CONSTRAINT a_timestamp_needs_both_its_header_and_a_place_in_signed_text
    CHECK ((timestamp_header IS NOT NULL) = (signed_text LIKE '%{timestamp}%'))
);
SELECT pg_extension_config_dump('idempotency.webhook_schemes', '');
COMMENT ON TABLE idempotency.webhook_schemes IS 'Your own signature schemes. One with the name of a preset replaces it.';
COMMENT ON INDEX idempotency.webhook_schemes_pkey IS 'Finds a scheme.';

-- The presets are not rows, so a restore can neither collide with them nor undo an edit.
CREATE VIEW idempotency.all_webhook_schemes AS
SELECT * FROM idempotency.webhook_schemes
UNION ALL
SELECT name, header, prefix, signature_encoding, 'text', signed_text, NULL
FROM (VALUES ('github', 'X-Hub-Signature-256', 'sha256=', 'hex', '{body}'),
             ('shopify', 'X-Shopify-Hmac-Sha256', '', 'base64', '{body}'),
             ('checkout', 'Cko-Signature', '', 'hex', '{body}'),
             ('paytabs', 'Signature', '', 'hex', '{body}'),
             ('square', 'x-square-hmacsha256-signature', '', 'base64', '{url}{body}'))
  preset (name, header, prefix, signature_encoding, signed_text)
WHERE NOT EXISTS (SELECT FROM idempotency.webhook_schemes own WHERE own.name = preset.name);
COMMENT ON VIEW idempotency.all_webhook_schemes IS 'The configurable signature schemes: your own, and the presets.';

CREATE TABLE idempotency.webhook_endpoints (
  name text PRIMARY KEY CONSTRAINT name_must_be_1_to_255_characters CHECK (length(name) BETWEEN 1 AND 255),
  scheme text NOT NULL,
  acquirer text CONSTRAINT acquirer_must_be_1_to_255_characters CHECK (length(acquirer) BETWEEN 1 AND 255),
  tolerance interval NOT NULL DEFAULT '5 minutes'
    CONSTRAINT tolerance_must_be_positive_up_to_30_days CHECK (tolerance BETWEEN '1 us' AND '30 days'),
  rotate_every interval DEFAULT '1 year'
    CONSTRAINT rotate_every_must_be_positive_up_to_100_years CHECK (rotate_every BETWEEN '1 us' AND '100 years'),
  endpoint_id uuid NOT NULL DEFAULT gen_random_uuid()
);
SELECT pg_extension_config_dump('idempotency.webhook_endpoints', '');
COMMENT ON TABLE idempotency.webhook_endpoints IS 'One row for each place where a provider sends webhooks.';
COMMENT ON INDEX idempotency.webhook_endpoints_pkey IS 'Finds an endpoint.';

-- A foreign key would make a parallel restore fail. The id keeps a new endpoint with an old name from
-- inheriting secrets before they are swept.
CREATE TABLE idempotency.webhook_secrets (
  endpoint text NOT NULL,
  endpoint_id uuid NOT NULL,
  secret bytea NOT NULL,
  created_at timestamptz NOT NULL,
  expires_at timestamptz,
  PRIMARY KEY (endpoint, secret)
);
-- Or ANALYZE would copy secrets into pg_statistic.
ALTER TABLE idempotency.webhook_secrets ALTER secret SET STATISTICS 0;
SELECT pg_extension_config_dump('idempotency.webhook_secrets', '');
COMMENT ON TABLE idempotency.webhook_secrets IS 'Signing secrets, in the clear. No access level can read them, but dumps hold them.';
COMMENT ON INDEX idempotency.webhook_secrets_pkey IS 'Finds the secrets of an endpoint.';

CREATE TABLE idempotency.webhook_events (
  endpoint text NOT NULL,
  identity bytea NOT NULL,
  event_id text NOT NULL,
  event_type text,
  received_at timestamptz NOT NULL,
  forget_at timestamptz,
  problem text,
  body bytea,
  PRIMARY KEY (endpoint, identity)
);
CREATE INDEX webhook_events_forget_at ON idempotency.webhook_events (forget_at) WHERE forget_at IS NOT NULL;
CREATE INDEX webhook_events_unreadable ON idempotency.webhook_events (received_at) WHERE problem IS NOT NULL;
SELECT pg_extension_config_dump('idempotency.webhook_events', '');
COMMENT ON TABLE idempotency.webhook_events IS 'The authentic events seen, with the bodies of those that could not be read.';
COMMENT ON INDEX idempotency.webhook_events_pkey IS 'Tells a new event from a replay.';
COMMENT ON INDEX idempotency.webhook_events_forget_at IS 'Finds the events that can no longer be replayed.';
COMMENT ON INDEX idempotency.webhook_events_unreadable IS 'Finds the events that could not be read.';

CREATE TABLE idempotency.waiting_facts (
  id bigserial PRIMARY KEY,
  received_at timestamptz NOT NULL,
  retry_at timestamptz,
  unmatched_at timestamptz NOT NULL,
  acquirer text,
  endpoint text NOT NULL,
  event_id text NOT NULL,
  event_type text NOT NULL,
  fact text NOT NULL,
  acquirer_ref text COLLATE "C" NOT NULL,
  amount bigint,
  currency text NOT NULL,
  provider_key uuid,
  payment_ref text COLLATE "C",
  authorization_id text COLLATE "C",
  response_code text,
  quirk text NOT NULL,
  names text[] COLLATE "C" GENERATED ALWAYS AS (array_remove(ARRAY[acquirer_ref, payment_ref, authorization_id], NULL)) STORED,
  stage int,
  occurred_at timestamptz
);
CREATE INDEX waiting_facts_names ON idempotency.waiting_facts USING gin (names) WITH (fastupdate = off);
CREATE INDEX waiting_facts_retry_at ON idempotency.waiting_facts (retry_at) WHERE retry_at IS NOT NULL;
SELECT pg_extension_config_dump('idempotency.waiting_facts', '');
SELECT pg_extension_config_dump('idempotency.waiting_facts_id_seq', '');
COMMENT ON TABLE idempotency.waiting_facts IS 'Facts from acquirers whose charge is not known yet.';
COMMENT ON SEQUENCE idempotency.waiting_facts_id_seq IS 'Numbers the waiting facts.';
COMMENT ON INDEX idempotency.waiting_facts_pkey IS 'Finds a waiting fact.';
COMMENT ON INDEX idempotency.waiting_facts_names IS 'Finds the facts that wait for a reference.';
COMMENT ON INDEX idempotency.waiting_facts_retry_at IS 'Finds the facts to try again.';

CREATE FUNCTION idempotency.retry_waiting_facts(batch_size int) RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'idem_retry_waiting_facts';
COMMENT ON FUNCTION idempotency.retry_waiting_facts IS 'Internal: tries one batch of waiting facts again. True if more is due.';

CREATE VIEW idempotency.unmatched_events AS
SELECT endpoint, event_id, event_type, received_at, 'no charge has been found for it' AS reason, fact, acquirer,
       acquirer_ref, payment_ref, provider_key, amount, currency, 'awaiting_charge' AS reason_code
FROM idempotency.waiting_facts WHERE unmatched_at <= clock_timestamp()
UNION ALL
SELECT endpoint, event_id, event_type, received_at, problem, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'unreadable'
FROM idempotency.webhook_events WHERE problem IS NOT NULL;
COMMENT ON VIEW idempotency.unmatched_events IS 'Authentic events that found no charge in time, or could not be read.';

CREATE FUNCTION idempotency.webhook_counters() RETURNS TABLE (verified bigint, unverified bigint, counting_since timestamptz)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'idem_webhook_counters';
COMMENT ON FUNCTION idempotency.webhook_counters IS 'Internal: the counters behind webhook_stats.';

CREATE VIEW idempotency.webhook_stats AS SELECT * FROM idempotency.webhook_counters();
COMMENT ON VIEW idempotency.webhook_stats IS 'Events that did and did not verify, in this database since counting_since.';

CREATE FUNCTION @extschema@.idem_webhook_rotate(endpoint text, secret text, overlap interval = '24 hours')
RETURNS void LANGUAGE c SECURITY DEFINER AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_webhook_rotate IS 'Sets the secret of an endpoint. Earlier ones verify for the overlap.';

CREATE FUNCTION @extschema@.idem_webhook_receive(endpoint text, headers jsonb, body anycompatible, url text = NULL)
RETURNS TABLE (outcome text, reason text, event_id text, event_type text, scope text, charge_id text, fact text,
               ref text, amount bigint, state text, currency text, reason_code text)
LANGUAGE c SECURITY DEFINER ROWS 1 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_webhook_receive IS 'Verifies a delivery, drops replays, and applies its charge facts.';

CREATE FUNCTION @extschema@.idem_webhook_verify(
  scheme text, secret text, headers jsonb, body anycompatible, url text = NULL, at timestamptz = NULL)
RETURNS text LANGUAGE c SECURITY DEFINER AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_webhook_verify IS 'Returns ok, or why the delivery does not verify. Stores nothing.';

CREATE FUNCTION idempotency.retire_secrets() RETURNS boolean LANGUAGE sql AS $$
  DELETE FROM idempotency.webhook_secrets WHERE (endpoint, secret) IN (
    SELECT endpoint, secret FROM idempotency.webhook_secrets s
    WHERE expires_at <= clock_timestamp()
       -- Not while a restore may have loaded the secrets before their endpoints.
       OR (EXISTS (SELECT FROM idempotency.webhook_endpoints)
           AND NOT EXISTS (SELECT FROM idempotency.webhook_endpoints e WHERE e.endpoint_id = s.endpoint_id))
    FOR UPDATE SKIP LOCKED);
  SELECT false;
$$;
COMMENT ON FUNCTION idempotency.retire_secrets IS 'Internal: deletes the secrets that no longer verify. There is never more to do.';

CREATE FUNCTION idempotency.forget_webhook_events(batch_size int) RETURNS boolean LANGUAGE sql AS $$
  WITH deleted AS (
    DELETE FROM idempotency.webhook_events WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM idempotency.webhook_events WHERE forget_at <= (SELECT clock_timestamp())
      ORDER BY forget_at LIMIT batch_size FOR UPDATE SKIP LOCKED))
    RETURNING 1)
  SELECT count(*) = batch_size FROM deleted
$$;
COMMENT ON FUNCTION idempotency.forget_webhook_events IS 'Internal: deletes one batch of old events. True if more is due.';
