-- Which requests are the same, whatever type carries them.
\i sql/helpers.psql
CREATE SEQUENCE test.keys;
-- Claims a new key with one SQL expression, and then with another.
CREATE FUNCTION test.same(first text, second text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  claim CONSTANT text := format('SELECT outcome FROM idem_claim(''s'', %L, %%s)', nextval('test.keys'));
  outcome text;
BEGIN
  EXECUTE format(claim, first);
  EXECUTE format(claim, second) INTO outcome;
  RETURN CASE outcome WHEN 'in_progress' THEN true WHEN 'mismatch' THEN false END;
END
$$;
CREATE DOMAIN document AS jsonb;
CREATE DOMAIN nested_document AS document;
CREATE DOMAIN label AS varchar(100);

WITH casts (suffix) AS (
  SELECT unnest('{"", ::text, ::varchar, ::json, ::jsonb, ::bytea, ::document, ::nested_document, ::label}'::text[]))
SELECT count(*) AS pairs,
       bool_and(test.same($$'{"a":1,"b":[true,null]}'$$ || l.suffix, $$'{ "b": [true, null], "a": 1.0 }'$$ || r.suffix)) AS all_same,
       bool_or(test.same($$'{"a":1}'$$ || l.suffix, $$'{"a":2}'$$ || r.suffix)) AS any_confused
FROM casts l, casts r;

-- The same, as text and as jsonb.
SELECT l, r, test.same(quote_literal(l), quote_literal(r)) AS text, test.same(quote_literal(l), quote_literal(r) || '::jsonb') AS jsonb
FROM (VALUES ('1', '1.0'), ('1', '1e0'), ('100', '1E+2'), ('0.01', '1e-2'), ('-0', '0'), (' null ', 'null'),
             ('"A/"', '"\u0041\/"'), ('{"a":1,"a":2}', '{"a":2}'), ('[{"bb":1,"c":2}]', '[{"c":2,"bb":1}]'),
             ('1e400', '10e399')) v (l, r);
SELECT test.same(quote_literal(U&'"\+01F600"'), $$'"\ud83d\ude00"'$$) AS surrogate_pair;

-- Different.
SELECT l, r, test.same(quote_literal(l), quote_literal(r)) AS text, test.same(quote_literal(l), quote_literal(r) || '::jsonb') AS jsonb
FROM (VALUES ('[1,2]', '[2,1]'), ('9007199254740992', '9007199254740993'), ('0.1', '0.10000000000000000000001'),
             ('1', '"1"'), ('1', '-1'), ('1', '[1]'), ('[]', '{}'), ('{"a":null}', '{}'), ('["a","b"]', '["ab"]'),
             ('[[1],2]', '[[1,2]]'), ('abc', '"abc"'), ('01', '1'), ('{"a":1} x', '{"a":1}'), ('[1,]', '[1]')) v (l, r);

-- Anything else is bytes, and NULL is only itself.
SELECT l, r, test.same(l, r)
FROM (VALUES ($$'a=1'$$, $$'a=1'::bytea$$), ($$'a=1'$$, $$'a=1 '$$), ($$'{"a": 1'$$, $$'{"a":1'$$),
             ($$'\xff00'::bytea$$, $$'\xff00'::bytea$$), ($$'\xff00'::bytea$$, $$'\xff01'::bytea$$),
             ($$'"\u0000"'$$, $$ ' "\u0000"'$$), ($$''$$, $$''::bytea$$), ('NULL', 'NULL::jsonb'), ('NULL', $$''$$),
             ('NULL', $$'null'::jsonb$$)) v (l, r);

-- Untyped parameters, as drivers send them, past the switch to a generic plan.
SET plan_cache_mode = force_generic_plan;
PREPARE claim AS SELECT outcome, token, response FROM idem_claim($1, $2, $3, $4);
PREPARE complete AS SELECT idem_complete($1, $2, $3, $4, $5, $6);
SELECT token FROM idem_claim('s', 'prepared', '{"a": 1}'::jsonb) \gset
EXECUTE complete('s', 'prepared', :'token', '{ "id":7 }', '201', NULL);
EXECUTE claim('s', 'prepared', '{"a":1e0}', '600');
EXECUTE claim('s', 'prepared', NULL, NULL);

SELECT test.try($$SELECT idem_claim('s', 'typed', 42)$$);
SELECT test.try($$SELECT idem_claim('s', 'typed', ARRAY['a'])$$);
SELECT idem_claim('s', 'typed');
SELECT count(*) FROM idem_lookup('s', 'typed');

-- Only a fingerprint is stored.
SELECT outcome FROM idem_claim('s', 'card', '4242424242424242');
SELECT length(fingerprint), keys::text ~ '4242424242424242|3432343234323432' AS leaked
FROM idempotency.keys WHERE key = 'card';
