#include "core/attempts/breaker.h"

#include <boost/test/unit_test.hpp>

using namespace idem;
using namespace std::chrono_literals;

namespace {

struct TestBreaker {
  BreakerSettings settings{30s, 10s, 5s, 4, 50, 2};
  Breaker breaker;
  Time now{1000000h};

  // x is an error, and anything else a success.
  std::string_view after(std::string_view calls, Duration latency = {}) {
    for (const char call : calls) breaker.record(settings, now - latency, now, call == 'x');
    return name_of(breaker.state(settings, now));
  }
  bool admits() { return !breaker.admit(settings, now); }
  void make_half_open() {
    after("xxxx");
    now += 10s;
    BOOST_REQUIRE(after("") == "half_open");
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(breakers, TestBreaker)

BOOST_AUTO_TEST_CASE(it_needs_enough_calls) {
  BOOST_TEST(after("xxx") == "closed");
  BOOST_TEST(after("x") == "open");
  BOOST_TEST((breaker.admit(settings, now + 1s) == now + 10s));
}

BOOST_AUTO_TEST_CASE(it_opens_at_its_share_of_errors) {
  BOOST_TEST(after("...xx") == "closed");
  BOOST_TEST(after("x") == "open");
}

BOOST_AUTO_TEST_CASE(slow_calls_are_failures) {
  BOOST_TEST(after("....", 4999ms) == "closed");
  BOOST_TEST(after("....", 5s) == "open");
}

BOOST_AUTO_TEST_CASE(old_calls_are_forgotten) {
  after("xxx");
  now += 33s;
  BOOST_TEST(after("x") == "closed");
  BOOST_TEST(breaker.recent(settings, now).calls == 1);
}

BOOST_AUTO_TEST_CASE(a_few_probes_close_it) {
  make_half_open();
  BOOST_TEST((admits() && admits() && !admits()));
  BOOST_TEST(after(".") == "half_open");
  BOOST_TEST(after(".") == "closed");
  BOOST_TEST(after("x") == "closed");
}

BOOST_AUTO_TEST_CASE(a_failed_probe_opens_it_again) {
  make_half_open();
  BOOST_TEST(after(".x") == "open");
}

BOOST_AUTO_TEST_CASE(lost_probes_are_replaced) {
  make_half_open();
  BOOST_TEST((admits() && admits() && !admits()));
  now += 10s;
  BOOST_TEST(admits());
}

BOOST_AUTO_TEST_CASE(a_straggler_is_no_probe) {
  make_half_open();
  BOOST_TEST(after("..x", 1s) == "half_open");
}

BOOST_AUTO_TEST_CASE(it_can_be_forced) {
  settings.forced = BreakerState::open;
  BOOST_TEST(!admits());
  settings.forced = BreakerState::closed;
  BOOST_TEST(after("xxxx") == "closed");
  BOOST_TEST(admits());
}

BOOST_AUTO_TEST_SUITE_END()
