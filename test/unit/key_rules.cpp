#include "core/keys/key_rules.h"

#include <boost/test/unit_test.hpp>
#include <random>

#include "core/base/error.h"
#include "core/maintenance/visit_schedule.h"

namespace {

using namespace idem;
using namespace std::chrono_literals;

constexpr Duration abandoned_ttl = 720h;
constexpr Time start{1000000h + 250ms};

// One key in memory, with a clock.
struct Key {
  KeyView view{.record = {}, .rival = Rival::none, .now = start};
  Token last_token = 0;

  void apply(const KeyDecision& decision) {
    if (decision.action == KeyAction::create || decision.action == KeyAction::update)
      view.record = decision.record;
    if (decision.action == KeyAction::remove) view.record.reset();
  }

  ClaimDecision try_claim(char request = 'a') {
    ++last_token;
    const Uuid downstream{{static_cast<std::uint8_t>(last_token)}};
    const ClaimDecision decision =
        decide_claim(view, {Digest{request}, 1h, 60s, abandoned_ttl, last_token, downstream});
    apply(decision);
    return decision;
  }

  std::string_view claim(char request = 'a') { return name_of(try_claim(request).outcome); }
  static Owner owner(Token token) { return {token, abandoned_ttl}; }
  [[nodiscard]] std::string_view state() const { return name_of(state_of(view)); }
};

template <class Call>
std::string_view error_of(Call call) {
  try {
    call();
    return "none";
  } catch (const Error& error) {
    return error.state().code;
  }
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(key_rules, Key)

BOOST_AUTO_TEST_CASE(the_ttl_runs_from_completion) {
  BOOST_TEST(claim() == "claimed");
  view.now += 5h;
  apply(decide_complete(view, owner(1)));
  view.now += 1h - 1us;
  BOOST_TEST(claim() == "replay");
  BOOST_TEST(claim('b') == "mismatch");
  view.now += 1us;
  BOOST_TEST(error_of([&] { decide_complete(view, owner(1)); }) == "ID001");
  BOOST_TEST(claim('b') == "claimed");
}

BOOST_AUTO_TEST_CASE(a_takeover_fences_the_last_owner_and_keeps_the_downstream_key) {
  const Uuid downstream = try_claim().record.downstream_key.value();
  view.now += 60s - 1us;
  BOOST_TEST(claim() == "in_progress");
  view.now += 1us;
  BOOST_TEST(claim('b') == "mismatch");
  BOOST_TEST(claim() == "taken_over");
  BOOST_TEST(view.record->attempt == 2);
  BOOST_TEST((view.record->downstream_key == downstream));
  BOOST_TEST(error_of([&] { decide_complete(view, owner(1)); }) == "ID001");
  BOOST_TEST(error_of([&] { decide_release(view, owner(1), true); }) == "ID001");
  BOOST_TEST(error_of([&] { decide_extend(view, owner(1), 1s); }) == "ID001");
  BOOST_TEST(error_of([&] { decide_checkpoint(view, owner(1)); }) == "ID001");
}

BOOST_AUTO_TEST_CASE(an_unfinished_key_outlives_its_ttl) {
  claim();
  view.now += 60s + abandoned_ttl - 1us;
  BOOST_TEST(state() == "abandoned");
  BOOST_TEST(error_of([&] { decide_once(view, 1h); }) == "ID003");
  view.now += 1us;
  BOOST_TEST(state() == "absent");
}

BOOST_AUTO_TEST_CASE(a_release_holds_when_the_clock_steps_back_or_a_heartbeat_is_late) {
  claim();
  apply(decide_release(view, owner(1), false));
  view.now -= 1s;
  BOOST_TEST(error_of([&] { decide_extend(view, owner(1), 1h); }) == "ID001");
  BOOST_TEST(claim() == "taken_over");
}

BOOST_AUTO_TEST_CASE(a_release_never_undoes_a_completion) {
  claim();
  apply(decide_complete(view, owner(1)));
  apply(decide_release(view, owner(1), false));
  BOOST_TEST(error_of([&] { decide_release(view, owner(1), true); }) == "ID002");
  BOOST_TEST(state() == "completed");
}

BOOST_AUTO_TEST_CASE(renewals_never_shorten_a_lease) {
  claim();
  apply(decide_extend(view, owner(1), 1s));
  BOOST_TEST((view.record->lease_until == start + 60s));
  apply(decide_extend(view, owner(1), 10min));
  view.now += 5min;
  apply(decide_checkpoint(view, owner(1)));
  BOOST_TEST((view.record->lease_until == start + 15min));
}

BOOST_AUTO_TEST_CASE(retry_after_grows_with_the_work_but_stops_at_the_lease) {
  claim();
  for (const auto& [age, seconds] : {std::pair{0ms, 1}, {4500ms, 5}, {50000ms, 10}, {59999ms, 1}}) {
    view.now = start + age;
    BOOST_TEST(try_claim().retry_after_seconds.value() == seconds);
  }
}

BOOST_AUTO_TEST_CASE(a_claim_waits_for_housekeeping_but_not_for_an_owner) {
  view.rival = Rival::owner;
  BOOST_TEST(claim() == "in_progress");
  BOOST_TEST(!try_claim().behind_housekeeping);
  BOOST_TEST((decide_once(view, 1h).action == KeyAction::await_rival));
  for (const Rival rival : {Rival::sweeper, Rival::remover}) {
    view.rival = rival;
    BOOST_TEST(try_claim().behind_housekeeping);
  }
}

BOOST_AUTO_TEST_CASE(every_other_write_waits_for_a_rival) {
  Key key;
  key.claim();
  key.view.rival = Rival::owner;
  const Owner owner = Key::owner(1);
  for (const KeyDecision& decision :
       {decide_complete(key.view, owner), decide_release(key.view, owner, false),
        decide_release(key.view, owner, true), decide_extend(key.view, owner, 1s),
        decide_checkpoint(key.view, owner), decide_forget(key.view)}) {
    BOOST_TEST((decision.action == KeyAction::await_rival));
  }
}

BOOST_AUTO_TEST_CASE(a_prompt_completion_leaves_the_sweep_time_alone) {
  const Time sweep_at = try_claim().record.sweep_at;
  view.now += 3s;
  BOOST_TEST((decide_complete(view, owner(1)).record.sweep_at == sweep_at));
}

BOOST_AUTO_TEST_CASE(no_history_hides_an_expired_key_from_the_sweeper) {
  std::mt19937 random(1);
  int checked = 0;
  for (int step = 0; step < 100000; ++step) {
    view.now += std::array<Duration, 5>{1ms, 20s, 90s, 2h, 800h}[random() % 5];
    const Owner current{view.record ? view.record->token : std::nullopt,
                        Duration{1 + random() % 10000000000}};
    error_of([&, choice = random() % 6] {
      if (choice == 0) claim();
      if (choice == 1) apply(decide_complete(view, current));
      if (choice == 2) apply(decide_release(view, current, step % 5 == 0));
      if (choice == 3) apply(decide_extend(view, current, 30s));
      if (choice == 4) apply(decide_once(view, 1min));
    });
    if (!view.record) continue;
    BOOST_TEST_REQUIRE((view.record->sweep_at <= view.record->expires_at), "step " << step);
    ++checked;
  }
  BOOST_TEST(checked > 50000);
}

BOOST_AUTO_TEST_CASE(tokens_survive_their_text) {
  for (const Token token : {Token{0}, Token{-1}, Token{0x0123456789abcdef}}) {
    BOOST_TEST((parse_token(token_text(token)) == token));
  }
  for (const char* text : {"", "1", "-123456789abcdef", "0123456789abcdeg", "0123456789abcdef0"}) {
    BOOST_TEST(!parse_token(text), text);
  }
}

BOOST_AUTO_TEST_CASE(the_worker_backs_off_only_where_nothing_is_used_or_due) {
  VisitSchedule schedule;
  BOOST_TEST((schedule.next_visit(10s, false) <= start));
  for (int visit = 0; visit < 10; ++visit) schedule.visited(start, false, {});
  BOOST_TEST((schedule.next_visit(10s, false) == start + 640s));
  BOOST_TEST((schedule.next_visit(10s, true) == start + 10s));
  schedule.visited(start, false, {.unfinished = false, .next_due = start + 25s});
  BOOST_TEST((schedule.next_visit(10s, false) == start + 25s));
  schedule.visited(start, false, {.unfinished = true, .next_due = {}});
  BOOST_TEST((schedule.next_visit(10s, false) <= start));
}

BOOST_AUTO_TEST_SUITE_END()
