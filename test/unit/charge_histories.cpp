#include <boost/test/unit_test.hpp>

#include "check_orders.h"

using namespace charge_test;

BOOST_AUTO_TEST_SUITE(charge_histories)

BOOST_AUTO_TEST_CASE(facts_need_no_command_and_no_charge) {
  const std::string facts = "authorized #1; captured #2; settled #2; refunded #3 30; refunded #4 20";
  check_orders("", facts, "partially_refunded 100/100/50/0/100");
  check_orders("absent;", "created;" + facts, "partially_refunded 100/100/50/0/100");
}

BOOST_AUTO_TEST_CASE(a_response_and_its_webhook_count_once) {
  check_orders("authorize a", "authorized a @x #1; authorized @x #1; authorized #1; authorized a",
               "authorized 100/0/0/0/0");
  check_orders(held + "capture c 40", "captured c #2; captured #2 40; captured c; settled #2",
               "settled 100/40/0/0/40");
  check_orders(paid + "refund r 30; refund s 30",
               "refunded r #3; refunded #3 30; refunded s #4; refunded #4 30",
               "partially_refunded 100/100/60/0/0");
}

BOOST_AUTO_TEST_CASE(nothing_is_matched_by_amount) {
  check_orders(paid + "refund r 30", "refunded #9 30; settled c",
               "refund_pending 100/100/0/30/100 deferred_fact unanswered");
  check_orders(paid + "refund r 30", "refunded #9 30; refunded r #3", "partially_refunded 100/100/60/0/0");
}

BOOST_AUTO_TEST_CASE(automatic_capture) {
  check_orders("auto; authorize a",
               "authorized a #1; captured #2; captured c 100; settled #2; refunded #3 100",
               "refunded 100/100/100/0/100");
  check_orders("auto;", "authorized a; hold_expired a; declined a", "captured 100/100/0/0/0");
  check_orders("auto;", "authorized a; capture_failed c", "authorized 100/0/0/0/0 contradiction");
}

BOOST_AUTO_TEST_CASE(partial_captures) {
  const std::string start = held + "capture c 40 partial; capture d 30 partial";
  check_orders(start, "captured c; captured d", "partially_captured 100/70/0/0/0");
  check_orders(start, "captured c; capture_failed d; hold_expired a; refunded #3 40",
               "refunded 100/40/40/0/0");
}

BOOST_AUTO_TEST_CASE(failure_beats_success) {
  check_orders(held + "capture c", "captured c; capture_failed c; settled c",
               "authorized 100/0/0/0/0 contradiction");
  check_orders(paid + "refund r 30", "refunded r #3; refund_failed #3",
               "captured 100/100/0/0/0 contradiction");
  check_orders(held, "captured c; settled c; settlement_failed c",
               "settlement_failed 100/100/0/0/0 contradiction");
}

BOOST_AUTO_TEST_CASE(voids_and_expiry) {
  check_orders("authorize a; void v", "authorized a; voided v; action_required a", "voided 100/0/0/0/0");
  check_orders(held + "void v", "voided v; captured #2; hold_expired a",
               "captured 100/100/0/0/0 captured_after_void");
  check_orders("", "authorized #1; voided #1; hold_expired #1", "voided 100/0/0/0/0");
  check_orders("authorize a", "authorized a; hold_expired a; declined a", "hold_expired 100/0/0/0/0");
}

BOOST_AUTO_TEST_CASE(an_operation_with_two_acquirer_refs) {
  check_orders("authorize a", "action_required a #1; declined a #2; voided #1", "voided 0/0/0/0/0");
}

BOOST_AUTO_TEST_CASE(two_approvals) {
  check_orders("authorize a", "authorized a @x #1; authorized a @y #2; declined a @x; captured #3",
               "captured 100/100/0/0/0 surplus_approval");
  check_orders("authorize a; declined a; authorize b", "authorized a #1; authorized b #2",
               "authorized 100/0/0/0/0 surplus_approval");
  check_orders("authorize a; void v", "authorized a @x #1; authorized a @y #2 80; voided v @y",
               "voided 80/0/0/0/0 surplus_approval");
}

BOOST_AUTO_TEST_CASE(a_wild_report_does_not_erase_counted_money) {
  check_orders("authorize a", "authorized a @x #1; captured c 100; authorized a @y #2 150",
               "captured 100/100/0/0/0 surplus_approval");
  check_orders(held + "capture c", "captured c; captured c 150", "captured 100/100/0/0/0 amount_mismatch");
}

BOOST_AUTO_TEST_CASE(a_late_report_on_an_old_hold_does_not_make_the_paid_one_surplus) {
  check_orders(held + "capture c; capture_failed c; hold_expired a; authorize b; authorized b; capture d",
               "captured d; captured c", "captured 100/100/0/0/0 contradiction");
}

BOOST_AUTO_TEST_CASE(disputes) {
  check_orders("", "authorized a; captured c; disputed d; dispute_won d", "captured 100/100/0/0/0");
  check_orders("", "authorized a; captured c; disputed d; dispute_won d; dispute_lost d",
               "charged_back 100/100/0/0/0 contradiction");
  check_orders(paid, "disputed d 30; dispute_lost d; disputed e 20", "disputed 100/100/0/0/0");
}

