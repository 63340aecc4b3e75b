\i sql/settlement_helpers.psql
\set reconcile 'SELECT * FROM idem_reconcile()'
\i sql/settlement_matching.psql
