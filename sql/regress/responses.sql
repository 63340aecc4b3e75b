-- A response comes back as it was given.
\i sql/helpers.psql
CREATE SEQUENCE test.keys;
CREATE FUNCTION test.replay(body anyelement, code int = 200, fields jsonb = NULL)
RETURNS TABLE (status int, response text, response_bytes bytea, headers jsonb) LANGUAGE plpgsql AS $$
DECLARE
  key CONSTANT text := nextval('test.keys');
BEGIN
  PERFORM idem_complete('s', key, token, body, code, fields) FROM idem_claim('s', key, 'request');
  RETURN QUERY SELECT c.status, c.response, c.response_bytes, c.headers FROM idem_claim('s', key, 'request') c
     INTERSECT SELECT l.status, l.response, l.response_bytes, l.headers FROM idem_lookup('s', key) l;
END
$$;
CREATE DOMAIN blob AS bytea;

SELECT * FROM test.replay('{ "b":1.0,  "a":"\u0041", "b":2 }'::text);
SELECT * FROM test.replay('{ "b":1.0,  "a":"\u0041", "b":2 }'::json);
SELECT * FROM test.replay('{ "b":1.0,  "a":"\u0041" }'::jsonb);
SELECT * FROM test.replay('"quoted"'::jsonb);
SELECT * FROM test.replay(' padded '::varchar);
SELECT * FROM test.replay('\x00ff00'::bytea);
SELECT * FROM test.replay('\x00ff00'::blob);

-- NULL, empty and null stay distinct.
SELECT * FROM test.replay(NULL::text, 204);
SELECT * FROM test.replay(''::text, 204, '{}');
SELECT * FROM test.replay(''::bytea, 204);
SELECT * FROM test.replay('null'::jsonb, 200, 'null');
SELECT idem_complete('s', 'bare', token) FROM idem_claim('s', 'bare', 'request');
SELECT outcome, status, response, response_bytes, headers FROM idem_claim('s', 'bare', 'request');

SELECT * FROM test.replay('declined'::text, 402, '{"Retry-After": ["1", "2"]}');

-- A large response outlives the row that it was read from.
CREATE TABLE source AS SELECT string_agg(md5(n::text), U&'\20AC') AS body FROM generate_series(1, 20000) n;
SELECT md5(body) AS digest FROM source \gset
SELECT idem_complete('s', 'large', token, body) FROM source, idem_claim('s', 'large', body);
SELECT idem_complete('s', 'large bytes', token, convert_to(body, 'UTF8')) FROM source, idem_claim('s', 'large bytes', body);
DROP TABLE source;
SELECT md5(response) = :'digest' AS intact FROM idem_lookup('s', 'large');
SELECT md5(response_bytes) = :'digest' AS intact FROM idem_lookup('s', 'large bytes');
