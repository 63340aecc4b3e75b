
-- Settlement files and reconciliation.

CREATE TABLE idempotency.settlement_formats (
  name text PRIMARY KEY,
  reference_columns text[] NOT NULL DEFAULT '{reference}',
  type_columns text[] NOT NULL DEFAULT '{type}',
  amount_columns text[] NOT NULL DEFAULT '{amount}',
  currency_columns text[] NOT NULL DEFAULT '{currency}',
  date_columns text[] NOT NULL DEFAULT '{date}',
  capture_types text[] NOT NULL DEFAULT '{capture}',
  refund_types text[] NOT NULL DEFAULT '{refund}',
  chargeback_types text[] NOT NULL DEFAULT '{chargeback}',
  fee_types text[] NOT NULL DEFAULT '{fee}',
  other_types text[] NOT NULL DEFAULT '{}',
  payment_reference_columns text[] NOT NULL DEFAULT '{}',
  provider_key_columns text[] NOT NULL DEFAULT '{}',
  line_id_columns text[] NOT NULL DEFAULT '{}',
  time_zone_columns text[] NOT NULL DEFAULT '{}',
  debit_columns text[] NOT NULL DEFAULT '{}',
  net_amount_columns text[] NOT NULL DEFAULT '{}',
  net_debit_columns text[] NOT NULL DEFAULT '{}',
  net_currency_columns text[] NOT NULL DEFAULT '{}',
  decimal_mark text CONSTRAINT decimal_mark_must_be_a_point_or_a_comma CHECK (decimal_mark IN ('.', ',')),
  date_order text CONSTRAINT date_order_must_be_upper_case_dmy_or_mdy CHECK (date_order IN ('DMY', 'MDY')),
  CONSTRAINT each_amount_column_needs_a_currency_column
    CHECK (cardinality(amount_columns) = cardinality(currency_columns)
           AND cardinality(net_amount_columns) = cardinality(net_currency_columns))
);
SELECT pg_extension_config_dump('idempotency.settlement_formats', '');
COMMENT ON TABLE idempotency.settlement_formats IS 'Your own column mappings. One with the name of a preset replaces it.';
COMMENT ON INDEX idempotency.settlement_formats_pkey IS 'Finds a format.';

CREATE VIEW idempotency.all_settlement_formats AS
SELECT * FROM idempotency.settlement_formats
UNION ALL
SELECT preset.*, NULL, NULL FROM (VALUES
  ('generic', '{reference}'::text[], '{type}'::text[], '{amount}'::text[], '{currency}'::text[], '{date}'::text[],
   '{capture}'::text[], '{refund}'::text[], '{chargeback}'::text[], '{fee}'::text[], '{}'::text[],
   '{}'::text[], '{}'::text[], '{}'::text[], '{}'::text[], '{}'::text[], '{}'::text[], '{}'::text[], '{}'::text[]),
  ('adyen', '{Modification Reference}', '{Type}', '{Gross Credit (GC)}', '{Gross Currency}', '{Creation Date}',
   '{Settled, SettledExternallyWithInfo}', '{Refunded, RefundedExternallyWithInfo}',
   '{Chargeback, SecondChargeback, ChargebackExternallyWithInfo}', '{Fee, PaymentCost, InvoiceDeduction, MiscCosts}',
   '{MerchantPayout, Balancetransfer, DepositCorrection, ReserveAdjustment, ChargebackReversed, MerchantPayin}',
   '{Psp Reference}', '{Modification Merchant Reference}', '{}', '{TimeZone}', '{Gross Debit (GC)}',
   '{Net Credit (NC)}', '{Net Debit (NC)}', '{Net Currency}'),
  ('stripe', '{source_id}', '{reporting_category}', '{customer_facing_amount, gross}',
   '{customer_facing_currency, currency}', '{created_utc, created, available_on_utc, available_on}',
   '{charge}', '{refund}', '{dispute}', '{fee, network_cost, tax}',
   '{payout, payout_reversal, dispute_reversal, transfer, transfer_reversal, topup, topup_reversal, risk_reserved_funds}',
   '{payment_intent_id, charge_id}', '{}', '{balance_transaction_id}', '{}', '{}', '{}', '{}', '{}'),
  ('checkout', '{Action ID}', '{Type}', '{Gross In Processing Currency}', '{Processing Currency}', '{Processed On}',
   '{Charge, Capture}', '{Refund}', '{Chargeback}',
   '{Network Token Provisioning, Network Token Update, Account Updater, Void, Fee}', '{Merchant Payout, Payout}',
   '{Payment ID}', '{Reference}', '{}', '{}', '{}', '{Net In Holding Currency}', '{}', '{Holding Currency}')
) preset (name)
WHERE NOT EXISTS (SELECT FROM idempotency.settlement_formats own WHERE own.name = preset.name);
COMMENT ON VIEW idempotency.all_settlement_formats IS 'The settlement formats: your own, and the presets.';

