-- Random histories, for the rules in after.sql that hold for every charge. The same seed gives the same ones.
\if :{?seed} \else \set seed 0 \endif
\if :{?histories} \else \set histories 300 \endif

CREATE FUNCTION test.any_of(choices text) RETURNS text LANGUAGE sql AS $$
  SELECT list[1 + floor(random() * cardinality(list))] FROM string_to_array(choices, '|') list
$$;

-- Each "{a|b}" becomes one of its choices.
CREATE FUNCTION test.fill(pattern text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  WHILE pattern ~ '\{' LOOP
    pattern := regexp_replace(pattern, '\{[^{}]*\}', test.any_of(substring(pattern, '\{([^{}]*)\}')));
  END LOOP;
  RETURN btrim(regexp_replace(pattern, ' +', ' ', 'g'));
END
$$;

CREATE PROCEDURE test.play_at_random(name text) LANGUAGE plpgsql AS $$
DECLARE
  step text;
BEGIN
  CALL test.play(name, test.fill('{paid 100|paid 100|paid 100 @S|held 100|held 100; capture c {|60}; call c approved {|#cap}|create {|auto} 100; authorize a}'));
  FOR turn IN 1..1 + floor(random() * 8) LOOP
    step := test.fill('{authorize {a|b}|capture {c|d} {|40|60}|void v|refund {r|s} {40|60|100}'
      '|call {a|b|c|v|r|s|reversal} {|approved|approved #{pay|cap|re|other}|declined|unknown|not_sent|not_found|pending}'
      '|call {r|reversal} {approved|approved #re|unknown}'
      '|{authorized|authorized|declined|action_required|hold_expired} {a|b|-} {|100|40|60} {|@A|@S} {|#pay|#other}'
      '|{captured|captured|capture_failed|settled|settlement_failed} {c|d|-} {|100|40|60} {|@A|@S} {|#cap|#pay|#other}'
      '|{voided|void_failed} {v|-|reversal} {|@A|@S} {|#pay|#other}'
      '|{refunded|refunded|refund_failed} {r|s|-} {|100|40|60} {|@A|@S} {|#re|#again}'
      '|{disputed|dispute_won|dispute_lost} {p|-} {|100|40|103} {|@A|@S} {|#dp|#dq}'
      '|adyen {CAPTURE #cap|REFUND #re|REFUND_FAILED #re|{CHARGEBACK|CHARGEBACK_REVERSED|SECOND_CHARGEBACK|SCHEME_ARBITRATION_WON} #dp} {40|100|103} {||||EUR}'
      '|resolve|resolve}');
    IF step = 'resolve' THEN
      PERFORM pg_sleep(0.002);
      step := (SELECT test.fill(format('resolve %s {|%s}', kind, CASE WHEN kind = 'surplus_approval' THEN 'voided|declined' ELSE CASE operation
                 WHEN 'authorization' THEN 'authorized|declined' WHEN 'capture' THEN 'captured|capture_failed' WHEN 'void' THEN 'voided|void_failed'
                 WHEN 'refund' THEN 'refunded|refund_failed' ELSE 'dispute_won|dispute_lost' END END))
               FROM idempotency.reviews_of(name, name) ORDER BY review_id DESC LIMIT 1);
    END IF;
    CONTINUE WHEN step IS NULL;
    BEGIN
      PERFORM test.step(name, step);
      UPDATE test.cases SET history = history || '; ' || step WHERE id = play_at_random.name;
    EXCEPTION WHEN data_exception OR SQLSTATE 'ID004' THEN
      -- The step makes no sense here.
    END;
  END LOOP;
END
$$;

SELECT setseed(:seed / 1000.0);
SELECT format('CALL test.play_at_random(%L)', 'random ' || n) FROM generate_series(1, :histories) n \gexec
