
-- Charges. A charge's history is the truth; its row holds its terms, and the totals that the history gives.
-- There is no foreign key, because checking one would lock the row a second time.

CREATE TABLE idempotency.charges (
  scope text NOT NULL,
  charge_id text COLLATE "C" NOT NULL,
  amount bigint,
  currency text,
  auto_capture boolean,
  card_brand text,
  country text,
  acquirers text[],
  downstream_key uuid,
  trace_id text COLLATE "C",
  metadata jsonb,
  created_at timestamptz,
  state text,
  authorized bigint NOT NULL DEFAULT 0,
  captured bigint NOT NULL DEFAULT 0,
  refunded bigint NOT NULL DEFAULT 0,
  refund_pending bigint NOT NULL DEFAULT 0,
  settled bigint NOT NULL DEFAULT 0,
  version bigint NOT NULL DEFAULT 0,
  entries int NOT NULL DEFAULT 0,
  attempt_writes int NOT NULL DEFAULT 0,
  review_at timestamptz,
  acquirer text,
  unreported_since timestamptz,
  claim_scope text,
  claim_key text COLLATE "C",
  claimed_at timestamptz,
  purged boolean NOT NULL DEFAULT false,
  first_amount bigint,
  PRIMARY KEY (scope, charge_id)
);
CREATE INDEX charges_review_at ON idempotency.charges (review_at) WHERE review_at IS NOT NULL;
CREATE INDEX charges_unreported ON idempotency.charges (acquirer, unreported_since)
  WHERE acquirer IS NOT NULL AND unreported_since IS NOT NULL;
SELECT pg_extension_config_dump('idempotency.charges', '');
COMMENT ON TABLE idempotency.charges IS
  'One row a charge. A row with no amount stands for a charge whose facts have arrived before it.';
COMMENT ON COLUMN idempotency.charges.first_amount IS 'What it was created for, if an adjustment has changed its amount.';
COMMENT ON INDEX idempotency.charges_pkey IS 'Finds a charge.';
COMMENT ON INDEX idempotency.charges_review_at IS 'Finds the charges that need a person.';
COMMENT ON INDEX idempotency.charges_unreported IS 'Finds the money that is in no settlement file yet.';

-- Apart from the charge's row, whose every update would otherwise write to these indexes again.
CREATE TABLE idempotency.charge_names (
  name text COLLATE "C" NOT NULL,
  scope text NOT NULL,
  charge_id text COLLATE "C" NOT NULL,
  idle_since timestamptz,
  -- Three ids of 255 characters can be too long for an index entry.
  charge_hash bytea NOT NULL,
  PRIMARY KEY (name, scope, charge_hash)
);
CREATE INDEX charge_names_idle_since ON idempotency.charge_names (idle_since) WHERE idle_since IS NOT NULL;
SELECT pg_extension_config_dump('idempotency.charge_names', '');
COMMENT ON TABLE idempotency.charge_names IS 'What a charge can be found by: its id, trace id, key and downstream key.';
COMMENT ON INDEX idempotency.charge_names_pkey IS 'Finds the charges that have a name.';
COMMENT ON INDEX idempotency.charge_names_idle_since IS 'Finds the charges that may be past their retention.';

CREATE TABLE idempotency.charge_history (
  scope text NOT NULL,
  charge_id text COLLATE "C" NOT NULL,
  entry int NOT NULL,
  at timestamptz NOT NULL,
  event text NOT NULL,
  outcome text NOT NULL,
  ref text,
  amount bigint,
  amount_stated boolean NOT NULL DEFAULT false,
  final boolean NOT NULL DEFAULT true,
  mismatched boolean NOT NULL DEFAULT false,
  acquirer text,
  acquirer_ref text COLLATE "C",
  parent int,
  verdict text,
  provider_key uuid,
  deadline timestamptz NOT NULL,
  lapse_warning timestamptz,
  authorization_id text COLLATE "C",
  response_code text,
  details jsonb,
  trace_id text COLLATE "C",
  state text,
  authorized bigint NOT NULL DEFAULT 0,
  captured bigint NOT NULL DEFAULT 0,
  refunded bigint NOT NULL DEFAULT 0,
  refund_pending bigint NOT NULL DEFAULT 0,
  version bigint NOT NULL,
  change_id bigint,
  currency text,
  payment_ref text,
  stage int,
  occurred_at timestamptz,
  review text,
  PRIMARY KEY (scope, charge_id, entry)
) WITH (autovacuum_vacuum_scale_factor = 0.02);  -- numbering leaves dead entries where each poll begins
CREATE INDEX charge_history_feed ON idempotency.charge_history (change_id, at) WHERE change_id IS NOT NULL;
CREATE INDEX charge_history_provider_key ON idempotency.charge_history (provider_key) WHERE provider_key IS NOT NULL;
CREATE INDEX charge_history_acquirer_ref ON idempotency.charge_history (acquirer_ref) WHERE acquirer_ref IS NOT NULL;
CREATE INDEX charge_history_authorization_id ON idempotency.charge_history (authorization_id)
  WHERE authorization_id IS NOT NULL;
SELECT pg_extension_config_dump('idempotency.charge_history', '');
COMMENT ON TABLE idempotency.charge_history IS
  'Every accepted command and every fact, with the totals after it. Only change_id is ever updated.';
COMMENT ON COLUMN idempotency.charge_history.change_id IS
  'The place in the feed: 0 until a consumer first asks, and NULL for an entry that changed nothing.';
