-- Housekeeping: one failure stops neither the other jobs nor the rest of its own.
\i sql/trace_helpers.psql
\set failing 'SELECT job, last_error, last_error_at IS NOT NULL AS timed FROM idempotency.jobs WHERE failing'
SET client_min_messages = error;
SELECT count(*) AS jobs, count(last_run_at) AS have_run FROM idempotency.jobs;

-- A deleted history row, among the lines of a file.
SELECT count(*) FROM generate_series(1, 9) n, idem_charge_create('s', 'c' || n, 100, 'USD', auto_capture => true) c,
  idem_charge_transition('s', 'c' || n, 'authorized', acquirer => 'A', acquirer_ref => 'pay' || n || left(c.outcome, 0));
DELETE FROM idempotency.charge_history WHERE charge_id = 'c4' AND entry = 1;
SELECT lines FROM idem_settlement_import('A', (SELECT E'reference,type,amount,currency,date\n' ||
  string_agg(format('pay%s,capture,1.00,USD,2027-01-04', n), E'\n') FROM generate_series(1, 9) n), 'generic');
-- Foreign keys to some of the events and keys that are due.
INSERT INTO idempotency.webhook_events (endpoint, identity, event_id, received_at, forget_at)
SELECT 'stripe', int4send(n), n, now(), now() - n * interval '1 second' FROM generate_series(1, 300) n;
CREATE TABLE handled (endpoint text, identity bytea, FOREIGN KEY (endpoint, identity) REFERENCES idempotency.webhook_events);
INSERT INTO handled SELECT 'stripe', int4send(n) FROM generate_series(7, 300, 7) n;
SELECT count(*) FROM generate_series(1, 50) n, idem_once('s', n::text, :instant);
CREATE TABLE used (scope text, key text COLLATE "C", FOREIGN KEY (scope, key) REFERENCES idempotency.keys INITIALLY DEFERRED);
INSERT INTO used VALUES ('s', '20');
-- And a trace id that no call would take.
SELECT length(set_config('idempotency.trace_id', repeat('x', 300), false));

CALL idem_maintain();
RESET idempotency.trace_id;
SELECT count(*) FILTER (WHERE state = 'settled') AS settled, string_agg(charge_id, ' ') FILTER (WHERE state <> 'settled') AS others FROM idempotency.charges;
SELECT count(*) = (SELECT count(*) FROM handled) AS only_those_in_use FROM idempotency.webhook_events;
SELECT key FROM idempotency.keys;
:failing;
SELECT kind, subject FROM idempotency.alerts WHERE rank = 10;
SELECT count(*) = count(last_run_at) AS all_have_run FROM idempotency.jobs;

-- The alert outlasts a run that passes over what was set aside, and a line that stays aside is a discrepancy.
CALL idem_maintain();
SELECT job FROM idempotency.jobs WHERE failing;
SELECT count(*) FROM idempotency.discrepancies;
UPDATE idempotency.line_discrepancies SET found_at = found_at - interval '1 hour';
SELECT kind, acquirer_ref FROM idempotency.discrepancies;

-- What was set aside is tried again when its time comes.
DROP TABLE handled, used;
UPDATE idempotency.webhook_events SET forget_at = forget_at - interval '10 minutes';
UPDATE idempotency.keys SET sweep_at = sweep_at - interval '10 minutes';
CALL idem_maintain();
SELECT (SELECT count(*) FROM idempotency.webhook_events) AS events, (SELECT count(*) FROM idempotency.keys) AS keys;

-- A failure that is no row's ends the run, and moves no row that isn't due.
SET idempotency.charge_retention = '365d';
SELECT count(idem_trace_note('t', 'note'));
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''refused''; END';
CREATE TRIGGER refuse BEFORE DELETE ON idempotency.trace_notes FOR EACH STATEMENT EXECUTE FUNCTION refuse();
SELECT idempotency.run_job('purge_notes', true) AS more;
SELECT idle_since > now() - interval '1 day' AS untouched FROM idempotency.trace_notes;
SELECT failing, last_error FROM idempotency.jobs WHERE job = 'purge_notes';
