# The sweeper and a claim meet on an expired key.
#
# Each race runs at all three isolation levels. A step that begins a transaction also takes its snapshot.

setup {
  SELECT idem_once('s', 'k', '1 microsecond');
}
teardown { TRUNCATE idempotency.keys; }

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step a_sweep { SELECT idem_expire(); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step b_claim { SELECT outcome, attempt, response FROM idem_claim('s', 'k', 'request'); }
step b_lookup { SELECT state, attempt, response FROM idem_lookup('s', 'k'); }
step b_commit { COMMIT; }

# The row vanishes under the claim, which succeeds. (*) marks a claim that polls, which the tester cannot see.
permutation a_rc b_rc a_sweep b_claim(*) a_commit b_commit b_lookup
permutation a_rc b_rr a_sweep b_claim(*) a_commit b_commit b_lookup
permutation a_rc b_ser a_sweep b_claim(*) a_commit b_commit b_lookup

# The sweep rolls back.
permutation a_rc b_rc a_sweep b_claim(*) a_rollback b_commit b_lookup
permutation a_rr b_rr a_sweep b_claim(*) a_rollback b_commit b_lookup
permutation a_ser b_ser a_sweep b_claim(*) a_rollback b_commit b_lookup

# The claim's snapshot still shows the swept row.
permutation b_rc a_sweep b_claim b_lookup b_commit
permutation b_rr a_sweep b_claim b_lookup b_commit
permutation b_ser a_sweep b_claim b_lookup b_commit

# The sweeper neither waits for a key that is being reused nor deletes it.
permutation a_rc b_rc b_claim a_sweep b_commit a_sweep a_commit b_lookup
permutation a_rr b_rr b_claim a_sweep b_commit a_sweep a_commit b_lookup
permutation a_ser b_ser b_claim a_sweep b_commit a_sweep a_commit b_lookup