COMMENT ON COLUMN idempotency.charge_history.currency IS 'The currency of amount, if that is not in the minor units of the charge.';
COMMENT ON INDEX idempotency.charge_history_pkey IS 'Finds the entries of a charge, in order.';
COMMENT ON INDEX idempotency.charge_history_provider_key IS 'Finds a charge by our reference.';
COMMENT ON INDEX idempotency.charge_history_acquirer_ref IS 'Finds a charge by the reference of its acquirer.';
COMMENT ON INDEX idempotency.charge_history_authorization_id IS 'Finds a charge by its authorization id.';
COMMENT ON INDEX idempotency.charge_history_feed IS 'The feed of changes, in order.';

CREATE TABLE idempotency.installation (
  seed uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
INSERT INTO idempotency.installation DEFAULT VALUES;
SELECT pg_extension_config_dump('idempotency.installation', '');
COMMENT ON TABLE idempotency.installation IS 'Internal: the random value that provider keys are derived from. The oldest row counts.';
COMMENT ON INDEX idempotency.installation_pkey IS 'Lets the value be replicated.';

-- A restore or a subscription brings the original's seed to a database that has just drawn its own.
CREATE FUNCTION idempotency.replace_seed() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  DELETE FROM idempotency.installation;
  RETURN NEW;
END
$$;
COMMENT ON FUNCTION idempotency.replace_seed IS 'Internal: makes a seed that is copied in take the place of the one that was here.';
CREATE TRIGGER replace_seed BEFORE INSERT ON idempotency.installation FOR EACH ROW EXECUTE FUNCTION idempotency.replace_seed();
ALTER TABLE idempotency.installation ENABLE ALWAYS TRIGGER replace_seed;

CREATE FUNCTION @extschema@.idem_charge_create(
  scope text, charge_id text, amount bigint, currency text, auto_capture boolean = false, card_brand text = NULL,
  country text = NULL, acquirers text[] = NULL, downstream_key uuid = NULL, trace_id text = NULL,
  metadata jsonb = NULL)
RETURNS TABLE (outcome text, state text)
LANGUAGE c SECURITY DEFINER ROWS 1 SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_charge_create IS 'Makes a charge, once: created, duplicate or mismatch.';

CREATE FUNCTION @extschema@.idem_charge_transition(
  scope text, charge_id text, event text, ref text = NULL, amount bigint = NULL, expected_state text = NULL,
  expected_version bigint = NULL, final boolean = true, acquirer text = NULL, acquirer_ref text = NULL,
  authorization_id text = NULL, response_code text = NULL, details jsonb = NULL, occurred_at timestamptz = NULL)
RETURNS TABLE (outcome text, reason text, state text, authorized bigint, captured bigint, refunded bigint,
               refund_pending bigint, version bigint, reason_code text)
LANGUAGE c SECURITY DEFINER ROWS 1 SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_charge_transition IS 'Applies one command or fact to a charge, atomically.';

CREATE FUNCTION @extschema@.idem_charge_lookup(scope text, charge_id text)
RETURNS TABLE (state text, authorized bigint, captured bigint, refunded bigint, refund_pending bigint,
               settled bigint, version bigint, outcome_unknown boolean, needs_review boolean, capturable bigint,
               refundable bigint, disputed bigint, amount bigint, currency text, auto_capture boolean,
               card_brand text, country text, acquirers text[], downstream_key uuid, trace_id text, metadata jsonb,
               created_at timestamptz, updated_at timestamptz, surplus_captured bigint, surplus_returned bigint)
LANGUAGE c SECURITY DEFINER ROWS 1 SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_charge_lookup IS 'Reads a charge. No row if there is none.';

CREATE FUNCTION @extschema@.idem_charge_operations(scope text, charge_id text)
RETURNS TABLE (kind text, ref text, status text, amount bigint, final boolean, commanded boolean, acquirer text,
               acquirer_ref text, provider_key uuid, created_at timestamptz, updated_at timestamptz, currency text,
               surplus boolean)
LANGUAGE c SECURITY DEFINER ROWS 3 SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_charge_operations IS 'One row for each operation of a charge, oldest first.';

CREATE FUNCTION @extschema@.idem_currency_exponent(currency text) RETURNS int
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_currency_exponent IS 'How many decimals ISO 4217 gives a currency; NULL for any other text.';

CREATE FUNCTION idempotency.reviews_of(scope text, charge_id text)
RETURNS TABLE (review_id int, kind text, operation text, ref text, amount bigint, acquirer text, acquirer_ref text,
               since timestamptz, advice text, currency text, severity text)
LANGUAGE c SECURITY DEFINER ROWS 1 AS 'MODULE_PATHNAME', 'idem_reviews_of';
COMMENT ON FUNCTION idempotency.reviews_of IS 'Internal: the open reviews of one charge.';

CREATE VIEW idempotency.reviews AS
SELECT c.scope, c.charge_id, r.review_id, r.kind, r.operation, r.ref, r.amount, r.currency, r.acquirer,
       r.acquirer_ref, r.since, r.advice, r.severity
-- As a subquery, the clock is read once and the index is used. OFFSET keeps Citus from sending the function to a shard.
-- Without IS NOT NULL, the planner expects a third of all charges.
FROM (SELECT scope, charge_id FROM idempotency.charges
      WHERE review_at IS NOT NULL AND review_at <= (SELECT clock_timestamp()) OFFSET 0) c,
     idempotency.reviews_of(c.scope, c.charge_id) r;
COMMENT ON VIEW idempotency.reviews IS 'Everything in a charge that needs a person.';

CREATE FUNCTION @extschema@.idem_review_resolve(
  scope text, charge_id text, review_id int, note text, what_happened text = NULL, amount bigint = NULL)
RETURNS TABLE (state text, authorized bigint, captured bigint, refunded bigint, refund_pending bigint, version bigint)
LANGUAGE c SECURITY DEFINER ROWS 1 SUPPORT idempotency.limit_delegation AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_review_resolve IS
  'Closes a review with a note and the fact that is really true, which frees or confirms the reserved amount.';
