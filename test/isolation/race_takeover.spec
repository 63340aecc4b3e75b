# An owner's lease has run out, and it races with a successor.
#
# Each race runs at all three isolation levels. A step that begins a transaction also takes its snapshot.

setup {
  CREATE TABLE owner AS SELECT token FROM idem_claim('s', 'k', 'request', lease => '1 microsecond');
  CREATE TABLE payments (amount int);
}
teardown { DROP TABLE owner, payments; TRUNCATE idempotency.keys; }

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step a_pay { INSERT INTO payments VALUES (100); }
step a_complete { SELECT idem_complete('s', 'k', token, 'from a') FROM owner; }
step a_release { SELECT idem_release('s', 'k', token, true) FROM owner; }
step a_extend { SELECT idem_extend('s', 'k', token) FROM owner; }
step a_claim { SELECT outcome, attempt, response FROM idem_claim('s', 'k', 'request'); }
step a_payments { SELECT count(*) FROM payments; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step b_claim { SELECT outcome, attempt, response FROM idem_claim('s', 'k', 'request'); }
step b_finish { SELECT outcome, idem_complete('s', 'k', token, 'from b') FROM idem_claim('s', 'k', 'request'); }
step b_lookup { SELECT state, attempt, response FROM idem_lookup('s', 'k'); }
step b_commit { COMMIT; }
step b_rollback { ROLLBACK; }

# The completion comes first: no takeover.
permutation a_rc b_rc a_complete b_claim a_commit b_claim b_commit b_claim
permutation a_rr b_rr a_complete b_claim a_commit b_claim b_commit b_claim
permutation a_ser b_ser a_complete b_claim a_commit b_claim b_commit b_claim

# The completion rolls back: the takeover goes ahead.
permutation a_rc b_rc a_complete b_claim a_rollback b_claim b_commit
permutation a_rr b_rr a_complete b_claim a_rollback b_claim b_commit
permutation a_ser b_ser a_complete b_claim a_rollback b_claim b_commit

# The takeover comes first: the late owner waits, raises, and loses its writes.
permutation a_rc b_rc a_pay b_finish a_complete b_commit a_commit a_payments b_lookup
permutation a_rr b_rr a_pay b_finish a_complete b_commit a_commit a_payments b_lookup
permutation a_ser b_ser a_pay b_finish a_complete b_commit a_commit a_payments b_lookup

# The takeover rolls back: the owner completes.
permutation a_rc b_rc b_claim a_complete b_rollback a_commit b_lookup
permutation a_rr b_rr b_claim a_complete b_rollback a_commit b_lookup
permutation a_ser b_ser b_claim a_complete b_rollback a_commit b_lookup

# A late owner whose snapshot still shows its own token can't free the successor's key.
permutation a_rc b_claim a_release a_commit b_lookup
permutation a_rr b_claim a_release a_commit b_lookup
permutation a_ser b_claim a_release a_commit b_lookup

# A heartbeat comes first: no takeover, even from an older snapshot.
permutation a_rc b_rc a_extend b_claim a_commit b_claim b_commit
permutation a_rr b_rr a_extend b_claim a_commit b_claim b_commit
permutation a_ser b_ser a_extend b_claim a_commit b_claim b_commit

# Two successors: one takes over.
permutation a_rc b_rc a_claim b_claim a_commit b_claim b_commit b_lookup
permutation a_rr b_rr a_claim b_claim a_commit b_claim b_commit b_lookup
permutation a_ser b_ser a_claim b_claim a_commit b_claim b_commit b_lookup
