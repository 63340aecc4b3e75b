-- Release, extend, checkpoint and stuck_keys.
\i sql/helpers.psql
-- An unfinished key expires abandoned_ttl after its lease ends, which shows the lease.
CREATE FUNCTION test.lease_left(key text) RETURNS interval LANGUAGE sql
RETURN (SELECT test.time_until(expires_at - interval '720 hours') FROM idem_lookup('s', key));

SELECT token, downstream_key FROM idem_claim('s', 'k', 'request', lease => '1 hour', trace_id => 'trace') \gset
SELECT test.lease_left('k'), (SELECT count(*) FROM idempotency.stuck_keys) AS stuck;
SELECT idem_extend('s', 'k', :'token', '2 hours');
SELECT test.lease_left('k');
SELECT idem_extend('s', 'k', :'token', :instant);
SELECT test.lease_left('k') AS never_shortened;
SELECT idem_checkpoint('s', 'k', :'token', '{"step": 1}');
SELECT idem_checkpoint('s', 'k', :'token', '{"step": 2}');

-- Release may run twice, and a heartbeat can't undo it.
SELECT idem_release('s', 'k', :'token');
SELECT idem_release('s', 'k', :'token', NULL);
SELECT idem_extend('s', 'k', :'token');
SELECT idem_checkpoint('s', 'k', :'token', '{"step": 3}');
SELECT state, checkpoint FROM idem_lookup('s', 'k');
SELECT scope, key, attempt, downstream_key = :'downstream_key' AS same_downstream, trace_id,
       expires_at - abandoned_at AS kept_for
FROM idempotency.stuck_keys;
SELECT outcome FROM idem_claim('s', 'k', 'other');
SELECT outcome, attempt, checkpoint, downstream_key = :'downstream_key' AS same_downstream
FROM idem_claim('s', 'k', 'request');
SELECT test.lease_left('k') AS default_lease, (SELECT count(*) FROM idempotency.stuck_keys) AS stuck;

-- A released key that nobody took still completes.
SELECT token FROM idem_claim('s', 'released', 'request') \gset
SELECT idem_release('s', 'released', :'token');
SELECT idem_complete('s', 'released', :'token', 'paid');
SELECT outcome, response FROM idem_claim('s', 'released', 'request');

-- nothing_happened frees the key for a corrected request.
SELECT token, downstream_key FROM idem_claim('s', 'freed', 'request') \gset
SELECT idem_checkpoint('s', 'freed', :'token', '1');
SELECT idem_release('s', 'freed', :'token', nothing_happened => true);
SELECT count(*) FROM idem_lookup('s', 'freed');
SELECT outcome, attempt, checkpoint, downstream_key <> :'downstream_key' AS new_downstream
FROM idem_claim('s', 'freed', 'corrected');

-- A heartbeat revives a lease that ran out with no successor. NULL means the setting.
SET idempotency.lease = '10min';
SELECT token FROM idem_claim('s', 'revived', 'request', lease => :instant) \gset
SELECT key FROM idempotency.stuck_keys;
SELECT idem_extend('s', 'revived', :'token');
SELECT outcome, test.lease_left('revived') FROM idem_claim('s', 'revived', 'request');

-- A checkpoint renews the lease.
SELECT token FROM idem_claim('s', 'renewed', 'request') \gset
SELECT expires_at FROM idem_lookup('s', 'renewed') \gset
SELECT idem_checkpoint('s', 'renewed', :'token', 'null');
SELECT expires_at > :'expires_at' AS renewed, checkpoint FROM idem_lookup('s', 'renewed');
