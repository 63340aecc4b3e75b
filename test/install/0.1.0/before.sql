-- Has 0.1.0 store the histories that its rules got wrong, and ordinary ones. after.sql checks them once updated.
\ir helpers.sql
SET idempotency.review_deadline = '1ms';

-- Only these are old enough to be purged.
CALL test.play('purged', 'paid 5000; refund r 1000; call r approved #re');
CALL test.play('purged, returned twice', 'paid 5000; refunded - 5000 #re; disputed - 5000 #dp; dispute_lost - 5000 #dp');
SET idempotency.charge_retention = '1ms';
SELECT pg_sleep(0.01);
CALL idem_maintain();
RESET idempotency.charge_retention;

-- The update has no business with these.
CALL test.play('ordinary: created', 'create 5000');
CALL test.play('ordinary: queued', 'create 5000; authorize a');
CALL test.play('ordinary: declined', 'create 5000; authorize a; call a declined');
CALL test.play('ordinary: unknown', 'create 5000 @S; authorize a; call a unknown');
CALL test.play('ordinary: failed over', 'create auto 5000; authorize a; call a not_sent; call a approved #pay');
CALL test.play('ordinary: held', 'held 5000');
CALL test.play('ordinary: voided', 'held 5000; void v; call v approved');
CALL test.play('ordinary: void queued', 'held 5000; void v');
CALL test.play('ordinary: capture queued', 'held 5000; capture c');
CALL test.play('ordinary: partial capture', 'held 5000; capture c 3000; call c approved #cap; adyen CAPTURE 3000 #cap');
CALL test.play('ordinary: settled', 'held 5000; capture c; call c approved #cap; settled c');
CALL test.play('ordinary: refund queued', 'paid 5000; refund r 1000');
CALL test.play('ordinary: refunded', 'paid 5000; refund r 1000; call r approved #re; adyen REFUND 1000 #re');
CALL test.play('ordinary: dashboard refund', 'paid 5000; adyen REFUND 1000 #re');
CALL test.play('ordinary: dispute won', 'paid 5000; adyen CHARGEBACK 5000 #dp; adyen CHARGEBACK_REVERSED 5000 #dp');
CALL test.play('ordinary: dispute lost', 'paid 5000 @S; stripe charge.dispute.created needs_response 5000 #dp;
                                          stripe charge.dispute.closed lost 5000 #dp');
CALL test.play('ordinary: second card', 'create auto 5000; authorize a; call a declined #one; authorize b; call b approved #pay');
CALL test.play('ordinary: fact before its charge', 'captured c 5000');

-- A call is judged when it is handed out.
CALL test.play('refund after lost dispute', 'paid 10000; refund r 10000; disputed - 10000 #dp; dispute_lost - 10000 #dp');
CALL test.play('refund after dashboard refund', 'paid 10000; refund r 3000; adyen REFUND 3000 #re');
CALL test.play('failover after deferred approval', 'create 5000; authorize a; call a unknown; authorized - @A #pay; call a not_found');
CALL test.play('resend after void', 'create auto 5000 @S; authorize a; call a unknown; void v');
CALL test.play('send after void', 'create auto 5000; authorize a; void v');
CALL test.play('void during challenge', 'create 5000; authorize a; call a action_required #pay; void v');
CALL test.play('capture after expiry', 'held 5000; capture c; hold_expired a');

-- Reversals that should never have been, at each stage.
\set one_payment 'create auto 5000 @S; authorize card1; call card1 declined #pay; authorize card2; call card2 approved #pay'
\set keyed :one_payment '; stripe payment_intent.succeeded card1 5000 #pay'
CALL test.play('one payment, no key', :'one_payment' || '; stripe payment_intent.succeeded 5000 #pay');
CALL test.play('one payment, queued', :'keyed');
CALL test.play('one payment, not sent', :'keyed' || '; call reversal not_sent');
CALL test.play('one payment, in flight', :'keyed' || '; call reversal');
CALL test.play('one payment, unknown', :'keyed' || '; call reversal unknown');
CALL test.play('one payment, reversed', :'keyed' || '; call reversal approved #re');
CALL test.play('one payment, refused', :'keyed' || '; call reversal declined');
CALL test.play('one payment, reversed by hand', :'keyed' || '; resolve surplus_approval voided');
\set parts 'create auto 5000; authorized - 3000 @A #card; authorized - 2000 @A #gift'
CALL test.play('parts, queued', :'parts');
CALL test.play('parts, not sent', :'parts' || '; call reversal not_sent');
CALL test.play('parts, unknown', :'parts' || '; call reversal unknown');
CALL test.play('parts, reversed', :'parts' || '; call reversal approved #re');
CALL test.play('parts held, voided', 'create 5000; authorized - 3000 @A #card; authorized - 2000 @A #gift; call reversal approved');
CALL test.play('partial second approval', 'paid 5000; authorized - 2000 @A #other');
CALL test.play('nameless second approval', 'paid 5000; authorized b');

-- Reversals that are right.
\set twice 'paid 5000; authorized - 5000 @S #other'
CALL test.play('paid twice, queued', :'twice');
CALL test.play('paid twice, not sent', :'twice' || '; call reversal not_sent');
CALL test.play('paid twice, unknown', :'twice' || '; call reversal unknown');
CALL test.play('paid twice, reversed', :'twice' || '; call reversal approved #re');
CALL test.play('paid twice, refused', :'twice' || '; call reversal declined');
CALL test.play('paid twice, reported by hand', :'twice' || '; voided reversal');
CALL test.play('paid twice, resolved', :'twice' || '; resolve surplus_approval voided');
CALL test.play('paid too much, noted', 'paid 5000 @S; authorized a 2000 @S #other; resolve surplus_approval');
CALL test.play('paid twice, noted', :'twice' || '; resolve surplus_approval');
CALL test.play('held twice, voided', 'held 5000; authorized - 5000 @S #other; call reversal approved');
CALL test.play('paid twice before create', 'authorized - 5000 @A #pay; authorized - 5000 @S #other; create auto 5000');

-- One movement of money counts once.
CALL test.play('refund counted twice', 'paid 10000; refund r 3000; refunded r; adyen REFUND 3000 #re');
CALL test.play('whole refund counted twice', 'paid 10000; refund r 10000; refunded r; adyen REFUND 10000 #re');
CALL test.play('large refund counted twice', 'paid 10000; refund r 6000; refunded r; adyen REFUND 6000 #re');
CALL test.play('capture counted twice', 'held 10000; capture c 3000; captured c; adyen CAPTURE 3000 #cap');
CALL test.play('dispute counted twice', 'paid 10000; disputed d 3000; adyen CHARGEBACK 3000 #dp');
CALL test.play('failure reported twice', 'paid 10000; refund r 3000; refund_failed r; adyen REFUND_FAILED 3000 #re');
CALL test.play('two refunds', 'paid 10000; refund r 3000; refunded r; adyen REFUND 3000 #re; adyen REFUND 3000 #again');

-- Someone is told if the customer has paid more or less than was meant.
CALL test.play('returned twice', 'paid 5000; refund r 5000; call r approved #re; disputed - 5000 #dp; dispute_lost - 5000 #dp');
CALL test.play('captured after void', 'held 5000; void v; call v approved; adyen CAPTURE 5000 #cap');
CALL test.play('lost and won', 'paid 5000; disputed d 5000; dispute_lost d; dispute_won d');
CALL test.play('Stripe lost and won', 'paid 5000 @S; stripe charge.dispute.created needs_response 5000 #dp;
                                       stripe charge.dispute.closed lost 5000 #dp; stripe charge.dispute.closed won 5000 #dp');
\set chargeback 'paid 5000; adyen CHARGEBACK 5000 #dp'
CALL test.play('Adyen second chargeback', :'chargeback' || '; adyen CHARGEBACK_REVERSED 5000 #dp; adyen SECOND_CHARGEBACK 5000 #dp');
CALL test.play('Adyen arbitration won', :'chargeback' || '; adyen SECOND_CHARGEBACK 5000 #dp; adyen SCHEME_ARBITRATION_WON 5000 #dp');
CALL test.play('larger dispute', 'paid 5000; adyen CHARGEBACK 5130 #dp');
CALL test.play('larger dispute lost', 'paid 5000; adyen CHARGEBACK 5130 #dp; adyen SECOND_CHARGEBACK 5130 #dp');
CALL test.play('larger dispute won', 'paid 5000; adyen CHARGEBACK 5130 #dp; adyen CHARGEBACK_REVERSED 5130 #dp');
CALL test.play('larger dispute, less won', 'paid 5000; adyen CHARGEBACK 5130 #dp; adyen CHARGEBACK_REVERSED 4990 #dp');
CALL test.play('larger dispute, resolved', 'paid 5000; adyen CHARGEBACK 5130 #dp; resolve beyond_limit dispute_lost');

-- Facts in another currency or for too much, and verdicts on them.
CALL test.play('foreign capture', 'paid 100; adyen CAPTURE 90 EUR #cap');
CALL test.play('foreign capture, denied', 'paid 100; adyen CAPTURE 90 EUR #cap; resolve beyond_limit capture_failed');
CALL test.play('foreign capture, confirmed', 'held 10000; adyen CAPTURE 160000000 IDR #cap; resolve beyond_limit captured');
CALL test.play('foreign refund', 'paid 10000; adyen REFUND 900 EUR #re');
CALL test.play('foreign refund, denied', 'paid 10000; adyen REFUND 900 EUR #re; resolve beyond_limit refund_failed');
CALL test.play('foreign refund, confirmed', 'paid 10000; adyen REFUND 900 EUR #re; resolve beyond_limit refunded');
CALL test.play('foreign dispute, lost', 'paid 10000; adyen CHARGEBACK 9000 EUR #dp; resolve beyond_limit dispute_lost');
CALL test.play('inexact refund', 'paid 5000 ISK @S; stripe refund.updated succeeded 100050 ISK #re');
CALL test.play('large capture', 'held 5000; adyen CAPTURE 6000 #cap');
CALL test.play('large capture, confirmed', 'held 5000; adyen CAPTURE 6000 #cap; resolve beyond_limit captured');
CALL test.play('large capture, denied', 'held 5000; adyen CAPTURE 6000 #cap; resolve beyond_limit capture_failed');
CALL test.play('large refund, confirmed', 'paid 5000; adyen REFUND 6000 #re; resolve beyond_limit refunded');
CALL test.play('large approval, confirmed', 'create 5000; action_required - @A #pay; adyen AUTHORISATION 6000 #pay;
                                             resolve beyond_limit authorized');

-- Verdicts on the other kinds of review.
CALL test.play('resolved: contradiction, paid', 'paid 5000; refund r 1000; refunded r; refund_failed r; resolve contradiction refunded');
CALL test.play('resolved: contradiction, failed', 'paid 5000; refund r 1000; refunded r; refund_failed r; resolve contradiction refund_failed');
CALL test.play('resolved: amount_mismatch', 'paid 5000; refund r 1000; refunded r 900; resolve amount_mismatch refunded');
CALL test.play('resolved: amount_mismatch, noted', 'paid 5000; refund r 1000; refunded r 900; resolve amount_mismatch');
CALL test.play('resolved: settlement_failed', 'held 5000; capture c; captured c; settlement_failed c; resolve settlement_failed');
CALL test.play('resolved: deferred_fact', 'create 5000; captured c 5000; resolve deferred_fact captured');
CALL test.play('resolved: deferred_fact, noted', 'held 5000; refunded r 1000; resolve deferred_fact');
CALL test.play('resolved: unanswered', 'held 5000; capture c; resolve unanswered captured');
CALL test.play('resolved: calls_exhausted', 'create auto 5000 @S; authorize a; call a unknown; call a unknown; call a unknown; call a; call a;
                                             resolve calls_exhausted authorized');
SET idempotency.hold_lifetime = '1ms';
CALL test.play('lapsing', 'held 5000');
CALL test.play('resolved: hold_lapsing', 'held 5000; resolve hold_lapsing');
RESET idempotency.hold_lifetime;

-- These webhooks wait, because nothing has their payment's reference yet.
CALL test.play('waiting facts', 'create auto 5000; authorize a; call a unknown; adyen CHARGEBACK 5000 #dp;
                                 adyen SECOND_CHARGEBACK 5000 #dp; adyen CHARGEBACK_REVERSED 5000 #dp');

-- The longest ids that 0.1.0 could queue. They don't compress.
SELECT string_agg(chr(65536 + ('x' || left(md5(n::text), 4))::bit(16)::int), '') AS long FROM generate_series(1, 255) n \gset
CALL test.play('long ids', format('paid 10000; refund %1$s 3000; call %1$s approved; adyen REFUND 3000 #re; refund x%1$s 1',
                                  left(:'long', 100)), :'long');

\ir random.sql

-- A consumer that is caught up, and things of the user's that hang on objects which the update makes again.
DO $$
DECLARE
  last bigint;
BEGIN
  LOOP
    SELECT max(change_id) INTO last FROM idem_charge_changes('shipping', 10000);
    EXIT WHEN last IS NULL;
    PERFORM idem_charge_changes_ack('shipping', last);
  END LOOP;
END
$$;
SELECT 'CREATE ROLE ' || name || ' LOGIN' FROM unnest('{till, desk}'::text[]) name WHERE to_regrole(name) IS NULL \gexec
SELECT idem_grant('desk', 'support');
GRANT EXECUTE ON FUNCTION idem_charge_transition, idem_charge_lookup, idem_charge_operations, idem_charge_changes,
                          idem_attempt_begin, idem_webhook_receive, idempotency.reviews_of TO till;
GRANT EXECUTE ON FUNCTION idem_review_resolve TO till WITH GRANT OPTION;
CREATE VIEW test.my_reviews AS SELECT * FROM idempotency.reviews;

SELECT pg_sleep(0.01);
CREATE TABLE test.before AS SELECT name, seen.* FROM test.cases, test.observe(id) seen;
