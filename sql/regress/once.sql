-- idem_once, idem_once_many and forgetting.
\i sql/helpers.psql
SELECT idem_once('s', 'm') AS first, idem_once('s', 'm') AS again, idem_once('t', 'm') AS other_scope;
SELECT state, status, response, expires_at - completed_at AS ttl FROM idem_lookup('s', 'm');
BEGIN;
SELECT idem_once('s', 'undone');
ROLLBACK;
SELECT idem_once('s', 'undone');
SELECT idem_once('s', 'brief', :instant);
SET idempotency.once_ttl = '1h';
SELECT idem_once('s', 'brief') AS after_expiry;
SELECT expires_at - completed_at AS ttl FROM idem_lookup('s', 'brief');

-- Beside claims: false only if the work is known to be done.
SELECT outcome FROM idem_claim('s', 'm', NULL);
SELECT token FROM idem_claim('s', 'claimed', 'request') \gset
SELECT test.try($$SELECT idem_once('s', 'claimed')$$);
SELECT idem_release('s', 'claimed', :'token');
SELECT idem_once('s', 'claimed');
SELECT idem_once_many('s', '{a, claimed}');
SELECT idem_complete('s', 'claimed', :'token');
SELECT idem_once('s', 'claimed');

-- The new keys, each once, in the order given.
SELECT * FROM idem_once_many('s', '{z, m, a, z, b, a}');
SELECT * FROM idem_once_many('s', '{z, a, b}');
SELECT * FROM idem_once_many('s', '{}');
SELECT idem_once_many('s', '{{d, c}, {a, e}}');
-- Every key is taken, however few rows are read.
SELECT idem_once_many('s', '{f, g}') LIMIT 1;
SELECT idem_once('s', 'g');
SELECT count(*) FROM generate_series(1, 100) n WHERE idem_once('rows', (n % 10)::text);

SELECT idem_forget('s', 'm') AS existed, idem_forget('s', 'm') AS again, idem_once('s', 'm') AS runs_again,
       idem_once('t', 'm') AS other_scope;
-- An expired key counts as gone already.
SELECT idem_once_many('rows', '{x, y}', :instant);
SELECT idem_forget('rows', 'x');
SELECT outcome FROM idem_claim('rows', 'unfinished', 'request');
SELECT idem_forget_scope('rows') AS forgotten, idem_forget_scope('rows') AS again, idem_forget_scope('%') AS no_pattern;
SELECT DISTINCT scope FROM idempotency.keys ORDER BY scope;
