-- Each format gives exact amounts, and its lines find their operations.
\i sql/settlement_helpers.psql
\set VERBOSITY terse

-- Adyen: gross, not net; an automatic capture's Modification Reference is one that we never saw.
CALL test.paid('adyen', 'a1', auto => true);
CALL test.paid('adyen', 'a2', '{captured @cap2, refunded @ref2 40, disputed @cb2 60}');
SELECT lines FROM idem_settlement_import('adyen',
'Type,Psp Reference,Modification Reference,Creation Date,TimeZone,Gross Currency,Gross Debit (GC),Gross Credit (GC),Net Currency,Net Debit (NC),Net Credit (NC)
Settled,pay_a1,unseen,2027-01-04 10:00:00,CET,USD,,1.00,EUR,,0.85
Settled,pay_a2,cap2,2027-01-04 10:00:00,PST,USD,,1,EUR,,0.85
Refunded,pay_a2,ref2,2027-07-04 10:00:00,CEST,USD,0.40,,EUR,0.37,
Chargeback,pay_a2,cb2,2027-01-04 10:00:00,GMT+1,USD,0.60,,EUR,7.50,
Fee,,Transaction Fees,2027-01-04 10:00:00,UTC,,,,EUR,0.125,
MerchantPayout,,"Batch 3, shop",2027-01-04 10:00:00,UTC,,,,EUR,1200.50,');
TABLE test.last_file;

-- Stripe: the customer's amount, and rows that name only ch_.
CALL test.paid('stripe', 's1', '{refunded @re_1 25}', auto => true);
CALL test.paid('stripe', 's2', '{captured c, refunded @re_2 30}', authorization_id => 'ch_2');
SELECT lines FROM idem_settlement_import('stripe',
'source_id,payment_intent_id,reporting_category,created_utc,gross,currency,customer_facing_amount,customer_facing_currency
ch_1,pay_s1,charge,2027-01-04 10:00:00,0.91,eur,1.00,usd
re_1,pay_s1,refund,2027-01-04 11:00:00,-0.23,eur,-0.25,usd
,,fee,2027-01-04 12:00:00,-80,jpy,,');
TABLE test.last_file;
SELECT lines FROM idem_settlement_import('stripe', 'charge_id,reporting_category,created,gross,currency
ch_2,charge,2027-01-05,1.00,usd
ch_2,refund,2027-01-05,-0.30,usd');

-- Checkout names only the payment, so amounts tell its captures apart.
CALL test.paid('checkout', 'k');
SELECT outcome FROM (VALUES ('c1', 30), ('c2', 40), ('c3', 30)) part (ref, amount),
  unnest('{capture, captured}'::text[]) event, idem_charge_transition('s', 'k', event, ref, amount, final => false);
SELECT lines FROM idem_settlement_import('checkout',
'Type,Payment ID,Processed On,Holding Currency,Net In Holding Currency,Processing Currency,Gross In Processing Currency
Charge,pay_k,2027-01-04T10:00:00.000,GBP,0.29,USD,0.4
Charge,pay_k,2027-01-04T10:00:00.000,GBP,0.21,USD,0.3
Charge,pay_k,2027-01-04T10:00:00.000,GBP,0.21,USD,0.3
Charge,pay_x,2027-01-04T10:00:00.000,GBP,-0.25,USD,0
Account Updater,pay_y,2027-01-04T10:00:00.000,GBP,-0.2,,0.00');
TABLE test.last_file;

UPDATE idempotency.acquirers SET settlement_delay = '1 microsecond';
SELECT * FROM idem_reconcile();
TABLE test.settled;

-- A file with only the second capture leaves the first one missing.
CALL test.paid('bank', 'm');
SELECT outcome FROM (VALUES ('c1', 30), ('c2', 70)) part (ref, amount),
  unnest('{capture, captured}'::text[]) event, idem_charge_transition('s', 'm', event, ref, amount, final => false);
SELECT * FROM test.import('pay_m,capture,0.70,USD');
SELECT * FROM idem_reconcile('bank');
TABLE test.open;

-- One row adds a format. What it declares settles what would be ambiguous.
INSERT INTO idempotency.settlement_formats (name, reference_columns, amount_columns, capture_types, decimal_mark, date_order)
VALUES ('own', '{Beleg}', '{Betrag}', '{Zahlung}', ',', 'MDY');
SELECT lines FROM idem_settlement_import('bank', 'Beleg;type;Betrag;currency;date
z1;Zahlung;1,234;KWD;01/02/2027
z2;Zahlung;1.234;EUR;01/02/2027', 'own');
TABLE test.last_file;
SELECT lines FROM idem_settlement_import('bank', 'x', 'other');
