-- Durability, read-only transactions and statistics.
\i sql/helpers.psql
-- Whatever takes a key commits durably, and the setting comes back afterwards.
SET synchronous_commit = off;
BEGIN;
SELECT count(*) FROM idem_lookup('s', 'k');
SHOW synchronous_commit;
SELECT outcome FROM idem_claim('s', 'k', 'request', lease => :instant);
SHOW synchronous_commit;
COMMIT;
SHOW synchronous_commit;
SELECT outcome, current_setting('synchronous_commit') FROM idem_claim('s', 'k', 'request');
SELECT idem_once('s', 'm'), current_setting('synchronous_commit');
SELECT key, current_setting('synchronous_commit') FROM idem_once_many('s', '{n}') key;
-- Any other level is the user's choice.
SET synchronous_commit = local;
SELECT idem_once('s', 'local'), current_setting('synchronous_commit');
SET synchronous_commit = remote_apply;
SELECT idem_once('s', 'remote'), current_setting('synchronous_commit');
RESET synchronous_commit;

-- Even a call that would write nothing is refused.
CALL test.finish('done');
BEGIN READ ONLY;
SELECT state, idem_key(1) IS NOT NULL AS derives FROM idem_lookup('s', 'done');
SELECT count(*) FROM idempotency.stuck_keys;
SELECT test.try(statement) FROM unnest(ARRAY[
  $$SELECT idem_claim('s', 'done', 'request')$$, $$SELECT idem_complete('s', 'k', '')$$, $$SELECT idem_release('s', 'k', '')$$,
  $$SELECT idem_extend('s', 'k', '')$$, $$SELECT idem_checkpoint('s', 'k', '', '1')$$, $$SELECT idem_once('s', 'm')$$,
  $$SELECT idem_once_many('s', '{}')$$, $$SELECT idem_forget('s', 'k')$$, $$SELECT idem_forget_scope('s')$$,
  'SELECT idem_expire()', 'CALL idem_maintain()']) statement;
ROLLBACK;

\set counters 'claims, claimed, taken_over, replay, in_progress, mismatch, collision_rate, once_first, once_repeat, expired'
SELECT counting_since FROM idempotency.key_stats \gset
SELECT idempotency.reset_key_stats();
SELECT :counters, counting_since > :'counting_since' AS restarted FROM idempotency.key_stats;
SELECT outcome, count(*)
FROM (VALUES ('new', 'request', 2), ('done', 'request', 3), ('k', 'request', 1), ('done', 'other', 4)) v (key, request, times),
     generate_series(1, times) n, idem_claim('s', key, request, lease => :instant, trace_id => n::text)
GROUP BY outcome ORDER BY outcome;
SELECT count(*) FROM idem_once_many('s', '{m, x, y}', :instant);
SELECT idem_expire();
-- A call that waits counts once, and a refused one not at all.
SELECT outcome FROM idem_claim('s', 'k', 'request', wait => '20 milliseconds');
SELECT idem_claim('s', '', 'request');
SELECT :counters FROM idempotency.key_stats;
\connect
SELECT claims AS seen_by_another_session FROM idempotency.key_stats;
