-- What must be true of the charges that before.sql stored, once the extension is updated.
SET client_min_messages = error;
SET idempotency.review_deadline = '1ms';
CREATE TABLE test.after AS SELECT name, seen.* FROM test.cases, test.observe(id) seen;
CREATE VIEW test.compared AS SELECT name, id, b, a FROM test.cases JOIN test.before b USING (name) JOIN test.after a USING (name);

-- The query gives the names of the charges that break the rule.
CREATE PROCEDURE test.require(rule text, offenders text) LANGUAGE plpgsql AS $$
DECLARE
  names text;
BEGIN
  EXECUTE format('SELECT string_agg(o::text, E''\n'') FROM (%s) o', offenders) INTO names;
  IF names IS NOT NULL THEN RAISE 'it is not true that %', rule USING DETAIL = names; END IF;
END
$$;

-- Rules for every charge.

CALL test.require('stored entries, with their keys and verdicts, and attempts are as they were', $$
  SELECT name FROM test.compared WHERE NOT (a).entries @> (b).entries OR (a).attempts <> (b).attempts $$);
CALL test.require('the update adds only its own notes', $$
  SELECT name FROM test.compared, jsonb_array_elements((a).entries) entry
  WHERE (entry -> 'entry')::int > jsonb_array_length((b).entries) AND entry ->> 'event' <> 'revised' $$);
CALL test.require('ordinary and purged charges are untouched', $$
  SELECT name FROM test.compared
  WHERE name ~ '^(ordinary|purged)' AND (jsonb_strip_nulls((a).stored), (a).entries, (a).calls) <> (jsonb_strip_nulls((b).stored), (b).entries, (b).calls) $$);
CALL test.require('the stored totals are those that the rules give', $$
  SELECT name, total FROM test.after, unnest('{state, authorized, captured, refunded, refund_pending, settled}'::text[]) total
  WHERE stored -> total <> books -> total $$);
CALL test.require('a command that expects the old totals is refused', $$
  SELECT name FROM test.compared, unnest('{state, authorized, captured, refunded, refund_pending}'::text[]) total
  WHERE (a).stored -> total <> (b).stored -> total AND (a).stored -> 'version' <= (b).stored -> 'version' $$);
CREATE TABLE test.listed AS SELECT scope AS id, review_id FROM test.my_reviews;
CALL test.require('the view of reviews lists them all', $$
  SELECT name FROM test.compared WHERE jsonb_array_length((a).reviews) <> (SELECT count(*) FROM test.listed WHERE id = compared.id) $$);
CALL test.require('the poller sends nothing that it would not have sent', $$
  SELECT name, key FROM test.compared, jsonb_each((a).calls)
  WHERE value ->> 'action' IN ('send', 'resend') AND value IS DISTINCT FROM (b).calls -> key
     OR value ->> 'action' = 'inquire' AND coalesce((b).calls -> key ->> 'action', 'done') NOT IN ('inquire', 'resend', 'wait') $$);
CALL test.require('refundable has risen nowhere', $$
  SELECT name FROM test.compared WHERE (a).books -> 'refundable' > (b).books -> 'refundable' $$);
CALL test.require('the feed has nothing new', $$ SELECT charge_id FROM idem_charge_changes('shipping') $$);
CALL test.require('direct grants are kept, and nothing else is open', $$
  SELECT name FROM unnest('{idem_charge_transition, idem_charge_lookup, idem_charge_operations, idem_charge_changes, idem_attempt_begin,
                            idem_webhook_receive, idem_review_resolve, idempotency.reviews_of}'::regproc[]) name
  WHERE NOT has_function_privilege('till', name, 'EXECUTE') OR has_function_privilege('public', name, 'EXECUTE')
     OR has_function_privilege('till', name, 'EXECUTE WITH GRANT OPTION') <> (name = 'idem_review_resolve'::regproc) $$);
SET ROLE desk;
SELECT count(*) FROM idempotency.reviews;
RESET ROLE;

-- Each case, as test.summary writes it: state, captured and refunded; refundable; the poller's next steps; reviews.
-- The third column is what follows once the update's own reviews are resolved.

