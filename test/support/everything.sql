-- Puts a row in every table, and gives out every access level, for the tests that must lose nothing.
SELECT 'CREATE ROLE ' || name FROM unnest('{shop_app, shop_support, shop_admin}'::text[]) name
WHERE to_regrole(name) IS NULL \gexec
SELECT idem_grant('shop_app'), idem_grant('shop_support', 'support'), idem_grant('shop_admin', 'admin');
GRANT SELECT ON idempotency.key_stats TO shop_app;
SELECT idem_once('queue', 'message');
SELECT idem_complete('alice', 'k', token, '\x00ff'::bytea) FROM idem_claim('alice', 'k', 'request', trace_id => 't');
INSERT INTO idempotency.acquirers (name, currencies) VALUES ('bank', '{USD}');
SELECT idem_charge_create('shop', 'c', 100, 'USD'), idem_trace_note('t', 'checked');
SELECT idem_charge_transition('shop', 'c', 'authorize', 'a');
SELECT idem_attempt_begin('shop', 'c', 'a');
SELECT idem_charge_transition('shop', 'early', 'captured', 'c');
SELECT idem_charge_changes('shipping');
INSERT INTO idempotency.webhook_schemes (name, header) VALUES ('github', 'X-Edited');
INSERT INTO idempotency.webhook_endpoints (name, scheme) VALUES ('hook', 'adyen');
SELECT idem_webhook_rotate('hook', '00112233445566778899AABBCCDDEEFF');
SELECT idem_webhook_receive('hook', '{}', '{"notificationItems": [{"NotificationRequestItem": {
  "eventCode": "CAPTURE", "success": "true", "pspReference": "CAP1", "originalReference": "PAY1",
  "merchantAccountCode": "Shop", "amount": {"value": 1000, "currency": "EUR"},
  "additionalData": {"hmacSignature": "mhSMYw/2wNbnFNFY+t28nFNyMah9oi+wSzUBmkobTXo="}}}]}');
INSERT INTO idempotency.settlement_formats (name) VALUES ('own');
SELECT idem_settlement_import('bank', E'reference,type,amount,currency,date\nx,capture,1,USD,2027-01-04');
SELECT idem_reconcile();
