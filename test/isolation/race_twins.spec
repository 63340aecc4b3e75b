# Two callers claim one new key.
#
# Each race runs at all three isolation levels. A step that begins a transaction also takes its snapshot.

teardown { TRUNCATE idempotency.keys; }

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step a_claim { SELECT outcome, attempt, response FROM idem_claim('s', 'k', 'request'); }
step a_finish { SELECT outcome, idem_complete('s', 'k', token, 'from a') FROM idem_claim('s', 'k', 'request'); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step b_claim { SELECT outcome, attempt, response FROM idem_claim('s', 'k', 'request'); }
step b_other { SELECT outcome, attempt, response FROM idem_claim('s', 'k', 'other'); }
step b_lookup { SELECT state, attempt, response FROM idem_lookup('s', 'k'); }
step b_commit { COMMIT; }

# An uncommitted owner gives in_progress at once, whatever the request. After it commits: replay, or 40001.
permutation a_rc b_rc a_finish b_claim b_other b_lookup a_commit b_claim b_commit b_claim
permutation a_rr b_rr a_finish b_claim b_other b_lookup a_commit b_claim b_commit b_claim
permutation a_ser b_ser a_finish b_claim b_other b_lookup a_commit b_claim b_commit b_claim

# A rollback leaves the key free, even for another request.
permutation a_rc b_rc a_finish b_claim a_rollback b_other b_commit b_lookup
permutation a_rr b_rr a_finish b_claim a_rollback b_other b_commit b_lookup
permutation a_ser b_ser a_finish b_claim a_rollback b_other b_commit b_lookup

# A claim that committed after the snapshot still has one owner.
permutation b_rc a_claim b_claim b_other b_commit
permutation b_rr a_claim b_claim b_other b_commit
permutation b_ser a_claim b_claim b_other b_commit
