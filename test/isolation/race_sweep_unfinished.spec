# The sweeper meets an unfinished key that is past its ttl and its lease, and must spare it.
#
# Each race runs at all three isolation levels. A step that begins a transaction also takes its snapshot.

setup {
  CREATE TABLE owner AS SELECT token FROM idem_claim('s', 'k', 'request', ttl => '1 microsecond', lease => '1 microsecond');
}
teardown { DROP TABLE owner; TRUNCATE idempotency.keys; }

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step a_sweep { SELECT idem_expire(); }
step a_commit { COMMIT; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step b_claim { SELECT outcome, attempt, response FROM idem_claim('s', 'k', 'request'); }
step b_extend { SELECT idem_extend('s', 'k', token) FROM owner; }
step b_release { SELECT idem_release('s', 'k', token) FROM owner; }
step b_lookup { SELECT state, attempt, response FROM idem_lookup('s', 'k'); }
step b_commit { COMMIT; }

# The sweep comes first.
permutation a_rc b_rc a_sweep b_extend a_commit b_commit b_lookup
permutation a_rr b_rr a_sweep b_extend a_commit b_commit b_lookup
permutation a_ser b_ser a_sweep b_extend a_commit b_commit b_lookup

# The same, for a release.
permutation a_rc b_rc a_sweep b_release a_commit b_commit b_lookup
permutation a_rr b_rr a_sweep b_release a_commit b_commit b_lookup
permutation a_ser b_ser a_sweep b_release a_commit b_commit b_lookup

# The sweeper is no owner: a successor waits for it instead of answering in_progress.
permutation a_rc b_rc a_sweep b_claim(*) a_commit b_commit b_claim
permutation a_rr b_rr a_sweep b_claim(*) a_commit b_commit b_claim
permutation a_ser b_ser a_sweep b_claim(*) a_commit b_commit b_claim

# The owner comes first, and the sweeper doesn't wait.
permutation b_rc b_extend a_sweep b_release a_sweep b_commit a_sweep b_lookup
permutation b_rr b_extend a_sweep b_release a_sweep b_commit a_sweep b_lookup
permutation b_ser b_extend a_sweep b_release a_sweep b_commit a_sweep b_lookup
