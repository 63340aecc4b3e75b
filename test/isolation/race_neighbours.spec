# Different keys on one index page neither block nor fail each other.
#
# Each race runs at all three isolation levels. A step that begins a transaction also takes its snapshot.

teardown { TRUNCATE idempotency.keys; }

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step a_claim { SELECT outcome, attempt, response FROM idem_claim('s', 'k1', 'request'); }
step a_once { SELECT idem_once('s', 'k1'); }
step a_take { SELECT set_config('test.token', token, false) <> '' AS owns FROM idem_claim('s', 'k1', 'request'); }
step a_complete { SELECT idem_complete('s', 'k1', current_setting('test.token')); }
step a_commit { COMMIT; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step b_claim { SELECT outcome, attempt, response FROM idem_claim('s', 'k2', 'request'); }
step b_once { SELECT idem_once('s', 'k2'); }
step b_take { SELECT set_config('test.token', token, false) <> '' AS owns FROM idem_claim('s', 'k2', 'request'); }
step b_complete { SELECT idem_complete('s', 'k2', current_setting('test.token')); }
step b_commit { COMMIT; }

# Claims.
permutation a_rc b_rc a_claim b_claim a_commit b_commit
permutation a_rr b_rr a_claim b_claim a_commit b_commit
permutation a_ser b_ser a_claim b_claim a_commit b_commit

# Messages.
permutation a_rc b_rc a_once b_once b_commit a_commit
permutation a_rr b_rr a_once b_once b_commit a_commit
permutation a_ser b_ser a_once b_once b_commit a_commit

# Whole flows, interleaved.
permutation a_rc b_rc a_take b_take a_complete b_complete a_commit b_commit
permutation a_rr b_rr a_take b_take a_complete b_complete a_commit b_commit
permutation a_ser b_ser a_take b_take a_complete b_complete a_commit b_commit

# Completions of committed claims.
permutation a_take b_take a_rc b_rc a_complete b_complete a_commit b_commit
permutation a_take b_take a_rr b_rr a_complete b_complete a_commit b_commit
permutation a_take b_take a_ser b_ser a_complete b_complete a_commit b_commit
