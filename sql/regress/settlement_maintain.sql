\i sql/settlement_helpers.psql
\set reconcile 'CALL idem_maintain()'
\i sql/settlement_matching.psql
