-- Every scheme verifies what it should, and nothing else.
\i sql/webhook_helpers.psql
INSERT INTO idempotency.webhook_schemes (name, header, prefix, secret_encoding, timestamp_header, signed_text)
VALUES ('acme', 'X-Acme', 'v0=', 'hex', 'X-Time', 'v0:{timestamp}:{body}');
CREATE TABLE vectors (scheme, secret, other_secret, headers) AS VALUES
  ('stripe', 'key', 'kez', jsonb_build_object('STRIPE-signature', 't=1000,v0=00,v1=00, v1=' || test.mac('1000.body', 'key'))),
  ('standard_webhooks', 'whsec_a2V5', 'whsec_a2V6', jsonb_build_object('webhook-id', 'm', 'webhook-timestamp', '1000',
    'webhook-signature', 'v1,AAAA v1a,AAAA v1,' || test.mac('m.1000.body', 'key', 'base64'))),
  ('standard_webhooks', 'a2V5', 'a2V6', jsonb_build_object('svix-id', 'm', 'svix-timestamp', '1000',
    'svix-signature', 'v1,' || test.mac('m.1000.body', 'key', 'base64'))),
  ('github', 'key', 'kez', jsonb_build_object('x-hub-signature-256', ARRAY['x', 'sha256=' || test.mac('body', 'key')])),
  ('shopify', 'key', 'kez', jsonb_build_object('X-Shopify-Hmac-Sha256', test.mac('body', 'key', 'base64'))),
  ('checkout', 'key', 'kez', jsonb_build_object('Cko-Signature', upper(test.mac('body', 'key')))),
  ('paytabs', 'key', 'kez', jsonb_build_object('Signature', test.mac('body', 'key'))),
  ('square', 'key', 'kez', jsonb_build_object('x-square-hmacsha256-signature', test.mac('/urlbody', 'key', 'base64'))),
  ('acme', '6b6579', '6b657a', jsonb_build_object('X-Time', '1000', 'X-Acme', 'v0=' || test.mac('v0:1000:body', 'key')));
SELECT scheme, string_agg(change, ', ') FILTER (WHERE idem_webhook_verify(scheme, key, headers, body, url, to_timestamp(at)) = 'ok')
FROM vectors, LATERAL (VALUES ('as signed', secret, 'body', '/url', 1300), ('body', secret, 'body ', '/url', 1000),
  ('secret', other_secret, 'body', '/url', 1000), ('url', secret, 'body', '/other', 1000),
  ('late', secret, 'body', '/url', 1301), ('early', secret, 'body', '/url', 699)) tried (change, key, body, url, at)
GROUP BY scheme, secret ORDER BY scheme, secret;
SELECT idem_webhook_verify(scheme, secret, headers, 'body') FROM vectors WHERE scheme = 'square';

-- Malformed headers have a reason.
SELECT idem_webhook_verify('stripe', 'key', jsonb_build_object('Stripe-Signature', format(header, test.mac('1000.body', 'key'))),
                           'body', at => to_timestamp(1000))
FROM unnest(ARRAY['', 't=1000,v0=%s', 'v1=%s', 't=-1,v1=%s', 't=1000,t=1001,v1=%s', 't=1000,v1=%s0', 't=1000,v1=']) header;
SELECT DISTINCT test.receive('stripe', headers, NULL) FROM unnest('{NULL, [], 1, "{\"Stripe-Signature\": {}}"}'::jsonb[]) headers;
SELECT DISTINCT test.receive('adyen', NULL, body) FROM unnest(ARRAY[NULL, '', '{', '[]', '{"notificationItems": []}']) body;
SELECT test.try($$SELECT idem_webhook_receive('stripe', '{}', '{}'::jsonb)$$);
SELECT test.try($$SELECT idem_webhook_receive('nowhere', '{}', '')$$);
SELECT test.try($$SELECT idem_webhook_verify('strip', 'key', '{}', '')$$);
INSERT INTO idempotency.webhook_schemes (name, header, timestamp_header) VALUES ('unsigned_time', 'X', 'T');
SELECT count(*) FROM idempotency.webhook_events;
