# A void against a capture.
#
# Each race runs at all three isolation levels. A step that begins a transaction also takes its snapshot.

setup {
  DO $$ BEGIN
    PERFORM idem_charge_create('s', 'c', 100, 'USD');
    PERFORM idem_charge_transition('s', 'c', 'authorized', 'a');
  END $$;
}
teardown { TRUNCATE idempotency.charges, idempotency.charge_history; }

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step a_void { SELECT outcome, state FROM idem_charge_transition('s', 'c', 'void', 'v'); }
step a_commit { COMMIT; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step b_capture { SELECT outcome, state FROM idem_charge_transition('s', 'c', 'capture', 'c'); }
step b_captured { SELECT outcome, state FROM idem_charge_transition('s', 'c', 'captured', acquirer_ref => 'ch_1'); }
step b_commit { COMMIT; }
step b_lookup { SELECT state, captured FROM idem_charge_lookup('s', 'c'); }

# The void is first, so the capture is rejected.
permutation a_rc b_rc a_void b_capture a_commit b_commit b_capture b_lookup
permutation a_rr b_rr a_void b_capture a_commit b_commit b_capture b_lookup
permutation a_ser b_ser a_void b_capture a_commit b_commit b_capture b_lookup

# The capture is first, so the void is rejected.
permutation a_rc b_rc b_capture a_void b_commit a_commit a_void b_lookup
permutation a_rr b_rr b_capture a_void b_commit a_commit a_void b_lookup
permutation a_ser b_ser b_capture a_void b_commit a_commit a_void b_lookup

# A capture that the acquirer has made stands.
permutation a_rc b_rc a_void b_captured a_commit b_commit b_captured b_lookup
permutation a_rr b_rr a_void b_captured a_commit b_commit b_captured b_lookup
permutation a_ser b_ser a_void b_captured a_commit b_commit b_captured b_lookup
