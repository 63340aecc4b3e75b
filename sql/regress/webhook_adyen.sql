-- Adyen's events.
\i sql/webhook_helpers.psql
-- The manual's table, with success "true" and "false".
SELECT code, split_part(test.adyen(test.item(code, 'X', 'Y')), ' ', 2), split_part(test.adyen(test.item(code, 'X', 'Y', success => 'false')), ' ', 2)
FROM unnest('{AUTHORISATION, EXPIRE, CAPTURE, CAPTURE_FAILED, CANCELLATION, TECHNICAL_CANCEL, REFUND, REFUND_FAILED, REFUNDED_REVERSED,
  NOTIFICATION_OF_CHARGEBACK, DISPUTE_OPENED_WITH_CHARGEBACK, CHARGEBACK, CHARGEBACK_REVERSED, ISSUER_RESPONSE_TIMEFRAME_EXPIRED,
  PREARBITRATION_WON, SCHEME_ARBITRATION_WON, SECOND_CHARGEBACK, DISPUTE_DEFENSE_PERIOD_ENDED, PREARBITRATION_LOST,
  SCHEME_ARBITRATION_LOST, REQUEST_FOR_INFORMATION}'::text[]) code;
SELECT test.adyen(test.item('CANCEL_OR_REFUND', 'X1', 'Y', action => 'cancel'), test.item('CANCEL_OR_REFUND', 'X2', 'Y', action => 'refund'));
-- A check of the card is no payment.
SELECT test.adyen(test.item('AUTHORISATION', 'ZERO', '', 0));

-- A capture is acknowledged and refused. The next succeeds, and fails later.
CALL test.charge('c', 'authorize a');
SELECT test.adyen(test.item('AUTHORISATION', 'PAY', '', ours => test.key('c', 'a')::text));
SELECT state FROM test.play('c', 'capture c1');
SELECT test.drive('c', 'c1', 'pending') LIKE 'send B%';
SELECT test.adyen(test.item('CAPTURE', 'c1_at_B', 'PAY', success => 'false')), test.books('c');
SELECT state FROM test.play('c', 'capture c2');
SELECT test.adyen(test.item('CAPTURE', 'C2', 'PAY', ours => test.key('c', 'c2')::text)), test.books('c');
SELECT test.adyen(test.item('CAPTURE_FAILED', 'C2', 'PAY')), test.books('c');

-- An expiry leaves captured money alone, and a second chargeback overrules a win.
CALL test.charge('d', 'authorized a @PAY2');
SELECT outcome FROM idem_charge_transition('s', 'd', 'captured', amount => 60, final => false, acquirer_ref => 'C3');
SELECT test.adyen(test.item('EXPIRE', 'PAY2', '', 40)), test.books('d');
SELECT test.adyen(test.item(code, 'D1', 'PAY2', 60)) FROM unnest('{CHARGEBACK, CHARGEBACK_REVERSED, SECOND_CHARGEBACK}'::text[]) code;

-- Minor units are ISO's, unless the acquirer has its own.
UPDATE idempotency.acquirers SET currency_exponents = '{"ISK": 2, "IDR": 0}', priority = 0 WHERE name = 'B';
CREATE TABLE prices (id, amount, currency, reported) AS VALUES ('dinar', 18600, 'KWD', 18600), ('yen', 80, 'JPY', 80),
  ('krona', 500, 'ISK', 50000), ('inexact', 500, 'ISK', 49950), ('rupiah', 700, 'IDR', 7), ('sen', 750, 'IDR', 8);
SELECT count(*) FROM prices, idem_charge_create('s', id, amount, currency);
SELECT count(*) FROM prices, test.play(id, 'authorize a');
SELECT id, b.amount, b.acquirer_amount,
       test.adyen(test.item('AUTHORISATION', id, '', reported, currency => p.currency, ours => b.provider_key::text))
FROM prices p, idem_attempt_begin('s', id, 'a') b;
