# Two refunds of 60 from a capture of 100.
#
# Each race runs at all three isolation levels. A step that begins a transaction also takes its snapshot.

setup {
  DO $$ BEGIN
    PERFORM idem_charge_create('s', 'c', 100, 'USD');
    PERFORM idem_charge_transition('s', 'c', 'authorized', 'a');
    PERFORM idem_charge_transition('s', 'c', 'captured', 'c');
  END $$;
}
teardown { TRUNCATE idempotency.charges, idempotency.charge_history; }

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step a_refund { SELECT outcome, state FROM idem_charge_transition('s', 'c', 'refund', 'r1', 60); }
step a_rollback { ROLLBACK; }
step a_commit { COMMIT; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step b_refund { SELECT outcome, state FROM idem_charge_transition('s', 'c', 'refund', 'r2', 60); }
step b_same { SELECT outcome, state FROM idem_charge_transition('s', 'c', 'refund', 'r1', 60); }
step b_commit { COMMIT; }
step b_lookup { SELECT refund_pending, version FROM idem_charge_lookup('s', 'c'); }

# The second waits, and is rejected: at once, or when retried after 40001.
permutation a_rc b_rc a_refund b_refund a_commit b_commit b_refund b_lookup
permutation a_rr b_rr a_refund b_refund a_commit b_commit b_refund b_lookup
permutation a_ser b_ser a_refund b_refund a_commit b_commit b_refund b_lookup

# The same refund twice is one refund.
permutation a_rc b_rc a_refund b_same a_commit b_commit b_same b_lookup
permutation a_rr b_rr a_refund b_same a_commit b_commit b_same b_lookup
permutation a_ser b_ser a_refund b_same a_commit b_commit b_same b_lookup

# A rollback leaves the money for the other.
permutation a_rc b_rc a_refund b_refund a_rollback b_commit b_lookup
permutation a_rr b_rr a_refund b_refund a_rollback b_commit b_lookup
permutation a_ser b_ser a_refund b_refund a_rollback b_commit b_lookup
