# One capture is reported by its response and by a webhook at once.
#
# Each race runs at all three isolation levels. A step that begins a transaction also takes its snapshot.

setup {
  DO $$ BEGIN
    PERFORM idem_charge_create('s', 'c', 100, 'USD');
    PERFORM idem_charge_transition('s', 'c', 'authorized', 'a');
    PERFORM idem_charge_transition('s', 'c', 'capture', 'c', 40, final => false);
  END $$;
}
teardown { TRUNCATE idempotency.charges, idempotency.charge_history; }

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step a_response { SELECT outcome, state FROM idem_charge_transition('s', 'c', 'captured', 'c', acquirer_ref => 'ch_1'); }
step a_commit { COMMIT; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step b_webhook { SELECT outcome, state FROM idem_charge_transition('s', 'c', 'captured', amount => 40, acquirer_ref => 'ch_1'); }
step b_commit { COMMIT; }
step b_lookup { SELECT captured, needs_review, version FROM idem_charge_lookup('s', 'c'); }

# The response is first.
permutation a_rc b_rc a_response b_webhook a_commit b_commit b_webhook b_lookup
permutation a_rr b_rr a_response b_webhook a_commit b_commit b_webhook b_lookup
permutation a_ser b_ser a_response b_webhook a_commit b_commit b_webhook b_lookup

# The webhook is first.
permutation a_rc b_rc b_webhook a_response b_commit a_commit a_response b_lookup
permutation a_rr b_rr b_webhook a_response b_commit a_commit a_response b_lookup
permutation a_ser b_ser b_webhook a_response b_commit a_commit a_response b_lookup
