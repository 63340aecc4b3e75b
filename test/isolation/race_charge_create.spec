# A charge is made while a fact about it, or the same charge, arrives.
#
# Each race runs at all three isolation levels. A step that begins a transaction also takes its snapshot.

teardown { TRUNCATE idempotency.charges, idempotency.charge_history; }

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step a_create { SELECT outcome, state FROM idem_charge_create('s', 'c', 100, 'USD'); }
step a_rollback { ROLLBACK; }
step a_commit { COMMIT; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step b_fact { SELECT outcome, state FROM idem_charge_transition('s', 'c', 'authorized', 'a'); }
step b_create { SELECT outcome, state FROM idem_charge_create('s', 'c', 100, 'USD'); }
step b_commit { COMMIT; }
step b_lookup { SELECT state, authorized FROM idem_charge_lookup('s', 'c'); }

# The charge is first.
permutation a_rc b_rc a_create b_fact a_commit b_commit b_fact b_lookup
permutation a_rr b_rr a_create b_fact a_commit b_commit b_fact b_lookup
permutation a_ser b_ser a_create b_fact a_commit b_commit b_fact b_lookup

# The fact is first.
permutation a_rc b_rc b_fact a_create b_commit a_commit a_create b_lookup
permutation a_rr b_rr b_fact a_create b_commit a_commit a_create b_lookup
permutation a_ser b_ser b_fact a_create b_commit a_commit a_create b_lookup

# It is made once.
permutation a_rc b_rc a_create b_create a_commit b_commit b_create b_lookup
permutation a_rr b_rr a_create b_create a_commit b_commit b_create b_lookup
permutation a_ser b_ser a_create b_create a_commit b_commit b_create b_lookup

# The fact outlives a charge that rolls back.
permutation a_rc b_rc a_create b_fact a_rollback b_commit a_create b_lookup
permutation a_rr b_rr a_create b_fact a_rollback b_commit a_create b_lookup
permutation a_ser b_ser a_create b_fact a_rollback b_commit a_create b_lookup
