// The rules that keep the customer's statement right, on histories that acquirers really make.
#include "check_orders.h"
#include "core/charges/listing.h"
#include "core/charges/reversals.h"
#include "test_attempts.h"

using namespace charge_test;

namespace {

const std::string held_at_a = "authorize a; authorized a @A #pi;";
const std::string paid_at_a = held_at_a + "capture c; captured c;";
const std::string in_parts = "auto; authorized @A #gift 40; authorized @A #card 60;";
const std::string paid_twice = "auto; authorized @A #pi; authorized @B #late;";

std::string work_in(const TestCharge& charge) {
  std::string refs;
  for (const std::string& ref : work_of(charge.ledger())) refs += (refs.empty() ? "" : " ") + ref;
  return refs;
}

std::string pages_in(const TestCharge& charge) {
  std::string kinds;
  for (const Review& review : due_reviews(charge.ledger(), charge.now))
    kinds += review.pages ? name_of(review.kind) : "";
  return kinds;
}

std::string listing_of(const TestCharge& charge) {
  std::string text;
  for (const ListedOperation& row : list_operations(charge.ledger(), charge.now))
    text += concat(name_of(row.kind), " ", row.status, " ", row.amount, row.currency, " @", row.acquirer,
                   row.surplus ? " surplus; " : "; ");
  return text;
}

std::string command_reversal(TestAttempts& charge) {
  std::string ref = work_in(charge);
  const Charge before = charge;
  const Ledger books(before);
  charge.submit({reversal_of(*std::ranges::find(books.holds.all, false, &Hold::own), kept(ref))});
  return ref;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(handing_out)

BOOST_AUTO_TEST_CASE(a_refund_is_withheld_once_the_money_may_have_gone_back) {
  for (const char* since :
       {"disputed #d; dispute_lost #d", "disputed #d 50", "dispute_lost #d", "refunded #r 50",
        "refunded #r 60", "refunded #r 1 $JPY", "capture_failed c", "settlement_failed c"}) {
    TestAttempts charge(concat(paid_at_a, "refund r 60;", since));
    BOOST_TEST(charge.next("r") == "review", since);
    BOOST_TEST(charge.summary().find("call_withheld") != std::string::npos, since);
    BOOST_TEST(work_in(charge) == "", since);
  }
  for (const char* since : {"disputed #d 40", "refunded #r 40", "disputed #d; dispute_won #d"})
    BOOST_TEST(TestAttempts(concat(paid_at_a, "refund r 60;", since)).next("r") == "send A", since);
}

BOOST_AUTO_TEST_CASE(a_refund_that_may_have_been_made_by_hand_is_withheld_even_if_both_fit) {
  TestAttempts charge(paid_at_a + "refund r 30; refunded #9 30");
  BOOST_TEST(charge.next("r") == "review");
  charge.resolve(ReviewKind::call_withheld, Event::refunded);
  BOOST_TEST(charge.summary() == "partially_refunded 100/100/30/0/0");
}

BOOST_AUTO_TEST_CASE(a_withheld_call_goes_out_when_its_obstacle_clears) {
  TestAttempts charge(paid_at_a + "refund r 100; disputed #d");
  BOOST_TEST(charge.next("r") == "review");
  BOOST_TEST(charge.submit({entry_of("dispute_won #d")}).work.opened == std::vector<std::string>{"r"});
  BOOST_TEST(charge.next("r") == "send A");
}

BOOST_AUTO_TEST_CASE(a_resend_is_judged_as_a_send_is) {
  TestAttempts charge(paid_at_a + "refund r 100");
  charge.acquirers.front().resend_window = 24h;
  BOOST_TEST(charge.drive("r", "unknown") == "send A, resend A");
  charge.run("disputed #d; dispute_lost #d");
  BOOST_TEST(charge.next("r") == "inquire A");
}

BOOST_AUTO_TEST_CASE(a_capture_is_withheld_once_its_hold_has_changed) {
  for (const char* since : {"captured #9 10", "voided #pi", "hold_expired #pi", "captured #9 1 $EUR",
                            "refunded #r 10", "disputed #d", "adjusted #j 70"})
    BOOST_TEST(TestAttempts(concat(held_at_a, "capture c 60;", since)).next("c") == "review", since);
}

BOOST_AUTO_TEST_CASE(a_final_capture_waits_for_the_captures_before_it) {
  TestAttempts charge(held_at_a + "capture c 30 partial; capture d");
  BOOST_TEST(charge.begin("d") == "wait");
  charge.drive("c", "approved");
  BOOST_TEST(charge.begin("d") == "send A");
}

BOOST_AUTO_TEST_CASE(a_note_on_a_report_lets_no_call_go) {
  TestAttempts authorization("authorize a; authorized @A #pi");
  authorization.resolve(ReviewKind::deferred_fact, {});
  BOOST_TEST(authorization.next("a") == "review");
  TestAttempts refund(paid_at_a + "refund r 30; refunded #re 30");
  refund.resolve(ReviewKind::deferred_fact, Event::refunded);
  BOOST_TEST(refund.next("r") == "review");
}

BOOST_AUTO_TEST_CASE(no_capture_is_sent_while_a_surplus_has_the_money) {
  BOOST_TEST(TestAttempts(held_at_a + "authorized @B #late; capture c; captured @B #cap").next("c") ==
             "review");
}

BOOST_AUTO_TEST_CASE(a_void_reaches_an_approval_that_names_no_command) {
  for (const std::string start : {"", "auto;"}) {
    TestAttempts charge(start + "authorize a");
    charge.acquirers.front().max_processing_time = 0s;
    charge.begin("a");
    charge.send("void v");
    charge.now += 1h;
    BOOST_TEST(charge.drive("a", "not_found") == "inquire A, done cancelled");
    charge.send("authorized @A #late");
    BOOST_TEST(charge.drive("v", start.empty() ? "approved" : "") ==
               (start.empty() ? "send A, done" : "done"));
    BOOST_TEST(charge.state() == (start.empty() ? "declined" : "captured"));
    BOOST_TEST(pages_in(charge) == (start.empty() ? "" : "captured_after_void"));
  }
  BOOST_TEST(TestCharge("authorize a; void v; declined a; authorized #new").summary() ==
             "authorized 100/0/0/0/0");
}

BOOST_AUTO_TEST_CASE(a_second_approval_that_is_captured_during_a_void_pages) {
  BOOST_TEST(pages_in(TestCharge("authorized #1; void v; authorized #2; captured ^2 #c; voided v")) ==
             "captured_after_void");
  BOOST_TEST(pages_in(TestCharge("authorized #1; void v; voided v; authorized #2; captured ^2 #c")) == "");
}

BOOST_AUTO_TEST_CASE(a_voided_split_pages_while_any_part_is_still_paid) {
  TestAttempts charge("auto; authorize a");
  charge.begin("a");
  charge.run("void v; authorized a @A #gift 40; authorized @A #card 60");
  charge.run("refunded @A #r 40 ^card; disputed @A #d 60 ^card; dispute_lost @A #d 60 ^card");
  BOOST_TEST(pages_in(charge).find("captured_after_void") != std::string::npos);
}

BOOST_AUTO_TEST_CASE(a_void_that_worked_at_one_acquirer_leaves_anothers_hold_to_review) {
  TestAttempts charge("authorize a");
  charge.drive("a", "declined!");
  charge.finish("a", 2, "action_required", "pi");
  charge.send("void v");
  BOOST_TEST(charge.begin("v") == "send B");
  charge.run("authorized a @A #late; voided v @B");
  BOOST_TEST(charge.summary() == "voided 0/0/0/0/0 surplus_approval");
}

BOOST_AUTO_TEST_CASE(a_void_that_may_be_out_is_followed_up_but_not_resent) {
  TestAttempts charge(held_at_a + "void v");
  charge.acquirers.front().resend_window = 24h;
  charge.begin("v");
  charge.send("hold_expired #pi");
  BOOST_TEST(charge.next("v") == "inquire A");
}

BOOST_AUTO_TEST_CASE(no_failover_follows_a_report_that_may_be_the_payment) {
  for (const char* report : {"authorized @A #pi", "captured @A #cap", "authorized @A #pi 9 $EUR",
                             "action_required @A #pi", "authorized @A #pi 150", "refunded @A #re 100"}) {
    TestAttempts charge("authorize a");
    charge.acquirers.front().max_processing_time = 0s;
    charge.drive("a", "unknown");
    charge.send(report);
    charge.now += 1h;
    BOOST_TEST(charge.drive("a", "not_found") == "inquire A, review", report);
  }
}

BOOST_AUTO_TEST_CASE(after_a_void_an_authorization_is_only_asked_about) {
  TestAttempts charge("auto; authorize a");
  charge.acquirers.front().resend_window = 24h;
  charge.begin("a");
  charge.finish("a", 1, "unknown");
  charge.send("void v");
  BOOST_TEST(charge.drive("a", "unknown unknown unknown") == "inquire A, inquire A, inquire A, review");
  BOOST_TEST(charge.next("v") == "review");
}

BOOST_AUTO_TEST_CASE(an_unknown_authorization_is_cancelled_by_our_reference_where_it_can_be) {
  TestAttempts charge("authorize a");
  charge.acquirers.front().cancel_window = 24h;
  charge.acquirers.front().inquiries.most = 0;
  charge.begin("a");
  charge.send("void v");
  BOOST_TEST(charge.begin("v") == "wait");
  charge.now += 1min;
  BOOST_TEST(charge.begin("a") == "wait");
  BOOST_TEST(charge.drive("v", "approved") == "send A, done");
  BOOST_TEST(charge.summary() == "voided 0/0/0/0/0");
}

BOOST_AUTO_TEST_CASE(a_challenge_can_be_cancelled_and_paid_another_way) {
  TestAttempts charge("auto; authorize a");
  charge.begin("a");
  charge.finish("a", 1, "action_required", "pi");
  charge.send("void v");
  BOOST_TEST(charge.drive("v", "approved") == "send A, done");
  BOOST_TEST(charge.send("authorize b") == "applied");
  // The first goes through after all. It is the surplus, though it arrives first.
  charge.run("authorized @A #pi; authorized b @B #other");
  BOOST_TEST(pages_in(charge) == "surplus_approval");
  BOOST_TEST(reviews_of(charge.ledger()).front().acquirer == "A");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(reversals)

BOOST_AUTO_TEST_CASE(a_second_card_on_one_payment_is_one_approval) {
  for (const char* webhook : {"authorized one @A #pi", "authorized @A #pi", "authorized one #pi"}) {
    check_orders("auto; authorize one; declined one @A #pi; authorize two",
                 concat("authorized two @A #pi; declined @A #pi;", webhook), "captured 100/100/0/0/0");
  }
  TestCharge charge(
      "authorize one; declined one @A #pi; authorize two; action_required two @A #pi; authorized one @A #pi");
  BOOST_TEST(listing_of(charge) == "authorization declined 100 @A; authorization authorized 100 @A; ");
  BOOST_TEST(work_in(charge) == "");
}

BOOST_AUTO_TEST_CASE(and_so_is_one_that_was_answered_with_no_reference) {
  check_orders("auto; authorize one; declined one @A #pi; authorize two",
               "authorized two @A; authorized one @A #pi 100", "captured 100/100/0/0/0");
}

BOOST_AUTO_TEST_CASE(a_void_leaves_no_other_hold_standing) {
  BOOST_TEST(work_in(TestCharge(held_at_a + "authorized @B #late; void v; voided v")) == "reversal:4");
  const TestCharge paid_again(held_at_a +
                              "void v; voided v; authorize b; authorized b @B #new; captured @A #cap");
  BOOST_TEST(paid_again.summary() == "authorized 100/0/0/0/0 surplus_approval");
  BOOST_TEST(work_in(paid_again) == "");
}

BOOST_AUTO_TEST_CASE(a_reversal_that_crosses_a_refund_of_the_other_payment_pages) {
  TestAttempts charge(paid_twice);
  const std::string ref = command_reversal(charge);
  charge.begin(ref);
  charge.send("refunded @A #re 100");
  charge.finish(ref, 1, "approved", "back");
  BOOST_TEST(pages_in(charge) == "wrong_reversal");
}

BOOST_AUTO_TEST_CASE(a_surplus_can_be_struck_out_while_its_reversal_is_under_way) {
  TestAttempts charge(held_at_a + "authorized @B #late");
  const std::string ref = command_reversal(charge);
  charge.begin(ref);
  charge.resolve(ReviewKind::surplus_approval, Event::declined);
  charge.finish(ref, 1, "approved");
  BOOST_TEST(charge.summary() == "authorized 100/0/0/0/0 wrong_reversal");
}

BOOST_AUTO_TEST_CASE(parts_that_add_up_are_one_payment) {
  check_orders(
      "auto; authorize a",
      "authorized a @A #gift 40; authorized a @A #card 60; captured ^gift #1 40; captured ^card #2 60",
      "captured 100/100/0/0/0");
  check_orders("", "authorized @A #1 20; authorized @B #2 30; authorized @A #3 50", "authorized 100/0/0/0/0");
  check_orders("auto;", "authorized @A #gift 40; authorized @A #card 50",
               "captured 50/50/0/0/0 approval_mismatch surplus_approval");
  check_orders("auto; authorize a 50", "authorized a @A #1; authorized a @B #2",
               "captured 50/50/0/0/0 surplus_approval");
}

BOOST_AUTO_TEST_CASE(parts_stay_together) {
  BOOST_TEST(TestCharge(in_parts + "refund r 40; refunded r; authorized @B #whole").summary() ==
             "partially_refunded 100/100/40/0/0 surplus_approval");
  check_orders(in_parts, "authorized @B #extra 10", "captured 100/100/0/0/0 surplus_approval");
  check_orders("authorized @A #gift 40; void v", "authorized @A #card 60; voided v",
               "voided 40/0/0/0/0 surplus_approval");
}

BOOST_AUTO_TEST_CASE(a_command_goes_to_the_part_that_has_room_for_it) {
  const std::string parts = "authorized @A #gift 40; authorized @B #card 60;";
  TestAttempts charge(parts + "capture c 60; capture d");
  BOOST_TEST(charge.drive("c", "approved") == "send B, done");
  BOOST_TEST(charge.drive("d", "approved") == "send A, done");
  BOOST_TEST(charge.summary() == "captured 100/100/0/0/0");
  charge.send("refund r 100");
  BOOST_TEST(charge.next("r") == "review");
  BOOST_TEST(TestAttempts(parts + "void v").next("v") == "review");
  BOOST_TEST(TestCharge(parts + "void v; voided v").summary() == "voided 100/0/0/0/0");
}

BOOST_AUTO_TEST_CASE(only_two_whole_named_approvals_are_reversed) {
  BOOST_TEST(work_in(TestCharge(paid_twice)) == "reversal:3");
  for (const char* second :
       {"authorized @B #late 99", "authorized #late", "authorized x @B 101", "authorized x @B"}) {
    const TestCharge charge(concat("auto; authorized a @A #pi;", second));
    BOOST_TEST(work_in(charge) == "", second);
    BOOST_TEST(pages_in(charge) != "", second);
  }
}

BOOST_AUTO_TEST_CASE(approvals_that_came_before_the_charge_are_reversed_too) {
  TestCharge charge("absent; authorized @A #1; authorized @B #2");
  charge.terms = {100, false};
  BOOST_TEST(charge.submit({{.event = Event::created}}).work.opened ==
             std::vector<std::string>{"reversal:2"});
}

BOOST_AUTO_TEST_CASE(a_surplus_is_left_alone_once_anyone_may_have_returned_it) {
  for (const char* since :
       {"refunded #re 100", "refunded @A #re 100", "refunded @B #re 10", "disputed @B #d", "disputed #d",
        "capture_failed @A #pi", "voided @B #x", "refund_failed reversal:3"}) {
    const TestCharge charge(paid_twice + since);
    BOOST_TEST(work_in(charge) == "", since);
    BOOST_TEST(pages_in(charge).find("surplus_approval") != std::string::npos, since);
  }
  for (const char* since :
       {"refunded reversal:3", "voided reversal:3", "refunded @B #re 100", "refunded ^late #re 100",
        "refunded reversal:3; refunded #re 100", "disputed @B #d; dispute_lost @B #d"}) {
    const TestCharge charge(paid_twice + since);
    BOOST_TEST(work_in(charge) == "", since);
    BOOST_TEST(charge.summary() == "captured 100/100/0/0/0", since);
  }
}

BOOST_AUTO_TEST_CASE(a_reversal_is_judged_again_after_it_is_commanded) {
  TestAttempts charge(paid_twice);
  const std::string ref = command_reversal(charge);
  BOOST_TEST(charge.drive(ref, "") == "send B");
  charge.finish(ref, 1, "not_sent");
  charge.send("refunded @B #re 100");
  BOOST_TEST(charge.next(ref) == "done");
  BOOST_TEST(charge.summary() == "captured 100/100/0/0/0");
}

BOOST_AUTO_TEST_CASE(a_reversal_that_fails_reopens_a_review_that_was_noted) {
  TestAttempts charge(paid_twice);
  charge.resolve(ReviewKind::surplus_approval, {});
  BOOST_TEST(charge.drive(command_reversal(charge), "declined") == "send B, done");
  BOOST_TEST(pages_in(charge) == "surplus_approval");
}

BOOST_AUTO_TEST_CASE(and_so_does_one_that_is_no_longer_certain) {
  TestCharge charge(paid_twice);
  charge.resolve(ReviewKind::surplus_approval, {});
  charge.send("refunded #re 10");
  BOOST_TEST(pages_in(charge) == "surplus_approval");
}

BOOST_AUTO_TEST_CASE(a_surplus_and_its_refund_are_listed_as_what_they_are) {
  const std::string listed =
      "authorization authorized 100 @A; capture captured 100 @A; authorization authorized 100 @B surplus; "
      "capture captured 100 @B surplus; refund refunded 100 @B surplus; ";
  TestAttempts by_poller(paid_twice);
  by_poller.drive(command_reversal(by_poller), "approved");
  BOOST_TEST(listing_of(by_poller) == listed);
  TestCharge by_hand(paid_twice);
  by_hand.resolve(ReviewKind::surplus_approval, Event::voided);
  BOOST_TEST(listing_of(by_hand) == listed);
  by_hand.send("refunded #re 100");
  BOOST_TEST(listing_of(by_hand) == listed);
}

BOOST_AUTO_TEST_CASE(a_surplus_hold_that_was_captured_is_refunded_not_voided) {
  TestAttempts charge(paid_at_a + "captured c @A; authorized @B #late; captured @B #cap");
  BOOST_TEST(charge.summary() == "captured 100/100/0/0/0 surplus_approval");
  command_reversal(charge);
  BOOST_TEST((charge.entries.back().event == Event::refund));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(counting_once)

BOOST_AUTO_TEST_CASE(a_named_fact_joins_a_nameless_answer) {
  check_orders(paid + "refund r 30", "refunded r; refunded @A #1 30", "partially_refunded 100/100/30/0/0");
  check_orders(held + "capture c 40 partial", "captured c; captured #1 40; settled #1",
               "settled 100/40/0/0/40");
  check_orders("auto; authorize a", "authorized a; authorized @A #1", "captured 100/100/0/0/0");
  check_orders(paid, "disputed d 30; disputed #1 30; dispute_won #1", "captured 100/100/0/0/0");
  check_orders(paid + "refund r 30", "refunded r; refunded #1 30; refund_failed #1",
               "captured 100/100/0/0/0 contradiction");
}

BOOST_AUTO_TEST_CASE(they_pair_off_one_to_one) {
  check_orders(paid + "refund r 30", "refunded r; refunded #1 30; refunded #2 30",
               "partially_refunded 100/100/60/0/0");
  check_orders(paid + "refund r 30; refund s 30",
               "refunded r; refunded s @x; refunded @x #1 30; refunded @y #2 30",
               "partially_refunded 100/100/60/0/0");
}

BOOST_AUTO_TEST_CASE(a_new_approval_is_not_taken_for_an_old_one) {
  for (const char* old_name : {"authorized @A #old;", ""}) {
    TestCharge charge(concat("authorize a; authorized a @A;", old_name, "void v; voided v; authorize b"));
    BOOST_TEST(charge.send("authorized @A #new") == "deferred");
    charge.send("authorized b @A");
    BOOST_TEST(charge.summary() == "authorized 100/0/0/0/0");
    BOOST_TEST(charge.ledger().holds.kept->acquirer_ref == "new");
  }
}

BOOST_AUTO_TEST_CASE(true_verdicts_on_a_command_and_on_its_report_count_once) {
  TestAttempts charge("auto; authorize a");
  charge.drive("a", "unknown unknown unknown unknown");
  charge.send("authorized @A #pi");
  charge.resolve(ReviewKind::deferred_fact, Event::authorized);
  charge.resolve(ReviewKind::calls_exhausted, Event::authorized);
  BOOST_TEST(charge.summary() == "captured 100/100/0/0/0");
}

BOOST_AUTO_TEST_CASE(a_report_of_one_payment_never_joins_an_answer_about_another) {
  TestCharge charge(
      "auto; authorized @A #kept; refunded @A #re ^kept 100; authorized @A #extra; refunded reversal:4 @A "
      "100");
  BOOST_TEST(charge.summary() == "refunded 100/100/100/0/0");
  check_orders(held_at_a + "authorized @A #extra; void v", "voided v; voided @A #extra",
               "voided 100/0/0/0/0");
}

BOOST_AUTO_TEST_CASE(after_a_failover_each_acquirers_answer_joins_its_own_report) {
  check_orders(
      "auto; authorize a",
      "authorized a @A; authorized @A #1; authorized a @B #2; refunded @A #3 100; refunded @B #4 100",
      "refunded 100/100/100/0/0");
}

BOOST_AUTO_TEST_CASE(vague_and_foreign_reports_join_too) {
  check_orders(paid + "refund r 30", "refunded r; refunded #1", "partially_refunded 100/100/30/0/0");
  TestCharge charge(paid + "refund r 30; refunded r; refunded #1 4800 $JPY");
  charge.resolve(ReviewKind::beyond_limit, Event::refunded, 30);
  BOOST_TEST(charge.summary() == "partially_refunded 100/100/30/0/0");
}

BOOST_AUTO_TEST_CASE(a_failure_that_may_be_of_a_nameless_success_is_not_ignored) {
  check_orders(paid + "refund r 30", "refunded r; refund_failed #1 30",
               "partially_refunded 100/100/30/0/0 deferred_fact");
  BOOST_TEST(TestAttempts(paid_at_a + "refund r 30; capture_failed #1 100").next("r") == "review");
}

BOOST_AUTO_TEST_CASE(what_differs_or_came_before_the_command_stays_apart) {
  check_orders(paid + "refund r 30", "refunded r; refunded #1 20", "partially_refunded 100/100/50/0/0");
  check_orders(paid + "refund r 30", "refunded r @x; refunded @y #1 30", "partially_refunded 100/100/60/0/0");
  check_orders(paid + "refund r 30", "refund_failed r; refunded #1 30", "partially_refunded 100/100/30/0/0");
  BOOST_TEST(TestCharge(paid + "refunded #1 30; refund r 30; refunded r").summary() ==
             "partially_refunded 100/100/60/0/0");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(telling_someone)

BOOST_AUTO_TEST_CASE(paying_more_or_less_than_was_meant_pages) {
  for (const auto& [script, kind] : std::vector<std::pair<std::string, std::string>>{
           {paid + "refunded #r 100; disputed #d; dispute_lost #d", "returned_twice"},
           {paid + "disputed #d 60; dispute_lost #d; refunded #r 50", "returned_twice"},
           {paid + "disputed #d; dispute_lost #d; disputed #e; dispute_lost #e", "returned_twice"},
           {paid_twice + "refunded @B #re 100; disputed @B #d; dispute_lost @B #d", "returned_twice"},
           {in_parts + "refunded ^gift #r 40; disputed ^gift #d 40; dispute_lost #d", "returned_twice"},
           {"auto; authorize a; authorized a; authorized a #pi 150", "approval_mismatch"},
           {held + "void v; captured #c", "captured_after_void"},
           {held + "void v; void_failed v; captured #c", "captured_after_void"},
           {"auto; authorize a; void v; authorized a", "captured_after_void"},
           {"auto; authorize a; authorized a 40", "approval_mismatch"},
           {"authorize a; authorized a 40; capture c; captured c", "approval_mismatch"},
           {"auto; authorized @A #1; captured @B #2", "beyond_limit"},
           {paid + "disputed #d 1000", "amount_mismatch"},
           {held + "adjust j 50; captured #c 100", "approval_mismatch"},
           {paid + "refund r 30; refunded r; capture_failed c", "contradictiondeferred_fact"}}) {
    BOOST_TEST(pages_in(TestCharge(script)) == kind, script);
  }
}

BOOST_AUTO_TEST_CASE(ordinary_events_need_nobody) {
  for (const std::string& script :
       {in_parts + "refunded ^gift #r 40; disputed ^card #d 62; dispute_lost #d", paid + "refunded #r 100",
        held + "capture c 40; captured c; voided #v", paid + "disputed #d 103; dispute_lost #d",
        paid + "refunded #r 40; disputed #d 60; dispute_lost #d",
        held + "void v; void_failed v; capture c; captured c", held + "void v; captured #c; refunded #r 100",
        held + "void v; voided v; authorize b; authorized b; captured #c"}) {
    BOOST_TEST(split(TestCharge(script).summary(), ' ').size() == 2U, script);
  }
  BOOST_TEST(TestCharge(paid + "disputed #d 103; dispute_lost #d").ledger().refundable() == 0);
}

BOOST_AUTO_TEST_CASE(the_vendors_order_decides_between_outcomes) {
  check_orders(paid, "disputed #d; dispute_lost #d ~1; dispute_won #d ~2", "captured 100/100/0/0/0");
  check_orders(paid, "disputed #d; dispute_won #d ~1; dispute_lost #d ~2; dispute_won #d ~0",
               "charged_back 100/100/0/0/0");
  check_orders(paid, "disputed #d; dispute_lost #d ~1; dispute_won #d ~1",
               "charged_back 100/100/0/0/0 contradiction");
  TestCharge charge(paid + "disputed #d; dispute_lost #d");
  BOOST_TEST(charge.send("dispute_won #d") == "conflict");
  charge.resolve(ReviewKind::contradiction, Event::dispute_won);
  BOOST_TEST(charge.summary() == "captured 100/100/0/0/0");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(verdicts)

BOOST_AUTO_TEST_CASE(dismissing_a_foreign_fact_changes_nothing_else) {
  TestCharge charge("auto; authorized a #1; captured #1 90 $EUR");
  charge.resolve(ReviewKind::beyond_limit, Event::capture_failed);
  BOOST_TEST(charge.summary() == "captured 100/100/0/0/0");
  BOOST_TEST(listing_of(charge).find("capture capture_failed 90EUR") != std::string::npos);
}

BOOST_AUTO_TEST_CASE(a_confirmed_failure_in_another_currency_undoes_its_refund) {
  for (const char* reports :
       {"refund_failed r #1 4800 $JPY", "refunded #1 4800 $JPY; refund_failed #1 4800 $JPY"}) {
    TestCharge charge(concat(paid, "refund r 30; refunded r #1;", reports));
    charge.resolve(ReviewKind::beyond_limit, Event::refund_failed);
    BOOST_TEST(charge.summary() == "captured 100/100/0/0/0", reports);
  }
}

BOOST_AUTO_TEST_CASE(dismissing_a_fact_that_is_too_large_changes_nothing_else) {
  TestCharge charge("auto; authorized a #1; captured #2 150");
  charge.resolve(ReviewKind::beyond_limit, Event::capture_failed);
  BOOST_TEST(charge.summary() == "captured 100/100/0/0/0");
}

BOOST_AUTO_TEST_CASE(a_foreign_fact_counts_only_at_the_amount_that_a_person_states) {
  TestCharge charge(held + "capture c; captured c #2 1600000 $IDR");
  BOOST_CHECK_THROW(charge.resolve(ReviewKind::beyond_limit, Event::captured), Error);
  BOOST_CHECK_THROW(charge.resolve(ReviewKind::beyond_limit, Event::capture_failed, 100), Error);
  charge.resolve(ReviewKind::beyond_limit, Event::captured, 100);
  charge.send("captured c #2");
  BOOST_TEST(charge.summary() == "captured 100/100/0/0/0");
  BOOST_TEST(TestCharge(paid + "refunded #r 1 $KWD").ledger().refundable() == 0);
}

BOOST_AUTO_TEST_CASE(a_verdict_on_one_approval_spares_the_other) {
  TestCharge charge("authorize a; authorized a @A #1; authorized a @B #2");
  charge.resolve(ReviewKind::surplus_approval, Event::declined);
  BOOST_TEST(charge.summary() == "authorized 100/0/0/0/0");
}

BOOST_AUTO_TEST_CASE(a_person_can_state_the_amount_or_confirm_a_void) {
  TestCharge differing(paid + "refund r 30; refunded r 20; refunded r 40");
  differing.resolve(ReviewKind::amount_mismatch, Event::refunded, 40);
  BOOST_TEST(differing.summary() == "partially_refunded 100/100/40/0/0");
  BOOST_TEST(differing.ledger().refundable() == 60);
  TestCharge voided("auto; authorized #1; voided #1");
  voided.resolve(ReviewKind::contradiction, Event::voided);
  BOOST_TEST(voided.summary() == "voided 100/0/0/0/0");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(adjusting)

BOOST_AUTO_TEST_CASE(with_no_hold_the_amount_changes_at_once) {
  TestCharge charge("auto; authorize a; declined a; adjust j 150");
  BOOST_TEST(work_in(charge) == "");
  charge.run("authorize b; authorized b");
  BOOST_TEST(charge.summary() == "captured 150/150/0/0/0");
  BOOST_TEST(charge.send("adjust k 10") == "rejected");
  BOOST_TEST(TestCharge("authorize a").send("adjust j 10") == "rejected");
  BOOST_TEST(pages_in(TestCharge("auto; authorize a; declined a; adjust j 60; authorized a")) ==
             "beyond_limit");
  BOOST_TEST(TestCharge(held + "void v; voided v; adjust j 60; authorize b; authorized b").summary() ==
             "authorized 60/0/0/0/0");
}

BOOST_AUTO_TEST_CASE(on_a_hold_it_is_a_call) {
  TestAttempts charge(held_at_a + "adjust j 150");
  BOOST_TEST(charge.send("capture c") == "rejected");
  BOOST_TEST(charge.drive("j", "approved") == "send A, done");
  charge.send("adjust k 80");
  BOOST_TEST(charge.drive("k", "declined") == "send A, done");
  charge.run("capture c; captured c");
  BOOST_TEST(charge.summary() == "captured 150/150/0/0/0");
}

BOOST_AUTO_TEST_CASE(the_order_of_its_reports_does_not_matter) {
  check_orders(held + "adjust j 150", "adjusted j; adjusted #1 150; captured #2 150",
               "captured 150/150/0/0/0");
  check_orders(held_at_a + "adjust j 150", "adjusted j; authorized #pi 150", "authorized 150/0/0/0/0");
  check_orders("", "authorized #1; adjusted #2 150 ~1; adjusted #3 80 ~2", "authorized 80/0/0/0/0");
  check_orders("", "authorized #1; adjusted #2 150; adjusted #3 80", "authorized 150/0/0/0/0 contradiction");
}

BOOST_AUTO_TEST_SUITE_END()