CREATE TABLE test.expected (name text PRIMARY KEY, updated text NOT NULL, confirmed text);
INSERT INTO test.expected VALUES
  ('refund after lost dispute', 'charged_back 10000; review refund; review unanswered', NULL),
  ('refund after dashboard refund', 'refund_pending 10000; refundable 4000; review refund; review unanswered, deferred_fact', NULL),
  ('failover after deferred approval', 'authorization_pending; review authorization; review unanswered, deferred_fact', NULL),
  ('resend after void', 'void_requested; review authorization, review void; review unanswered, unanswered', NULL),
  ('send after void', 'void_requested; done authorization, done void; review unanswered, unanswered', NULL),
  ('void during challenge', 'void_requested; wait authorization; review unanswered, unanswered, revised',
   'void_requested; wait authorization, send void; review unanswered, unanswered'),
  ('capture after expiry', 'capture_pending; review capture; review unanswered', NULL),
  ('one payment, no key', 'captured 5000; refundable 5000', NULL),
  ('one payment, queued', 'captured 5000; refundable 5000', NULL),
  ('one payment, not sent', 'captured 5000; refundable 5000', NULL),
  ('one payment, in flight', 'refund_pending 5000; review refund; review wrong_reversal!', NULL),
  ('one payment, unknown', 'refund_pending 5000; review refund; review wrong_reversal!', NULL),
  ('one payment, reversed', 'refunded 5000 -5000; review wrong_reversal!', NULL),
  ('one payment, refused', 'captured 5000; refundable 5000', NULL),
  ('one payment, reversed by hand', 'captured 5000; review wrong_reversal!', NULL),
  ('parts, queued', 'captured 5000; refundable 3000; review revised', 'captured 5000; refundable 5000'),
  ('parts, not sent', 'captured 5000; refundable 3000; review revised', 'captured 5000; refundable 5000'),
  ('parts, unknown', 'refund_pending 5000; refundable 3000; inquire refund; review wrong_reversal!', NULL),
  ('parts, reversed', 'partially_refunded 5000 -2000; refundable 3000; review wrong_reversal!', NULL),
  ('parts held, voided', 'authorized; review wrong_reversal!', NULL),
  ('partial second approval', 'captured 5000; refundable 5000; review surplus_approval!', NULL),
  ('nameless second approval', 'captured 5000; refundable 5000; review surplus_approval!', NULL),
  ('paid twice, queued', 'captured 5000; refundable 5000; send refund; review surplus_approval!', NULL),
  ('paid twice, not sent', 'captured 5000; refundable 5000; send refund; review surplus_approval!, unanswered', NULL),
  ('paid twice, unknown', 'captured 5000; refundable 5000; resend refund; review surplus_approval!, unanswered', NULL),
  ('paid twice, reversed', 'captured 5000; refundable 5000', NULL),
  ('paid twice, refused', 'captured 5000; refundable 5000; review surplus_approval!', NULL),
  ('paid twice, reported by hand', 'captured 5000; refundable 5000', NULL),
  ('paid twice, resolved', 'captured 5000; refundable 5000', NULL),
  ('paid twice, noted', 'captured 5000; refundable 5000; send refund', NULL),
  ('held twice, voided', 'authorized', NULL),
  ('paid twice before create', 'captured 5000; refundable 5000; review surplus_approval!, revised',
   'captured 5000; refundable 5000; send refund; review surplus_approval!'),
  ('refund counted twice', 'partially_refunded 10000 -3000; refundable 4000; review revised',
   'partially_refunded 10000 -3000; refundable 7000'),
  ('whole refund counted twice', 'refunded 10000 -10000', NULL),
  ('large refund counted twice', 'partially_refunded 10000 -6000; review revised',
   'partially_refunded 10000 -6000; refundable 4000'),
  ('capture counted twice', 'captured 3000; refundable 3000', NULL),
  ('dispute counted twice', 'disputed 10000; refundable 4000; review revised', 'disputed 10000; refundable 7000'),
  ('failure reported twice', 'captured 10000; refundable 10000', NULL),
  ('two refunds', 'partially_refunded 10000 -6000; refundable 1000; review revised',
   'partially_refunded 10000 -6000; refundable 4000'),
  ('returned twice', 'charged_back 5000 -5000; review returned_twice!', NULL),
  ('captured after void', 'captured 5000; refundable 5000; review captured_after_void!', NULL),
  ('lost and won', 'charged_back 5000; review contradiction', NULL),
  ('Stripe lost and won', 'charged_back 5000; review contradiction', NULL),
  ('Adyen second chargeback', 'charged_back 5000', NULL),
  ('Adyen arbitration won', 'captured 5000; review revised', 'captured 5000; refundable 5000'),
  ('larger dispute', 'disputed 5000', NULL),
  ('larger dispute lost', 'charged_back 5000', NULL),
  ('larger dispute won', 'captured 5000; refundable 5000', NULL),
  ('larger dispute, less won', 'captured 5000; review revised', 'captured 5000; refundable 5000'),
  ('larger dispute, resolved', 'charged_back 5000', NULL),
  ('foreign capture', 'captured 100; refundable 100; review beyond_limit!', NULL),
  ('foreign capture, denied', 'captured 100; review revised', 'captured 100; refundable 100'),
  ('foreign capture, confirmed', 'authorized; review beyond_limit!', NULL),
  ('foreign refund', 'captured 10000; review beyond_limit!', NULL),
  ('foreign refund, denied', 'captured 10000; refundable 10000', NULL),
  ('foreign refund, confirmed', 'captured 10000; review beyond_limit!', NULL),
  ('foreign dispute, lost', 'captured 10000; review beyond_limit!', NULL),
  ('inexact refund', 'captured 5000; review beyond_limit!', NULL),
  ('large capture', 'authorized; review beyond_limit!', NULL),
  ('large capture, confirmed', 'captured 6000; refundable 6000', NULL),
  ('large capture, denied', 'authorized', NULL),
  ('large refund, confirmed', 'refunded 5000 -6000', NULL),
  ('large approval, confirmed', 'authorized', NULL),
  ('resolved: contradiction, paid', 'partially_refunded 5000 -1000; refundable 4000', NULL),
  ('resolved: contradiction, failed', 'captured 5000; refundable 5000', NULL),
  ('resolved: amount_mismatch', 'partially_refunded 5000 -900; refundable 4100', NULL),
  ('resolved: amount_mismatch, noted', 'partially_refunded 5000 -900; refundable 4000', NULL),
  ('resolved: settlement_failed', 'settlement_failed 5000; refundable 5000', NULL),
  ('resolved: deferred_fact', 'captured 5000; refundable 5000', NULL),
  ('resolved: deferred_fact, noted', 'authorized', NULL),
  ('resolved: unanswered', 'captured 5000; refundable 5000', NULL),
  ('resolved: calls_exhausted', 'captured 5000; refundable 5000', NULL),
  ('lapsing', 'authorized; review hold_lapsing', NULL),
  ('paid too much, noted', 'captured 5000; refundable 5000; review surplus_approval!', NULL),
  ('resolved: hold_lapsing', 'authorized', NULL),
  ('waiting facts', 'authorization_pending; inquire authorization; review unanswered', NULL),
  ('long ids', 'refund_pending 10000 -3000; refundable 3999; send refund; review unanswered, revised',
   'refund_pending 10000 -3000; refundable 6999; send refund; review unanswered');
