-- Only the current token may complete, release, extend or checkpoint.
\i sql/helpers.psql
CREATE FUNCTION test.owner_calls(key text, token text) RETURNS TABLE (call text, result text) LANGUAGE sql AS $$
  SELECT call, test.try(format('SELECT ' || call, 's', key, token))
  FROM unnest(ARRAY['idem_complete(%L, %L, %L)', 'idem_release(%L, %L, %L)', 'idem_release(%L, %L, %L, true)',
                    'idem_extend(%L, %L, %L)', 'idem_checkpoint(%L, %L, %L, ''1'')']) call
$$;
CREATE FUNCTION test.refusals(key text, token text) RETURNS TABLE (calls bigint, result text) LANGUAGE sql AS $$
  SELECT count(*), result FROM test.owner_calls(key, token) GROUP BY result ORDER BY result
$$;

SELECT * FROM idem_claim('s', 'k', 'request', lease => :instant) \gset old_
SELECT idem_lookup::text AS before FROM idem_lookup('s', 'k') \gset
SELECT state FROM idem_lookup('s', 'k');
-- Another request can't take over, and doesn't stop the right one.
SELECT * FROM idem_claim('s', 'k', 'other');
SELECT idem_lookup::text = :'before' AS untouched FROM idem_lookup('s', 'k');
SELECT * FROM idem_claim('s', 'k', 'request') \gset new_
SELECT :'new_outcome' AS outcome, :new_attempt AS attempt, :'new_token' <> :'old_token' AS new_token,
       :'new_downstream_key' = :'old_downstream_key' AS same_downstream;

SELECT idem_lookup::text AS before FROM idem_lookup('s', 'k') \gset
SELECT * FROM test.refusals('k', :'old_token');
SELECT * FROM test.refusals('k', NULL);
SELECT * FROM test.refusals('k', '');
SELECT * FROM test.refusals('k', :'new_token' || '0');
SELECT * FROM test.refusals('unknown', :'new_token');
SELECT * FROM test.refusals('k', (SELECT token FROM idem_claim('t', 'k', 'request')));
SELECT idem_lookup::text = :'before' AS untouched FROM idem_lookup('s', 'k');

-- The late owner's own writes roll back.
CREATE TABLE payments (amount int);
BEGIN;
INSERT INTO payments VALUES (100);
SELECT idem_complete('s', 'k', :'old_token', 'late');
COMMIT;
SELECT count(*) FROM payments;

-- Repeating a completion is a no-op, and changing any part of it is an error.
SELECT idem_complete('s', 'k', :'new_token', 'paid', 201, '{"a": 1}');
SELECT idem_lookup::text AS before FROM idem_lookup('s', 'k') \gset
SELECT rest, test.try(format('SELECT idem_complete(''s'', ''k'', %L, %s)', :'new_token', rest))
FROM unnest(ARRAY[$$'paid', 201, '{"a":1}'$$, $$'other', 201, '{"a":1}'$$, $$'paid', 200, '{"a":1}'$$,
                  $$'paid', 201, '{"a":2}'$$, $$'paid', 201$$, $$NULL, 201, '{"a":1}'$$,
                  $$'paid'::bytea, 201, '{"a":1}'$$]) rest;
SELECT * FROM test.owner_calls('k', :'new_token');
SELECT * FROM test.refusals('k', :'old_token');
SELECT idem_lookup::text = :'before' AS untouched FROM idem_lookup('s', 'k');

-- A lease that ran out with no successor still completes.
SELECT token FROM idem_claim('s', 'slow', 'request', lease => :instant) \gset
SELECT idem_complete('s', 'slow', :'token', 'paid');
SELECT outcome, attempt, response FROM idem_claim('s', 'slow', 'request');

-- A token dies with its key, and the key's next life doesn't revive it.
SELECT idem_forget('s', 'slow');
SELECT * FROM test.refusals('slow', :'token');
SELECT outcome FROM idem_claim('s', 'slow', 'request');
SELECT * FROM test.refusals('slow', :'token');
SELECT token FROM idem_claim('s', 'brief', 'request', ttl => :instant) \gset
SELECT idem_complete('s', 'brief', :'token');
SELECT * FROM test.refusals('brief', :'token');
SELECT outcome FROM idem_claim('s', 'brief', 'request');
SELECT * FROM test.refusals('brief', :'token');

-- A takeover that rolled back shares no token with the one that followed.
SELECT outcome FROM idem_claim('s', 'undone', 'request', lease => :instant);
BEGIN;
SELECT token FROM idem_claim('s', 'undone', 'request') \gset
ROLLBACK;
SELECT outcome, attempt FROM idem_claim('s', 'undone', 'request');
SELECT * FROM test.refusals('undone', :'token');

-- After a takeover, nothing_happened can't speak for the earlier owner, so it is a plain release.
SELECT downstream_key AS first_key FROM idem_claim('s', 'second owner', 'request', lease => :instant) \gset
SELECT idem_release('s', 'second owner', token, nothing_happened => true) FROM idem_claim('s', 'second owner', 'request');
SELECT outcome FROM idem_claim('s', 'second owner', 'corrected');
SELECT outcome, attempt, downstream_key = :'first_key' AS same_key FROM idem_claim('s', 'second owner', 'request');
