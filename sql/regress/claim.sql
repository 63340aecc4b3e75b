-- Claim, complete and lookup.
\i sql/helpers.psql
SELECT count(*) AS unknown_key FROM idem_lookup('s', 'k');
SELECT * FROM idem_claim('s', 'k', 'request') \gset first_
SELECT :'first_outcome' AS outcome, :first_attempt AS attempt;
SELECT state, attempt, downstream_key = :'first_downstream_key' AS same_downstream, status, response, completed_at
FROM idem_lookup('s', 'k');

-- A duplicate learns only when to retry, and another request learns nothing.
SELECT idem_checkpoint('s', 'k', :'first_token', '{"step": 1}');
SELECT outcome, token, attempt, downstream_key, checkpoint, retry_after BETWEEN 1 AND 60 AS retry_within_lease
FROM idem_claim('s', 'k', 'request');
SELECT outcome FROM idem_claim('s', 'k', 'request', wait => '20 milliseconds');
SELECT * FROM idem_claim('s', 'k', 'other');

SELECT idem_complete('s', 'k', :'first_token', 'paid', 201, '{"Location": "/1"}');
SELECT outcome, token, attempt, downstream_key = :'first_downstream_key' AS same_downstream, status, response,
       response_bytes, headers, retry_after
FROM idem_claim('s', 'k', 'request');
SELECT * FROM idem_claim('s', 'k', 'other');
SELECT state, status, response, headers, completed_at >= created_at AS in_order, expires_at - completed_at AS ttl
FROM idem_lookup('s', 'k');

-- Scopes and keys count byte for byte, and don't run together.
SELECT scope, key, outcome
FROM (VALUES ('t', 'k'), ('s', 'K'), ('S', 'k'), ('s', 'k '), ('ab', 'c'), ('a', 'bc')) v (scope, key),
     idem_claim(scope, key, 'request');
SELECT outcome FROM unnest(ARRAY[U&'\00E9', U&'e\0301']) key, idem_claim('s', key, 'request');
SELECT count(DISTINCT token) AS tokens, count(DISTINCT downstream_key) AS downstream_keys
FROM generate_series(1, 500) n, idem_claim('many', n::text, 'request');

-- Expanding the result runs the function once.
SELECT outcome, token IS NOT NULL AS owns FROM (SELECT (idem_claim('s', 'star', 'request')).*) claim;

-- A rollback leaves no trace, whether of a transaction or of a savepoint.
BEGIN;
CALL test.finish('undone');
SELECT outcome FROM idem_claim('s', 'undone', 'request');
ROLLBACK;
BEGIN;
SAVEPOINT before_claim;
SELECT outcome, attempt FROM idem_claim('s', 'undone', 'other');
ROLLBACK TO before_claim;
SELECT outcome, attempt FROM idem_claim('s', 'undone', 'third');
-- A transaction doesn't wait for itself.
SET LOCAL statement_timeout = '30s';
SELECT outcome FROM idem_claim('s', 'undone', 'third', wait => '60 seconds');
COMMIT;

-- A token works on any connection.
SELECT token FROM idem_claim('s', 'pooled', 'request') \gset
\connect
SELECT idem_complete('s', 'pooled', :'token', 'paid');
SELECT outcome, response FROM idem_claim('s', 'pooled', 'request');

-- The trace id is the argument, or else the setting; a traceparent gives its trace id.
SET idempotency.trace_id = 'from-setting';
SELECT key, outcome
FROM (VALUES ('t1', NULL), ('t2', 'given'), ('t3', '00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01')) v (key, id),
     idem_claim('s', key, 'request', trace_id => id);
SELECT key, trace_id FROM unnest('{k, t1, t2, t3}'::text[]) key, idem_lookup('s', key);
