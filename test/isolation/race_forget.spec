# A key is forgotten while others use it.
#
# Each race runs at all three isolation levels. A step that begins a transaction also takes its snapshot.

setup {
  CREATE TABLE owner AS SELECT token FROM idem_claim('s', 'k', 'request', lease => '1 microsecond');
}
teardown { DROP TABLE owner; TRUNCATE idempotency.keys; }

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step a_forget { SELECT idem_forget('s', 'k'); }
step a_forget_scope { SELECT idem_forget_scope('s'); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step b_claim { SELECT outcome, attempt, response FROM idem_claim('s', 'k', 'request'); }
step b_complete { SELECT idem_complete('s', 'k', token) FROM owner; }
step b_lookup { SELECT state, attempt, response FROM idem_lookup('s', 'k'); }
step b_commit { COMMIT; }

# Until the forgetting commits, nobody takes the key. Then it is new.
permutation a_rc b_rc a_forget b_claim a_commit b_claim b_commit b_lookup
permutation a_rc b_rr a_forget b_claim a_commit b_claim b_commit b_lookup
permutation a_rc b_ser a_forget b_claim a_commit b_claim b_commit b_lookup

# The forgetting rolls back.
permutation a_rc b_rc a_forget_scope b_claim a_rollback b_claim b_commit
permutation a_rr b_rr a_forget_scope b_claim a_rollback b_claim b_commit
permutation a_ser b_ser a_forget_scope b_claim a_rollback b_claim b_commit

# The owner waits, and finds its key gone.
permutation a_rc b_rc a_forget b_complete a_commit b_commit b_lookup
permutation a_rr b_rr a_forget b_complete a_commit b_commit b_lookup
permutation a_ser b_ser a_forget b_complete a_commit b_commit b_lookup

# Forgetting waits for an uncommitted takeover.
permutation a_rc b_rc b_claim a_forget b_commit a_commit b_lookup
permutation a_rr b_rr b_claim a_forget b_commit a_commit b_lookup
permutation a_ser b_ser b_claim a_forget b_commit a_commit b_lookup

# Forgetting a scope does too, or raises 40001.
permutation a_rc b_rc b_claim a_forget_scope b_commit a_commit b_lookup
permutation a_rr b_rr b_claim a_forget_scope b_commit a_commit b_lookup
permutation a_ser b_ser b_claim a_forget_scope b_commit a_commit b_lookup
