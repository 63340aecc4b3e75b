-- Duplicates, overlaps, other ways of saving, and broken files.
\i sql/settlement_helpers.psql
\set VERBOSITY terse
SELECT * FROM test.import('a,capture,1249.99,USD,2027-01-04', 'b,capture,18.600,KWD,2027-01-25', 'c,refund,80,JPY,2027-01-04');
TABLE test.last_file;

-- A duplicate has the same amounts, currencies and times.
SELECT way, outcome FROM (VALUES
  ('windows', E'\uFEFFReference,TYPE,Amount,Currency,Date\r\n\r\na,Capture,"$1,249.99",usd,1/4/2027\r\nb,CAPTURE,18.6,kwd,1/25/2027\r\nc,Refund,(80),jpy,1/4/2027\r\n'),
  ('german', E'Januar\n\nreference;type;amount;currency;date\na;capture;1.249,99;USD;04.01.2027\nb;capture;18,600;KWD;25.01.2027\nc;refund;-80,00;JPY;04.01.2027\nTotal;;1.188,59;;'),
  ('tabs', E'date\tcurrency\tamount\ttype\treference\r4 Jan 2027\tJPY\t80\trefund\tc\r25-Jan-27\tKWD\t18.600\tcapture\tb\rJan 4, 2027\tUSD\t1 249.99\tcapture\ta\u00a0'),
  ('sorted', E'a,capture,1249.99,USD,2027-01-04\nb,capture,18.600,KWD,2027-01-25\nreference,type,amount,currency,date\nc,refund,80,JPY,2027-01-04')
) saved (way, file), idem_settlement_import('bank', convert_to(file, 'UTF8'));

-- Overlaps count a line once, but one that a file repeats counts twice. Each acquirer has its own.
SELECT * FROM test.import('c,refund,80,JPY', 'd,capture,1.00,USD');
SELECT * FROM test.import('d,capture,1.00,USD', 'd,capture,1.00,USD');
SELECT * FROM test.import('d,capture,1.00,USD');
SELECT new_lines FROM idem_settlement_import('adyen', E'reference,type,amount,currency,date\nd,capture,1.00,USD,2027-01-04', 'generic');

-- Each follows a good line, which is not imported either.
SELECT test.try(format('SELECT test.import(%L, %L)', 'good,capture,5,USD', line)) FROM unnest(ARRAY[
  'x,capture,abc,USD', 'x,capture,,USD', 'x,capture,1.5,JPY', 'x,capture,"1,234",KWD', 'x,capture,1.234,USD',
  'x,fee,12.000,JPY', 'x,capture,1,ZZZ', 'x,capture,1.25E+03,USD', 'x,capture,99999999999999999999,USD', ',capture,1,USD',
  'x,,1,USD', '4.5E+15,capture,1,USD', 'x,capture,1,USD,2027-02-30', 'x,capture,1,USD,today', 'x,capture,1,USD,01/02/2027',
  'x,capture,1,USD,27-01-04', 'x,capture,1,234.50,USD,2027-01-04', '"x,capture,1,USD']) line;
SELECT idem_settlement_import('bank', E'reference,type,currency,date\n');
SELECT idem_settlement_import('nobody', 'x');
SELECT reference, count(*) FROM idempotency.settlement_lines GROUP BY 1 ORDER BY 1;
SELECT count(*) FROM idempotency.settlement_files;