BOOST_AUTO_TEST_CASE(facts_beyond_the_limits) {
  check_orders("", "authorized a; captured c; refunded r 60; refunded s 60",
               "partially_refunded 100/100/60/0/0 beyond_limit");
  check_orders("", "authorized a; captured c 101", "authorized 100/0/0/0/0 beyond_limit");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(charge_reviews)

BOOST_AUTO_TEST_CASE(a_contradiction_reserves_its_amount_until_a_verdict) {
  TestCharge freed(paid + "refund r 60; refunded r; refund_failed r");
  BOOST_TEST(freed.send("refund s 41") == "rejected");
  BOOST_CHECK_THROW(freed.resolve(ReviewKind::contradiction, {}), Error);
  BOOST_CHECK_THROW(freed.resolve(ReviewKind::contradiction, Event::captured), Error);
  TestCharge confirmed = freed;
  freed.resolve(ReviewKind::contradiction, Event::refund_failed);
  BOOST_TEST(freed.send("refunded r") == "duplicate");
  BOOST_TEST(freed.summary() == "captured 100/100/0/0/0");
  BOOST_TEST(freed.send("refund s 100") == "applied");
  confirmed.resolve(ReviewKind::contradiction, Event::refunded);
  BOOST_TEST(confirmed.summary() == "partially_refunded 100/100/60/0/0");
}

BOOST_AUTO_TEST_CASE(each_kind_can_be_closed) {
  const auto check = [](const std::string& script, ReviewKind kind, std::optional<Event> verdict,
                        const std::string& expected) {
    TestCharge charge(script);
    charge.resolve(kind, verdict);
    BOOST_TEST(charge.summary() == expected);
  };
  using enum ReviewKind;
  check(paid + "refunded r 150", beyond_limit, Event::refunded, "refunded 100/100/150/0/0");
  check(paid + "refunded r 150", beyond_limit, Event::refund_failed, "captured 100/100/0/0/0");
  check(paid + "refund r 30; refunded r 20", amount_mismatch, {}, "partially_refunded 100/100/20/0/0");
  check("authorized #1; authorized #2", surplus_approval, Event::voided, "authorized 100/0/0/0/0");
  check(paid + "settlement_failed c", settlement_failed, Event::settled, "settled 100/100/0/0/100");
  check(held + "settled c", deferred_fact, Event::captured, "settled 100/100/0/0/100");
  check("authorize a", unanswered, Event::declined, "declined 0/0/0/0/0");
  check(held, hold_lapsing, Event::hold_expired, "hold_expired 100/0/0/0/0");
  BOOST_CHECK_THROW(resolution_of(TestCharge(paid), 2, {}), Error);
}

BOOST_AUTO_TEST_CASE(a_void_is_kept_after_a_capture_confirmed_without_its_approval) {
  TestCharge charge("auto; captured c");
  charge.resolve(ReviewKind::deferred_fact, Event::captured);
  charge.send("voided v");
  BOOST_TEST(charge.summary() == "captured 0/100/0/0/0 contradiction");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(charge_requests)

BOOST_AUTO_TEST_CASE(expectations_guard_only_new_commands) {
  TestCharge charge(held);
  const auto send = [&](const std::string& step) {
    return name_of(charge.submit({entry_of(step), ChargeState::created}).outcome);
  };
  BOOST_TEST(send("capture c") == "rejected");
  BOOST_TEST(send("authorize a") == "duplicate");
  BOOST_TEST(send("captured c") == "applied");
  BOOST_TEST(name_of(charge.submit({entry_of("refund r 1"), {}, charge.version - 1}).outcome) == "rejected");
  BOOST_TEST(name_of(charge.submit({entry_of("refund r 1"), {}, charge.version}).outcome) == "applied");
  BOOST_TEST(charge.send("refund r 2") == "rejected");
}

BOOST_AUTO_TEST_CASE(disputed_and_deferred_money_is_not_refundable) {
  BOOST_TEST(TestCharge(paid + "disputed d 30").ledger().refundable() == 70);
  BOOST_TEST(TestCharge(paid + "disputed d 30; dispute_won d").ledger().refundable() == 100);
  BOOST_TEST(TestCharge(paid + "refund r 10; refunded #9 30").ledger().refundable() == 60);
}

BOOST_AUTO_TEST_CASE(bad_requests_are_errors) {
  for (const char* step : {"capture", "captured", "refund r", "refund r 0", "refund r -1", "void reversal:1",
                           "refund r 1000000000000000"}) {
    BOOST_CHECK_THROW(check_request(entry_of(step)), Error);
  }
  BOOST_TEST(checked_amount(1) == 1);
  BOOST_TEST(checked_amount(largest_amount) == largest_amount);
}

BOOST_AUTO_TEST_CASE(currencies) {
  BOOST_TEST(currency_of("uSd").code == "USD");
  BOOST_TEST(currency_of("jpy").exponent == 0);
  BOOST_TEST(currency_of("EUR").exponent == 2);
  BOOST_TEST(currency_of("KWD").exponent == 3);
  BOOST_TEST(currency_of("CLF").exponent == 4);
  for (const char* code : {"", "US", "USDX", "USD ", "SD ", "D U", " US", "XAU", "840"})
    BOOST_CHECK_THROW(currency_of(code), Error);
}

BOOST_AUTO_TEST_SUITE_END()
