-- Expiry is decided on read; the sweeper only reclaims space.
\i sql/helpers.psql
SELECT token, downstream_key FROM idem_claim('s', 'k', 'request', ttl => :instant, trace_id => 'old') \gset
SELECT idem_checkpoint('s', 'k', :'token', '1');
-- An unfinished key outlives its ttl, and the sweep.
SELECT idem_expire();
SELECT outcome FROM idem_claim('s', 'k', 'request');
SELECT idem_complete('s', 'k', :'token', 'old', 201, '{}');
SELECT count(*) FROM idem_lookup('s', 'k');
-- Nothing of an expired key reaches its successor.
SELECT outcome, attempt, downstream_key <> :'downstream_key' AS new_downstream, status, response, headers, checkpoint
FROM idem_claim('s', 'k', 'other');
SELECT state, status, response, headers, checkpoint, trace_id, completed_at FROM idem_lookup('s', 'k');

-- The clock is read at each call, not as the transaction begins.
BEGIN;
CALL test.finish('clock', :instant);
SELECT outcome FROM idem_claim('s', 'clock', 'other');
ROLLBACK;

-- The ttl is the claim's, and runs from completion.
SET idempotency.ttl = '2h';
SELECT token FROM idem_claim('s', 'setting', 'request') \gset
RESET idempotency.ttl;
SELECT idem_complete('s', 'setting', :'token');
SELECT outcome FROM idem_claim('s', 'setting', 'request', ttl => :instant);
SELECT expires_at - completed_at AS ttl FROM idem_lookup('s', 'setting');

-- No time zone changes an answer, not even across a change of clocks.
SET TimeZone = 'Pacific/Kiritimati';
CALL test.finish('east', '1 hour');
SET TimeZone = 'America/New_York';
CALL test.finish('spring', '100 days');
CALL test.finish('summer', '200 days');
CALL test.finish('autumn', '300 days');
CALL test.finish('west', :instant);
SET TimeZone = 'Pacific/Pago_Pago';
SELECT key, extract(epoch FROM expires_at - completed_at)::int / 3600 AS hours
FROM unnest('{east, west, spring, summer, autumn}'::text[]) key, idem_lookup('s', key);
SELECT idem_expire();
RESET TimeZone;

-- The sweep spares keys that were released or extended past their ttl.
SELECT idem_release('s', 'released', token) FROM idem_claim('s', 'released', 'request', ttl => :instant);
SELECT idem_extend('s', 'extended', token, '1 hour') FROM idem_claim('s', 'extended', 'request', :instant, :instant);
SELECT idem_expire();
SELECT key, state FROM unnest('{released, extended}'::text[]) key, idem_lookup('s', key);
-- A key that the sweep put off is still swept once it expires.
SELECT idem_complete('s', 'released', token) FROM idem_claim('s', 'released', 'request', ttl => :instant);
SELECT idem_expire();

-- An abandoned key goes after abandoned_ttl.
SET idempotency.abandoned_ttl = '1ms';
SELECT outcome FROM idem_claim('s', 'abandoned', 'request', lease => :instant);
SELECT pg_sleep(0.002);
SELECT (SELECT count(*) FROM idem_lookup('s', 'abandoned')) AS found, (SELECT count(*) FROM idempotency.stuck_keys) AS stuck;
SELECT idem_expire();
RESET idempotency.abandoned_ttl;

-- A batch is bounded; idem_maintain runs as many as it takes.
SELECT count(*) FROM idem_once_many('bulk', ARRAY(SELECT generate_series(1, 20010)::text), :instant);
SELECT idem_expire(3);
SELECT idem_expire();
CALL idem_maintain();
SELECT idem_expire();
SELECT scope, key FROM idempotency.keys ORDER BY key;
