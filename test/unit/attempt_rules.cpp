#include <boost/test/unit_test.hpp>

#include "core/charges/reversals.h"
#include "test_attempts.h"

using namespace charge_test;

namespace {

struct Authorizing : TestAttempts {
  Authorizing() : TestAttempts("authorize a") {}
  Acquirer& first = acquirers.front();
};

const std::string refunding = "authorize a; authorized a @B; capture c; captured c; refund r 60";

// A approves late, after B has. Gives the ref of the reversal, which is then a command.
std::string make_surplus(TestAttempts& charge) {
  BOOST_TEST(charge.drive("a", "not_sent") == "send A, send B");
  charge.finish("a", 2, "approved", "first");
  charge.send("authorized a @A #late");
  const Ledger books = charge.ledger();
  const Hold& hold = *std::ranges::find(books.holds.all, false, &Hold::own);
  std::string ref = reversal_ref(hold);
  BOOST_TEST(work_of(books) == std::vector{ref});
  charge.submit({reversal_of(hold, kept(ref))});
  return ref;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(attempt_rules, Authorizing)

BOOST_AUTO_TEST_CASE(unknown_is_asked_about_until_a_person_must) {
  BOOST_TEST(drive("a", "lost unknown not_sent invalid") ==
             "send A, inquire A, inquire A, inquire A, review");
  BOOST_TEST(summary() == "authorization_pending 0/0/0/0/0 calls_exhausted");
  BOOST_TEST(send("authorize again") == "rejected");
  BOOST_TEST(work_of(ledger()).empty());
}

BOOST_AUTO_TEST_CASE(a_resends_error_says_nothing_of_the_first_request) {
  first.resend_window = 24h;
  BOOST_TEST(drive("a", "unknown not_sent invalid") == "send A, resend A, resend A, inquire A");
  BOOST_TEST(state() == "authorization_pending");
}

BOOST_AUTO_TEST_CASE(a_late_not_sent_says_nothing_of_a_resend) {
  first.resend_window = 24h;
  BOOST_TEST(drive("a", "lost") == "send A, resend A");
  finish("a", 1, "not_sent");
  BOOST_TEST(next("a") == "resend A");
}

BOOST_AUTO_TEST_CASE(resends_arrive_inside_the_window) {
  first.resend_window = 100s;
  const Time began = now;
  begin("a");
  now = began + 80s;
  BOOST_TEST(begin("a") == "resend A");
  BOOST_TEST((step.send_by == began + 90s));
  BOOST_TEST(next("a") == "inquire A");
}

BOOST_AUTO_TEST_CASE(not_found_never_counts_by_default) {
  BOOST_TEST(drive("a", "unknown not_found not_found not_found") ==
             "send A, inquire A, inquire A, inquire A, review");
}

BOOST_AUTO_TEST_CASE(the_last_inquiry_waits_until_not_found_counts) {
  first.max_processing_time = 10min;
  BOOST_TEST(drive("a", "unknown not_found not_found not_found") ==
             "send A, inquire A, inquire A, inquire A, send B");
}

BOOST_AUTO_TEST_CASE(not_found_counts_by_when_the_inquiry_began) {
  first.max_processing_time = 0s;
  BOOST_TEST(drive("a", "lost") == "send A, inquire A");  // exactly at send_by
  now += 1h;
  finish("a", 2, "not_found");
  BOOST_TEST(drive("a", "not_found") == "inquire A, send B");
}

BOOST_AUTO_TEST_CASE(not_found_cannot_undo_an_acknowledgement) {
  first.max_processing_time = 0s;
  BOOST_TEST(drive("a", "pending not_found") == "send A, inquire A, inquire A");
}

BOOST_AUTO_TEST_CASE(only_a_listed_decline_fails_over) {
  BOOST_TEST(TestAttempts("authorize a").drive("a", "declined") == "send A, done");
  BOOST_TEST(TestAttempts("authorize a").drive("a", "invalid") == "send A, done");
  BOOST_TEST(drive("a", "declined! declined!") == "send A, send B, done");
  BOOST_TEST(state() == "declined");
}

BOOST_AUTO_TEST_CASE(an_authorization_that_reaches_nobody_is_declined) {
  BOOST_TEST(drive("a", "not_sent not_sent not_sent not_sent not_sent not_sent") ==
             "send A, send B, send A, send B, send A, send B, done not_sent");
  BOOST_TEST(state() == "declined");
}

BOOST_AUTO_TEST_CASE(a_refund_stays_with_the_acquirer_that_authorized) {
  TestAttempts charge(refunding);
  BOOST_TEST(charge.drive("r", "not_sent not_sent not_sent") == "send B, send B, send B, review");
  BOOST_TEST(charge.summary() == "refund_pending 100/100/0/60/0 calls_exhausted");
  BOOST_TEST(TestAttempts(refunding).drive("r", "declined!") == "send B, done");
}

BOOST_AUTO_TEST_CASE(a_blocked_acquirer_is_skipped_but_still_asked) {
  blocked = {"A"};
  acquirers.back().resend_window = 24h;
  BOOST_TEST(begin("a") == "send B");
  blocked = {"B"};
  BOOST_TEST(next("a") == "inquire B");
}

BOOST_AUTO_TEST_CASE(routing_gives_up_at_its_deadline) {
  blocked = {"A", "B"};
  const Time began = now;
  BOOST_TEST(next("a") == "done not_sent");
  BOOST_TEST((now > began + 15min));
}

BOOST_AUTO_TEST_CASE(a_fact_from_the_first_acquirer_leaves_the_second_call_open) {
  for (const char* fact :
       {"declined a @A", "declined a #first", "declined #first", "declined a", "authorized a"}) {
    TestAttempts charge("authorize a");
    charge.begin("a");
    charge.finish("a", 1, "declined!", "first");
    BOOST_TEST(charge.next("a") == "send B");
    charge.send(fact);
    BOOST_TEST(charge.send("authorize again") == "rejected", fact);
    BOOST_TEST(charge.next("a") == "inquire B", fact);
  }
}

BOOST_AUTO_TEST_CASE(a_fact_that_can_only_be_the_second_acquirers_answers) {
  TestAttempts unsent("authorize a");
  unsent.drive("a", "not_sent");
  unsent.send("declined a");
  BOOST_TEST(unsent.next("a") == "done");

  drive("a", "declined!");
  finish("a", 2, "pending", "second");
  send("declined #second");
  BOOST_TEST(next("a") == "done");
}

BOOST_AUTO_TEST_CASE(a_late_decline_leaves_a_later_send_open) {
  TestAttempts charge(refunding);
  charge.acquirers.back().max_processing_time = 1s;
  BOOST_TEST(charge.drive("r", "lost not_found not_found") == "send B, inquire B, inquire B, send B");
  charge.finish("r", 1, "declined");
  BOOST_TEST(charge.send("refund other 60") == "rejected");
  BOOST_TEST(charge.next("r") == "inquire B");
}

BOOST_AUTO_TEST_CASE(an_approval_elsewhere_stops_resends_but_not_inquiries) {
  acquirers.back().resend_window = 24h;
  drive("a", "declined!");
  send("authorized a @A");
  BOOST_TEST(drive("a", "approved") == "inquire B, done");
  BOOST_TEST(summary() == "authorized 100/0/0/0/0 surplus_approval");
}

BOOST_AUTO_TEST_CASE(a_surplus_is_reversed_where_it_was_approved) {
  BOOST_TEST(drive(make_surplus(*this), "approved") == "send A, done");
  BOOST_TEST(summary() == "authorized 100/0/0/0/0");
}

BOOST_AUTO_TEST_CASE(a_surplus_that_a_person_reversed_is_left_alone) {
  for (const std::string result : {"not_sent", "unknown"}) {
    TestAttempts charge("auto; authorize a");
    charge.acquirers.front().resend_window = 24h;
    const std::string ref = make_surplus(charge);
    charge.begin(ref);
    charge.finish(ref, 1, result);
    charge.resolve(ReviewKind::surplus_approval, Event::voided);
    BOOST_TEST(charge.next(ref) == (result == "unknown" ? "inquire A" : "done"));
    BOOST_TEST(charge.step.reason.code == (result == "unknown" ? "" : "cancelled"));
    BOOST_TEST(charge.state() == "captured");
  }
}

BOOST_AUTO_TEST_CASE(the_refund_of_a_surplus_is_no_refund_of_the_charge) {
  for (const bool webhook_first : {false, true}) {
    TestAttempts charge("auto; authorize a");
    const std::string ref = make_surplus(charge);
    charge.begin(ref);
    if (webhook_first) charge.send("refunded 100 @A #re_1");
    charge.finish(ref, 1, "pending", "re_1");
    if (!webhook_first) charge.send("refunded 100 @A #re_1");
    BOOST_TEST(charge.summary() == "captured 100/100/0/0/0");
  }
}

BOOST_AUTO_TEST_CASE(a_verdict_on_the_second_call_spares_the_first_approval) {
  acquirers.back().inquiries.most = 0;
  drive("a", "declined!");
  send("authorized a @A");
  BOOST_TEST(next("a") == "review");
  BOOST_TEST(reviews_of(ledger()).front().acquirer == "B");
  TestAttempts refused = *this;
  refused.resolve(ReviewKind::calls_exhausted, Event::declined);
  BOOST_TEST(refused.summary() == "authorized 100/0/0/0/0");
  resolve(ReviewKind::calls_exhausted, Event::authorized);
  BOOST_TEST(summary() == "authorized 100/0/0/0/0 surplus_approval");
}

BOOST_AUTO_TEST_CASE(a_void_waits_ever_longer_for_an_unknown_authorization) {
  begin("a");
  send("void v");
  BOOST_TEST(begin("v") == "wait");
  BOOST_TEST((step.retry_at == now + 1s));
  now += 1h;
  BOOST_TEST(begin("v") == "wait");
  BOOST_TEST((step.retry_at == now + 30s));
  finish("a", 1, "approved");
  BOOST_TEST(begin("v") == "send A");
}

BOOST_AUTO_TEST_CASE(a_void_stops_a_failover) {
  begin("a");
  send("void v");
  finish("a", 1, "not_sent");
  BOOST_TEST(next("a") == "done cancelled");
  BOOST_TEST(work_of(ledger()).empty());
}

BOOST_AUTO_TEST_CASE(only_an_open_result_can_be_replaced) {
  begin("a");
  finish("a", 1, "unknown");
  BOOST_CHECK_THROW(finish("a", 1, "not_sent"), Error);
  finish("a", 1, "approved");
  BOOST_CHECK_THROW(finish("a", 1, "declined"), Error);
  BOOST_TEST(state() == "authorized");
}

BOOST_AUTO_TEST_CASE(writes_and_inquiries_back_off_by_their_own_policies) {
  first.resend_window = 24h;
  std::vector<std::int64_t> pauses;
  for (int number = 1; number <= 5; ++number) {
    next("a");
    pauses.push_back(finish("a", number, "unknown") / 1s);
  }
  BOOST_TEST(pauses == (std::vector<std::int64_t>{5, 10, 1, 2, 4}), boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(backoff_doubles_to_its_cap_and_jitter_takes_up_to_half) {
  const RetryPolicy policy{100, 1s, 5min};
  Duration full = 1s;
  for (int tries = 1; tries <= 200; ++tries, full = std::min<Duration>(2 * full, 5min)) {
    BOOST_TEST((policy.backoff(tries, 0) == full / 2));
    BOOST_TEST((policy.backoff(tries, 0.5) == full * 3 / 4));
    BOOST_TEST((policy.backoff(tries, 0.999999) <= full));
  }
  BOOST_TEST((RetryPolicy{1, Duration{1}, Duration{1}}.backoff(1, 0) > 0s));
}

BOOST_AUTO_TEST_SUITE_END()
