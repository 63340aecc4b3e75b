-- What users add to the tables of charges is respected, and leaves payments working.
\i sql/helpers.psql
INSERT INTO idempotency.acquirers (name) VALUES ('bank');
SELECT count(*) FROM unnest('{c, d, e}'::text[]) id, idem_charge_create('s', id, 100, 'USD');

-- A trigger on another table updates the charge in the middle of a call.
CREATE FUNCTION mark() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  UPDATE idempotency.charges SET metadata = '{"marked": true}' WHERE (scope, charge_id) = (new.scope, new.charge_id);
  RETURN NULL;
END $$;
CREATE TRIGGER mark AFTER UPDATE ON idempotency.attempts FOR EACH ROW EXECUTE FUNCTION mark();
SELECT outcome FROM idem_charge_transition('s', 'c', 'authorize', 'a');
SELECT action FROM idem_attempt_begin('s', 'c', 'a');
SELECT outcome FROM idem_attempt_finish('s', 'c', 'a', 1, 'approved', 'pay');
SELECT state, metadata FROM idempotency.charges WHERE charge_id = 'c';

-- A trigger on a column fires only when that column changes.
CREATE TABLE fired (state text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.fired VALUES (new.state); RETURN NULL; END';
CREATE TRIGGER note AFTER UPDATE OF state ON idempotency.charges FOR EACH ROW EXECUTE FUNCTION note();
SELECT outcome FROM idem_charge_transition('s', 'd', 'authorize', 'a');
SELECT action FROM idem_attempt_begin('s', 'd', 'a');
TABLE fired;

-- A unique index gives its own error.
CREATE UNIQUE INDEX one_approval ON idempotency.charge_history (acquirer_ref) WHERE event = 'authorized';
SELECT test.try($$SELECT idem_charge_transition('s', 'e', 'authorized', acquirer_ref => 'pay')$$);
