-- After support/everything.sql and any move: what was stored still answers, and new work goes through.
SET ROLE shop_app;
DO $$
BEGIN
  ASSERT (SELECT response_bytes FROM idem_claim('alice', 'k', 'request')) = '\x00ff';
  ASSERT (SELECT outcome FROM idem_claim('alice', 'k', 'another')) = 'mismatch';
  ASSERT NOT idem_once('queue', 'message') AND idem_once('queue', 'next');
  ASSERT (SELECT outcome FROM idem_charge_create('shop', 'c', 100, 'USD')) = 'duplicate';
  ASSERT (SELECT state FROM idem_attempt_finish('shop', 'c', 'a', 1, 'approved', 'payment')) = 'authorized';
  ASSERT NOT has_function_privilege('idem_forget(text, text)', 'EXECUTE');
END
$$;
SET ROLE shop_admin;
DO $$
BEGIN
  ASSERT (SELECT new_lines FROM idem_settlement_import('bank', E'reference,type,amount,currency,date\ny,capture,1,USD,2027-01-05')) = 1;
  ASSERT EXISTS (SELECT FROM idem_trace('t'));
END
$$;
CALL idem_maintain();
