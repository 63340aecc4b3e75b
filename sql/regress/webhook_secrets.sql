-- Rotation, secrets that don't fit, and who may do what.
\i sql/webhook_helpers.psql
\i sql/access_helpers.psql
CREATE VIEW working AS SELECT string_agg(secret, ' ') FROM unnest('{whsec_1, whsec_2, whsec_3}'::text[]) secret
WHERE test.to_stripe('{"id": "e", "type": "ping"}', secret) NOT LIKE 'unverified%';
TABLE working;
SELECT idem_webhook_rotate('stripe', 'whsec_2', '1 hour');
TABLE working;
-- A later rotation never lengthens an overlap.
SELECT idem_webhook_rotate('stripe', 'whsec_3');
TABLE working;
SELECT test.time_until(expires_at) FROM idempotency.webhook_secrets WHERE endpoint = 'stripe' ORDER BY secret;
SELECT idem_webhook_rotate('stripe', 'whsec_2', '0');
TABLE working;
CALL idem_maintain();
SELECT count(*) FROM idempotency.webhook_secrets WHERE endpoint = 'stripe';

INSERT INTO idempotency.webhook_endpoints (name, scheme) VALUES ('standard', 'standard_webhooks'), ('github', 'github');
SELECT test.try(format('SELECT idem_webhook_rotate(%L, %L)', endpoint, secret)) FROM (VALUES
  ('stripe', 'sk_test_1'), ('stripe', E'whsec_1\n'), ('adyen', 'abc'), ('adyen', 'zz'), ('standard', 'whsec_'),
  ('standard', 'whsec_a*b'), ('github', ''), ('github', NULL), ('github', repeat('x', 1025))) bad (endpoint, secret);
SELECT test.receive('github', jsonb_build_object('X-Hub-Signature-256', 'sha256=' || test.mac('', '')), '');

CREATE ROLE regress_app;
CREATE ROLE regress_support;
CREATE ROLE regress_admin;
CREATE ROLE regress_other;
SELECT idem_grant('regress_app'), idem_grant('regress_support', 'support'), idem_grant('regress_admin', 'admin');
INSERT INTO test.actions (action, statement) VALUES
  ('receive', $$SELECT idem_webhook_receive('stripe', '{}', '')$$), ('verify', $$SELECT idem_webhook_verify('github', 'k', '{}', '')$$),
  ('rotate', $$SELECT idem_webhook_rotate('github', 'k')$$), ('secrets', 'TABLE idempotency.webhook_secrets'),
  ('endpoints', 'TABLE idempotency.webhook_endpoints'), ('stats', 'TABLE idempotency.webhook_stats'),
  ('unmatched', 'TABLE idempotency.unmatched_events'), ('bodies', 'TABLE idempotency.webhook_events'),
  ('configure', $$DELETE FROM idempotency.webhook_endpoints WHERE name = 'adyen'$$);
SELECT role, test.allowed(role) FROM unnest('{regress_app, regress_support, regress_admin, regress_other}'::regrole[]) role;
DROP OWNED BY regress_app, regress_support, regress_admin;
DROP ROLE regress_app, regress_support, regress_admin, regress_other;

-- Only one relation holds a secret, as text or as bytes.
ANALYZE idempotency.webhook_secrets;
SELECT oid::regclass FROM pg_class
WHERE (relnamespace = 'idempotency'::regnamespace AND relkind IN ('r', 'v') OR relname = 'pg_stats')
  AND CASE WHEN relkind IN ('r', 'v') THEN query_to_xml(format('SELECT t::text FROM %s t', oid::regclass), false, false, '')::text END
      ~ 'whsec_2|77687365635f32';
