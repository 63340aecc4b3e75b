-- Each limit, at it and past it.
\i sql/helpers.psql
SELECT token FROM idem_claim('s', 'k', 'request') \gset
SELECT set_config('test.token', :'token', false) IS NOT NULL AS kept;
CREATE FUNCTION token() RETURNS text LANGUAGE sql RETURN current_setting('test.token');
CREATE FUNCTION nest(depth int) RETURNS text LANGUAGE sql RETURN repeat('[', depth) || repeat(']', depth);
-- Tries each value in each call, and counts the calls by result.
CREATE FUNCTION test.each(calls text[], VARIADIC arguments text[])
RETURNS TABLE (argument text, calls bigint, result text) LANGUAGE sql AS $$
  SELECT argument, count(*), result
  FROM unnest(arguments) WITH ORDINALITY a (argument, place), unnest(calls) call,
       test.try('SELECT ' || format(call, argument)) result
  GROUP BY place, argument, result ORDER BY place, result COLLATE "C"
$$;
SELECT idem_lookup::text AS before FROM idem_lookup('s', 'k') \gset

SELECT * FROM test.each(ARRAY[
  $$idem_claim(%s, 'k', '')$$, $$idem_lookup(%s, 'k')$$, $$idem_complete(%s, 'k', token())$$,
  $$idem_release(%s, 'k', token())$$, $$idem_extend(%s, 'k', token())$$, $$idem_checkpoint(%s, 'k', token(), '1')$$,
  $$idem_once(%s, 'k')$$, $$idem_once_many(%s, '{k}')$$, $$idem_forget(%s, 'k')$$, $$idem_forget_scope(%s)$$],
  'NULL', $$''$$, $$repeat('x', 256)$$);
SELECT * FROM test.each(ARRAY[
  $$idem_claim('s', %s, '')$$, $$idem_lookup('s', %s)$$, $$idem_complete('s', %s, token())$$,
  $$idem_release('s', %s, token())$$, $$idem_extend('s', %s, token())$$, $$idem_checkpoint('s', %s, token(), '1')$$,
  $$idem_once('s', %s)$$, $$idem_once_many('s', ARRAY['a', %s])$$, $$idem_forget('s', %s)$$],
  'NULL', $$''$$, $$repeat('x', 256)$$, $$repeat(chr(128512), 256)$$);
SELECT * FROM test.each(ARRAY[
  $$idem_claim('s', 'new', '', ttl => %L)$$, $$idem_claim('s', 'new', '', lease => %L)$$,
  $$idem_extend('s', 'k', token(), %L)$$, $$idem_once('s', 'new', %L)$$, $$idem_once_many('s', '{new}', %L)$$],
  '0', '-1 microsecond', '1 day -24 hours', '36525 days 1 microsecond', '178000000 years');
SELECT * FROM test.each(ARRAY[$$idem_claim('s', 'k', 'request', wait => %L)$$], '-1 microsecond', '60.000001 seconds');
SELECT * FROM test.each(ARRAY['idem_expire(%s)'], 'NULL', '0', '-1', '2147483647');
SELECT * FROM test.each(ARRAY['%s'], $$idem_complete('s', 'k', token(), '', NULL)$$, $$idem_complete('s', 'k', token(), 42)$$,
  $$idem_checkpoint('s', 'k', token(), NULL)$$, $$idem_once_many('s', NULL)$$,
  $$idem_claim('s', 'new', '', trace_id => repeat('x', 256))$$);

SELECT * FROM test.each(ARRAY[
  $$idem_claim('s', 'new', %s)$$, $$idem_claim('s', 'new', %s::bytea)$$, $$idem_claim('s', 'new', %s::jsonb)$$,
  $$idem_complete('s', 'k', token(), %s::jsonb)$$, $$idem_complete('s', 'k', token(), headers => %s::jsonb)$$,
  $$idem_checkpoint('s', 'k', token(), %s::jsonb)$$, $$idem_key(%s)$$], 'nest(1001)');
SELECT * FROM test.each(ARRAY[$$idem_claim('s', 'new', %s)$$], 'nest(1000000)');
SELECT * FROM test.each(ARRAY[
  $$idem_claim('s', 'new', %s)$$, $$idem_claim('s', 'new', %s::bytea)$$, $$idem_claim('s', 'new', to_jsonb(%s))$$,
  $$idem_complete('s', 'k', token(), %s)$$, $$idem_complete('s', 'k', token(), headers => to_jsonb(%s))$$,
  $$idem_checkpoint('s', 'k', token(), to_jsonb(%s))$$, $$idem_key(%s)$$], $$repeat('x', 16 * 1024 * 1024 + 1)$$);

SELECT idem_lookup::text = :'before' AS untouched, (SELECT count(*) FROM idempotency.keys) AS keys FROM idem_lookup('s', 'k');

-- At the limits. Four-byte characters that don't compress make the widest index entry.
SELECT string_agg(chr(65536 + (n * n * 7919) % 900000), '') AS widest FROM generate_series(1, 255) n \gset
SELECT outcome FROM idem_claim(:'widest', reverse(:'widest'), '', trace_id => :'widest');
SELECT outcome FROM idem_claim('s', 'durations', '', '36525 days', '100 years', '60 seconds');
SELECT outcome FROM idem_claim('s', 'deep', nest(1000), wait => '0');
SELECT outcome FROM idem_claim('s', 'deep', nest(1000)::jsonb);
SELECT idem_complete('s', 'large', token, body) FROM repeat('x', 16 * 1024 * 1024) body, idem_claim('s', 'large', body);
SELECT length(response) FROM idem_lookup('s', 'large');

-- The size limit is a setting, and a jsonb counts as its compact text.
SET idempotency.max_payload_size = 13;
SELECT * FROM test.each(ARRAY[$$idem_claim('s', 'sized', %L)$$, $$idem_claim('s', 'sized', %L::jsonb)$$],
  '{"a":[1,222]}', '{"a":[1,2222]}', '"12345678901"', '"123456789012"', '[[],[],[],[]]', '[[],[],[],[1]]',
  '[{},{},{},{},{},{},{},{}]');

SET idempotency.ttl = 0;
SET idempotency.lease = -1;
SET idempotency.wait = '61s';
SET idempotency.maintenance_interval = 1;
