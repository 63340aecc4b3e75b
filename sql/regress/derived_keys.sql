-- idem_key.
\i sql/helpers.psql
-- Users store these, so they must never change.
SELECT idem_key('a');
SELECT idem_key(42, 'cart', NULL);
SELECT idem_key('{"b": [1.50, "x"], "a": null}'::jsonb);
SELECT idem_key(timestamptz '2024-02-29 12:00:00.5+02', date '2024-02-29', interval '1 day 2 hours', 0.1::float8, true);

CREATE DOMAIN amount AS int;
CREATE TYPE item AS (sku text, count int);
CREATE FUNCTION test.same(first text, second text, OUT same boolean) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('SELECT idem_key(%s) = idem_key(%s)', first, second) INTO same;
END
$$;

-- The same.
SELECT l, r, test.same(l, r) FROM (VALUES
  ('42', $$'42'$$), ('42::bigint', '42::amount'), ($$'42'::jsonb$$, '42'), ($$'"a"'::json$$, $$'a'::varchar$$),
  ('true', $$'true'$$), ($$'a'::char(3)$$, $$'a'$$), ('1.10', $$'1.10'$$), ($$1, 'a'$$, $$VARIADIC ARRAY['1', 'a']$$),
  ('1, 2', 'VARIADIC ARRAY[1, 2]'), ('ARRAY[1, 2]', $$'[1.0, 2]'$$), ($$ARRAY['a']$$, $$'["a"]'::jsonb$$),
  ($$'{"a":1,"b":2}'::jsonb$$, $$' {"b":2, "a":1e0}'$$), ($$('x', 2)::item$$, $$'{"count":2,"sku":"x"}'$$),
  ('1, NULL::int', $$'1', NULL$$),
  ($$'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'::uuid$$, $$'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'$$)) v (l, r);

-- Different.
SELECT l, r, test.same(l, r) FROM (VALUES
  ($$'ab', 'c'$$, $$'a', 'bc'$$), ($$'a', 'b'$$, $$'b', 'a'$$), ($$'a', 'b'$$, $$'a,b'$$), ($$'1.10'$$, $$'1.1'$$),
  ($$'a'$$, $$'a', ''$$), ($$'a'$$, $$'a', NULL$$), ($$'a', NULL$$, $$'a', ''$$), ($$'a', NULL$$, $$NULL, 'a'$$),
  ($$'a', NULL$$, $$'a', 'null'$$), ('ARRAY[1, 2]', '1, 2'), ('ARRAY[1, 2]', 'ARRAY[2, 1]')) v (l, r);

SELECT test.try('SELECT idem_key(NULL, NULL::int)');
SELECT idem_key(NULL);
SELECT idem_key(VARIADIC '{}'::text[]);
SELECT idem_key(VARIADIC NULL::text[]);

PREPARE untyped AS SELECT idem_key($1, $2) = idem_key(42, '{"a": 1}'::jsonb) AS same;
EXECUTE untyped('42', '{"a":1.0}');

-- No setting changes a key, and a call changes no setting.
CREATE TABLE facts AS
SELECT timestamptz '2024-02-01 12:00+02' AS moment, date '2024-02-01' AS day, interval '1 day 2 hours' AS span,
       0.1::float8 + 0.2 AS ratio, ARRAY['\x00ff'::bytea] AS blobs, 'test.try'::regproc AS name,
       tstzrange('2024-02-01 12:00+02', NULL) AS period;
CREATE VIEW derived AS SELECT idem_key(moment, day, span, ratio, blobs, name, period, facts, ARRAY[moment]) AS key FROM facts;
SELECT key FROM derived \gset
SET TimeZone = 'Asia/Kathmandu';
SET DateStyle = 'German, DMY';
SET IntervalStyle = iso_8601;
SET extra_float_digits = -5;
SET bytea_output = escape;
SET quote_all_identifiers = on;
SET search_path = test, public;
SELECT key = :'key' AS same, current_setting('TimeZone') AS zone FROM derived;
