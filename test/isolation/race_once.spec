# Two consumers get one message. False allows an acknowledgement, so it must wait for the twin.
#
# Each race runs at all three isolation levels. A step that begins a transaction also takes its snapshot.

teardown { TRUNCATE idempotency.keys; }

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step a_once { SELECT idem_once('s', 'k'); }
step a_claim { SELECT outcome, attempt, response FROM idem_claim('s', 'k', 'request'); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step b_once { SELECT idem_once('s', 'k'); }
step b_commit { COMMIT; }

# The twin commits: false, or 40001.
permutation a_rc b_rc a_once b_once a_commit b_commit b_once
permutation a_rr b_rr a_once b_once a_commit b_commit b_once
permutation a_ser b_ser a_once b_once a_commit b_commit b_once

# The twin rolls back: true.
permutation a_rc b_rc a_once b_once a_rollback b_commit b_once
permutation a_rr b_rr a_once b_once a_rollback b_commit b_once
permutation a_ser b_ser a_once b_once a_rollback b_commit b_once

# The twin commits a claim that it hasn't finished: an error.
permutation a_rc b_rc a_claim b_once a_commit b_commit
permutation a_rr b_rr a_claim b_once a_commit b_commit
permutation a_ser b_ser a_claim b_once a_commit b_commit