CREATE TABLE idempotency.settlement_files (
  file_id bigserial PRIMARY KEY,
  acquirer text NOT NULL,
  name text,
  format text NOT NULL,
  lines bigint NOT NULL,
  new_lines bigint NOT NULL,
  first_at timestamptz NOT NULL,
  last_at timestamptz NOT NULL,
  imported_at timestamptz NOT NULL,
  reconciled boolean NOT NULL DEFAULT false,
  reconciled_through int NOT NULL DEFAULT 0,
  digest bytea NOT NULL,
  CONSTRAINT settlement_files_digest UNIQUE (acquirer, digest)
);
CREATE INDEX settlement_files_unreconciled ON idempotency.settlement_files (file_id) WHERE NOT reconciled;
SELECT pg_extension_config_dump('idempotency.settlement_files', '');
SELECT pg_extension_config_dump('idempotency.settlement_files_file_id_seq', '');
COMMENT ON TABLE idempotency.settlement_files IS 'The settlement files that were imported.';
COMMENT ON SEQUENCE idempotency.settlement_files_file_id_seq IS 'Numbers the files.';
COMMENT ON INDEX idempotency.settlement_files_pkey IS 'Finds a file.';
COMMENT ON INDEX idempotency.settlement_files_digest IS 'Finds a file that was imported before.';
COMMENT ON INDEX idempotency.settlement_files_unreconciled IS 'Finds the files that have lines left to match.';

CREATE TABLE idempotency.settlement_lines (
  file_id bigint NOT NULL,
  at timestamptz NOT NULL,
  amount bigint NOT NULL,
  line int NOT NULL,
  identity uuid NOT NULL,
  provider_key uuid,
  kind text NOT NULL,
  type text NOT NULL,
  currency text,
  reference text,
  payment_reference text,
  PRIMARY KEY (file_id, line)
);
SELECT pg_extension_config_dump('idempotency.settlement_lines', '');
COMMENT ON TABLE idempotency.settlement_lines IS 'Each line once, under the first file that had it. Amounts are in minor units.';
COMMENT ON INDEX idempotency.settlement_lines_pkey IS 'Finds the lines of a file, in order.';

CREATE TABLE idempotency.line_discrepancies (
  file_id bigint NOT NULL,
  line int NOT NULL,
  kind text NOT NULL,
  acquirer text NOT NULL,
  scope text,
  charge_id text COLLATE "C",
  entry int,
  expected bigint,
  reference text COLLATE "C",
  found_at timestamptz NOT NULL,
  recheck_at timestamptz NOT NULL,
  accepted_because text,
  PRIMARY KEY (file_id, line)
);
CREATE INDEX line_discrepancies_recheck_at ON idempotency.line_discrepancies (recheck_at) WHERE accepted_because IS NULL;
CREATE INDEX line_discrepancies_charge ON idempotency.line_discrepancies (scope, charge_id) WHERE scope IS NOT NULL;
CREATE INDEX line_discrepancies_reference ON idempotency.line_discrepancies (reference);
SELECT pg_extension_config_dump('idempotency.line_discrepancies', '');
COMMENT ON TABLE idempotency.line_discrepancies IS 'Lines that did not match. Setting accepted_because closes one.';
COMMENT ON INDEX idempotency.line_discrepancies_pkey IS 'Finds the discrepancy of a line.';
COMMENT ON INDEX idempotency.line_discrepancies_recheck_at IS 'Finds the discrepancies to look at again.';
COMMENT ON INDEX idempotency.line_discrepancies_charge IS 'Finds the discrepancies of a charge.';
COMMENT ON INDEX idempotency.line_discrepancies_reference IS 'Finds a discrepancy by the reference on its line.';

CREATE FUNCTION idempotency.unreported_in(scope text, charge_id text)
RETURNS TABLE (kind text, entry int, acquirer_ref text, amount bigint, since timestamptz)
LANGUAGE c SECURITY DEFINER ROWS 1 AS 'MODULE_PATHNAME', 'idem_unreported_in';
COMMENT ON FUNCTION idempotency.unreported_in IS 'Internal: what in one charge no settlement file has reported.';

