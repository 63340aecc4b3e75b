# Batches that overlap in opposite orders. A third caller holds the middle key until both are under way.
#
# Each race runs at all three isolation levels. A step that begins a transaction also takes its snapshot.

teardown { TRUNCATE idempotency.keys; }

session gate
step gate_hold { BEGIN; SELECT idem_once('s', 'm'); }
step gate_rollback { ROLLBACK; }

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step a_many { SELECT idem_once_many('s', ARRAY['a', 'm', 'z']); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step b_many { SELECT idem_once_many('s', ARRAY['z', 'y', 'm', 'a']); }
step b_commit { COMMIT; }

# No deadlock, and each key goes to one caller.
permutation gate_hold a_rc b_rc a_many b_many gate_rollback a_commit b_commit b_many
permutation gate_hold a_rr b_rr a_many b_many gate_rollback a_commit b_commit b_many
permutation gate_hold a_ser b_ser a_many b_many gate_rollback a_commit b_commit b_many

# The first batch rolls back, and the second gets every key.
permutation gate_hold a_rc b_rc a_many b_many gate_rollback a_rollback b_commit
permutation gate_hold a_rr b_rr a_many b_many gate_rollback a_rollback b_commit
permutation gate_hold a_ser b_ser a_many b_many gate_rollback a_rollback b_commit
