-- Listing reviews doesn't read every charge.
\i sql/helpers.psql
INSERT INTO idempotency.charges (scope, charge_id, review_at)
SELECT 's', n, CASE WHEN random() < 0.01 THEN now() + random() * interval '1 day' END FROM generate_series(1, 30000) n;
ANALYZE idempotency.charges;
DO $$
DECLARE
  plan jsonb;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT JSON) TABLE idempotency.reviews' INTO plan;
  ASSERT plan::text LIKE '%charges_review_at%', plan;
  -- Expecting a third of the table, the planner is one ANALYZE away from scanning it.
  ASSERT (plan -> 0 -> 'Plan' -> 'Plan Rows')::int < 1000, plan;
END
$$;