CREATE VIEW idempotency.settlement_deadlines AS
SELECT name AS acquirer, coalesce(settlement_delay, '3 days') AS delay, last_import
FROM idempotency.acquirers a,
     LATERAL (SELECT max(imported_at) FROM idempotency.settlement_files WHERE acquirer = a.name) files (last_import)
WHERE settlement_delay IS NOT NULL OR last_import IS NOT NULL;
COMMENT ON VIEW idempotency.settlement_deadlines IS 'Internal: the acquirers that are reconciled, and how long each may take.';

CREATE FUNCTION idempotency.overdue_charges(the_acquirer text, delay interval)
RETURNS TABLE (scope text, charge_id text, currency text, captured bigint, unreported_since timestamptz)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp ROWS 10 AS $$
DECLARE
  horizon CONSTANT timestamptz := clock_timestamp() - delay;
BEGIN
  RETURN QUERY SELECT c.scope, c.charge_id COLLATE "default", c.currency, c.captured, c.unreported_since
               FROM idempotency.charges c WHERE c.acquirer = the_acquirer AND c.unreported_since <= horizon;
END
$$;
COMMENT ON FUNCTION idempotency.overdue_charges IS 'Internal: the charges with money that no file has reported in time.';

CREATE VIEW idempotency.discrepancies AS
SELECT d.kind, d.acquirer, d.scope, d.charge_id, d.reference AS acquirer_ref, l.currency, d.expected,
       l.amount AS reported, f.name AS file, d.line, d.file_id, l.type, d.found_at AS since
FROM idempotency.line_discrepancies d
JOIN idempotency.settlement_lines l USING (file_id, line)
JOIN idempotency.settlement_files f USING (file_id)
-- A line whose charge was merely busy is matched long before this.
WHERE d.accepted_because IS NULL AND (d.kind <> 'not_reconciled' OR d.found_at < clock_timestamp() - interval '15 minutes')
UNION ALL
SELECT u.kind, a.acquirer, c.scope, c.charge_id, u.acquirer_ref, c.currency, u.amount, NULL, NULL, NULL, NULL, NULL, u.since + a.delay
FROM idempotency.settlement_deadlines a,
     idempotency.overdue_charges(a.acquirer, a.delay) c,
     idempotency.unreported_in(c.scope, c.charge_id) u
WHERE u.since <= clock_timestamp() - a.delay
  -- A line with the wrong amount has reported it, and is a discrepancy already.
  AND NOT EXISTS (SELECT FROM idempotency.line_discrepancies d
                  WHERE (d.scope, d.charge_id, d.entry) = (c.scope, c.charge_id, u.entry));
COMMENT ON VIEW idempotency.discrepancies IS 'Where our books and the settlement files differ.';

CREATE FUNCTION @extschema@.idem_settlement_import(acquirer text, file anycompatible, format text = NULL, name text = NULL)
RETURNS TABLE (outcome text, file_id bigint, lines bigint, new_lines bigint)
LANGUAGE c SECURITY DEFINER ROWS 1 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_settlement_import IS 'Imports a settlement file, whole or not at all.';

CREATE FUNCTION @extschema@.idem_reconcile(acquirer text = NULL) RETURNS TABLE (kind text, count bigint)
LANGUAGE c SECURITY DEFINER ROWS 9 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_reconcile IS 'Matches the new lines, and counts the open discrepancies by kind.';

CREATE FUNCTION idempotency.reconcile_new_lines(batch_size int, set_aside boolean = false) RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'idem_reconcile_new_lines';
COMMENT ON FUNCTION idempotency.reconcile_new_lines IS 'Internal: matches, or sets aside, one batch of new lines. True if more is due.';

CREATE FUNCTION idempotency.recheck_discrepancies(batch_size int) RETURNS boolean
LANGUAGE c AS 'MODULE_PATHNAME', 'idem_recheck_discrepancies';
COMMENT ON FUNCTION idempotency.recheck_discrepancies IS 'Internal: matches one batch of discrepancies again. True if more is due.';

CREATE FUNCTION idempotency.is_from_a_file(event text, parent int) RETURNS boolean
LANGUAGE c IMMUTABLE AS 'MODULE_PATHNAME', 'idem_is_from_a_file';
COMMENT ON FUNCTION idempotency.is_from_a_file IS 'Internal: whether a history entry came from a settlement file.';
