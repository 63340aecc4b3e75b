# Twin deliveries, and a delivery that races the transaction which records its reference.

setup {
  CREATE EXTENSION pgcrypto;
  INSERT INTO idempotency.webhook_endpoints (name, scheme) VALUES ('e', 'stripe');
  CREATE FUNCTION deliver() RETURNS text LANGUAGE sql RETURN (
    SELECT outcome
    FROM concat(json_build_object('id', 'evt_1', 'type', 'payment_intent.succeeded', 'data', json_build_object('object',
           json_build_object('id', 'pi_1', 'capture_method', 'manual', 'amount_received', 100, 'currency', 'usd')))) body,
         floor(extract(epoch FROM now())) t, encode(hmac(t || '.' || body, 'key', 'sha256'), 'hex') mac,
         idem_webhook_receive('e', jsonb_build_object('Stripe-Signature', format('t=%s,v1=%s', t, mac)), body));
  DO $$ BEGIN PERFORM idem_webhook_rotate('e', 'key'), idem_charge_create('s', 'c', 100, 'USD'); END $$;
}
teardown {
  DROP FUNCTION deliver;
  DROP EXTENSION pgcrypto;
  DELETE FROM idempotency.webhook_endpoints;
  TRUNCATE idempotency.charges, idempotency.charge_history, idempotency.webhook_events, idempotency.waiting_facts;
}

session a
step a_begin { BEGIN; }
step a_record { SELECT state FROM idem_charge_transition('s', 'c', 'authorized', 'a', acquirer_ref => 'pi_1'); }
step a_deliver { SELECT deliver(); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step b_deliver { SELECT deliver(); }
step b_commit { COMMIT; }
step b_record { SELECT state FROM idem_charge_transition('s', 'c', 'authorized', 'a', acquirer_ref => 'pi_1'); }
step b_maintain { CALL idem_maintain(); }
step b_books { SELECT state, captured, (SELECT count(*) FROM idempotency.waiting_facts) AS waiting FROM idempotency.charges; }

# A twin waits, so its answer is safe to acknowledge.
permutation a_record a_begin a_deliver b_deliver a_commit b_books
permutation a_record a_begin a_deliver b_deliver a_rollback b_books
permutation a_record a_begin a_deliver b_rr b_deliver a_commit b_commit b_deliver b_books

# Neither sees the other, so housekeeping brings them together.
permutation a_begin a_record b_deliver a_commit b_books b_maintain b_books
permutation a_begin a_deliver b_record a_commit b_books b_maintain b_books