CALL test.require('each case is as the rules say', $$
  SELECT name, seen FROM test.after FULL JOIN test.expected USING (name), test.summary(stored, books, reviews, calls) seen
  WHERE seen IS DISTINCT FROM updated AND name !~ '^(ordinary|purged|random)' $$);

-- Resolving the update's reviews frees what they held back, and ships nothing.

SELECT idem_review_resolve(id, id, (review -> 'review_id')::int, 'Checked.')
FROM test.compared, jsonb_array_elements((a).reviews) review WHERE review ->> 'kind' = 'revised';
CALL test.require('a confirmed call or amount goes ahead', $$
  SELECT name, seen FROM test.expected JOIN test.cases USING (name), test.observe(id), test.summary(stored, books, reviews, calls) seen
  WHERE seen <> coalesce(confirmed, updated) $$);
CALL test.require('confirming adds nothing to the feed', $$ SELECT charge_id FROM idem_charge_changes('shipping') $$);

-- What was stored goes on working.

SELECT test.step('waiting facts', 'call a approved #pay');
CALL idem_maintain();
SELECT test.step('ordinary: unknown', 'call a approved #pay'), test.step('paid twice, unknown', 'call reversal approved #re');
SELECT test.step(id, format('refund %s 1', id)), test.step(id, format('call %s approved #long', id)) FROM test.cases WHERE name = 'long ids';
CALL test.require('unfinished work can be finished', $$
  SELECT name, seen FROM (VALUES
    ('waiting facts', 'charged_back 5000'),
    ('ordinary: unknown', 'authorized'),
    ('paid twice, unknown', 'captured 5000; refundable 5000'),
    ('long ids', 'refund_pending 10000 -3001; refundable 6998; send refund; review unanswered')) finished (name, expected)
  JOIN test.cases USING (name), test.observe(id), test.summary(stored, books, reviews, calls) seen WHERE seen <> expected $$);
CALL test.require('old and new rows hash a ref alike', $$
  SELECT ref FROM (SELECT ref, ref_hash FROM idempotency.attempts UNION SELECT ref, ref_hash FROM idempotency.call_queue) hashed
  GROUP BY ref HAVING count(*) > 1 $$);

-- Every review can be closed. This gives each the first answer that it takes, and returns any that are left.
CREATE FUNCTION test.close_reviews(id text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  review record;
  verdict text;
BEGIN
  FOR turn IN 1..20 LOOP
    SELECT * INTO review FROM idempotency.reviews_of(id, id);
    IF NOT FOUND THEN RETURN NULL; END IF;
    FOREACH verdict IN ARRAY '{NULL, declined, capture_failed, void_failed, refund_failed, dispute_won}'::text[] LOOP
      BEGIN
        PERFORM idem_review_resolve(id, id, review.review_id, 'Checked.', verdict);
        EXIT;
      EXCEPTION WHEN invalid_parameter_value THEN
      END;
    END LOOP;
  END LOOP;
  RETURN review.kind;
END
$$;
CALL test.require('every review can be closed', $$ SELECT name, kind FROM test.cases, test.close_reviews(id) kind WHERE kind IS NOT NULL $$);
