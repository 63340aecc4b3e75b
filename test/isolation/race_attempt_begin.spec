# Two callers want to make the same call. Only one is told to.
#
# Each race runs at all three isolation levels. A step that begins a transaction also takes its snapshot.

setup {
  DO $$ BEGIN
    INSERT INTO idempotency.acquirers (name, call_timeout) VALUES ('A', '1 hour');
    PERFORM idem_charge_create('s', 'c', 100, 'USD');
    PERFORM idem_charge_transition('s', 'c', 'authorize', 'a');
  END $$;
}
teardown {
  TRUNCATE idempotency.charges, idempotency.charge_history, idempotency.acquirers, idempotency.attempts,
           idempotency.call_queue;
}

session a
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step a_begin { SELECT action, attempt FROM idem_attempt_begin('s', 'c', 'a'); }
step a_due { SELECT charge_id FROM idem_attempts_due(); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO 'BEGIN END'; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN END'; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN END'; }
step b_begin { SELECT action, attempt FROM idem_attempt_begin('s', 'c', 'a'); }
step b_due { SELECT charge_id FROM idem_attempts_due(); }
step b_commit { COMMIT; }

permutation a_rc b_rc a_begin b_begin a_commit b_commit b_begin
permutation a_rr b_rr a_begin b_begin a_commit b_commit b_begin
permutation a_ser b_ser a_begin b_begin a_commit b_commit b_begin

# A begin that rolls back made no attempt.
permutation a_rc b_rc a_begin b_begin a_rollback b_commit

# A poller neither waits for another nor gets its row, before or after that one commits.
permutation a_rc b_rc a_due b_due a_commit b_due b_commit
permutation a_rr b_rr a_due b_due a_commit b_due b_commit b_due
permutation a_ser b_ser a_due b_due a_commit b_due b_commit b_due

# A poller that begins before it commits doesn't deadlock with another caller.
permutation a_rc b_rc a_due b_begin a_begin a_commit b_commit
