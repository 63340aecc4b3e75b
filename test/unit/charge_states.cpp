#include <boost/test/unit_test.hpp>
#include <fstream>

#include "test_charge.h"

namespace {

using namespace charge_test;

struct Row {
  std::string state, script, answers;
};

// Each answer is an outcome, with ">state" if the state changes. They are for these events:
//   authorize action_required authorized declined hold_expired
//   capture captured capture_failed settled settlement_failed
//   void voided void_failed
//   refund refunded refund_failed
//   disputed dispute_won dispute_lost
//   adjust adjusted adjust_failed
// clang-format off
const std::vector<Row> table{
  {"created", "",
   "applied>authorization_pending applied>action_required applied>authorized applied>declined deferred "
   "rejected deferred applied deferred deferred "
   "rejected deferred applied "
   "rejected deferred applied "
   "deferred deferred deferred "
   "applied deferred applied "},
  {"authorization_pending", "authorize a",
   "rejected applied>action_required applied>authorized applied>declined deferred "
   "rejected deferred applied deferred deferred "
   "applied>void_requested deferred applied "
   "rejected deferred applied "
   "deferred deferred deferred "
   "rejected deferred applied "},
  {"action_required", "authorize a; action_required a",
   "rejected duplicate applied>authorized applied>declined applied>hold_expired "
   "rejected deferred applied deferred deferred "
   "applied>void_requested deferred applied "
   "rejected deferred applied "
   "deferred deferred deferred "
   "rejected deferred applied "},
  {"declined", "authorize a; declined a",
   "applied>authorization_pending stale applied>authorized duplicate stale "
   "rejected deferred applied deferred deferred "
   "rejected deferred applied "
   "rejected deferred applied "
   "deferred deferred deferred "
   "applied deferred applied "},
  {"authorized", held,
   "rejected stale duplicate stale applied>hold_expired "
   "applied>capture_pending applied>captured applied deferred deferred "
   "applied>void_requested applied>voided applied "
   "rejected deferred applied "
   "deferred deferred deferred "
   "applied applied applied "},
  {"void_requested", held + "void v",
   "rejected stale duplicate stale applied>hold_expired "
   "rejected applied>captured applied deferred deferred "
   "rejected applied>voided applied>authorized "
   "rejected deferred applied "
   "deferred deferred deferred "
   "rejected applied applied "},
  {"voided", held + "void v; voided v",
   "applied>authorization_pending stale duplicate stale stale "
   "rejected applied>captured applied deferred deferred "
   "rejected duplicate conflict "
   "rejected deferred applied "
   "deferred deferred deferred "
   "applied applied applied "},
  {"hold_expired", held + "hold_expired a",
   "applied>authorization_pending stale duplicate stale duplicate "
   "rejected applied>captured applied deferred deferred "
   "rejected applied>voided applied "
   "rejected deferred applied "
   "deferred deferred deferred "
   "applied applied applied "},
  {"capture_pending", held + "capture c",
   "rejected stale duplicate stale applied "
   "rejected applied>captured applied>authorized deferred deferred "
   "rejected applied applied "
   "rejected deferred applied "
   "deferred deferred deferred "
   "rejected applied applied "},
  {"partially_captured", held + "capture c 40 partial; captured c",
   "rejected stale duplicate stale applied>captured "
   "applied>capture_pending duplicate applied>authorized applied>settled applied>settlement_failed "
   "rejected applied>captured applied "
   "applied>refund_pending deferred applied "
   "applied>disputed deferred deferred "
   "rejected applied applied "},
  {"captured", paid,
   "rejected stale duplicate stale stale "
   "rejected duplicate applied>authorized applied>settled applied>settlement_failed "
   "rejected stale applied "
   "applied>refund_pending applied>refunded applied "
   "applied>disputed deferred deferred "
   "rejected applied applied "},
  {"settled", paid + "settled c",
   "rejected stale duplicate stale stale "
   "rejected duplicate applied>authorized duplicate applied>settlement_failed "
   "rejected stale applied "
   "applied>refund_pending applied>refunded applied "
   "applied>disputed deferred deferred "
   "rejected applied applied "},
  {"settlement_failed", paid + "settlement_failed c",
   "rejected stale duplicate stale stale "
   "rejected duplicate applied>authorized conflict duplicate "
   "rejected stale applied "
   "applied>refund_pending applied>refunded applied "
   "applied>disputed deferred deferred "
   "rejected applied applied "},
  {"refund_pending", paid + "refund r 30",
   "rejected stale duplicate stale stale "
   "rejected duplicate applied applied applied "
   "rejected stale applied "
   "applied applied>partially_refunded applied>captured "
   "applied>disputed deferred deferred "
   "rejected applied applied "},
  {"partially_refunded", paid + "refund r 30; refunded r",
   "rejected stale duplicate stale stale "
   "rejected duplicate applied>authorized applied applied "
   "rejected stale applied "
   "applied>refund_pending duplicate applied>captured "
   "applied>disputed deferred deferred "
   "rejected applied applied "},
  {"refunded", paid + "refund r 100; refunded r",
   "rejected stale duplicate stale stale "
   "rejected duplicate applied>authorized applied applied "
   "rejected stale applied "
   "rejected duplicate applied>captured "
   "applied>disputed deferred deferred "
   "rejected applied applied "},
  {"disputed", paid + "disputed d",
   "rejected stale duplicate stale stale "
   "rejected duplicate applied>authorized applied applied "
   "rejected stale applied "
   "rejected applied applied "
   "duplicate applied>captured applied>charged_back "
   "rejected applied applied "},
  {"charged_back", paid + "disputed d; dispute_lost d",
   "rejected stale duplicate stale stale "
   "rejected duplicate applied>authorized applied applied "
   "rejected stale applied "
   "rejected applied applied "
   "duplicate conflict duplicate "
   "rejected applied applied "},
};
// clang-format on

// A command is a new one. A fact is about the script's operation of its family, if there is one.
std::string step_for(Event event) {
  if (event == Event::adjusted) return "adjusted j 100";
  if (event == Event::adjust_failed) return "adjust_failed j";
  if (is_fact(event)) return concat(name_of(event), " ", name_of(family_of(event)).substr(0, 1));
  return concat(name_of(event), event == Event::refund || event == Event::adjust ? " new 10" : " new");
}

bool happens(const std::string& from, const std::string& event, const std::string& to) {
  std::vector<std::string> scripts{held + "capture c 40 partial", paid + "refund r 100"};
  for (const Row& row : table) scripts.push_back(row.script);
  return std::ranges::any_of(scripts, [&](const std::string& script) {
    TestCharge charge(script);
    return charge.state() == from && charge.send(step_for(parse_name<Event>(event, "event"))) == "applied" &&
           charge.state() == to;
  });
}

}  // namespace

BOOST_AUTO_TEST_SUITE(charge_states)

BOOST_AUTO_TEST_CASE(every_event_in_every_state) {
  BOOST_TEST(table.size() == names<ChargeState>.size());
  for (const Row& row : table) {
    BOOST_TEST(TestCharge(row.script).state() == row.state);
    const std::vector<std::string> answers = split(row.answers, ' ');
    BOOST_REQUIRE(answers.size() == static_cast<std::size_t>(Event::created));
    for (std::size_t index = 0; index < answers.size(); ++index) {
      TestCharge charge(row.script);
      const std::string step = step_for(static_cast<Event>(index));
      std::string answer(charge.send(step));
      const bool rejected = answer == "rejected";
      if (charge.state() != row.state) answer += concat(">", charge.state());
      BOOST_TEST_CONTEXT(step << " when " << row.state) {
        BOOST_TEST(answer == answers[index]);
        const std::int64_t version = charge.version;
        BOOST_TEST(charge.send(step) == (rejected ? "rejected" : "duplicate"));
        BOOST_TEST(charge.version == version);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(the_diagram_is_true) {
  std::ifstream page(PROJECT_ROOT "/docs/charge-states.md");
  std::set<std::string> drawn;
  std::vector<std::string> explained;
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with("| `")) explained.push_back(split(line, '`').at(1));
    if (line.find("-->") == std::string::npos) continue;
    const std::vector<std::string> halves = split(line, ':');
    const std::vector<std::string> edge = split(halves.at(0), ' ');
    drawn.insert(edge.at(2));
    if (edge[0] == "[*]") continue;
    for (const std::string& event : split(halves.at(1), ','))
      BOOST_TEST(happens(edge[0], event, edge[2]), line);
  }
  BOOST_TEST(drawn.size() == names<ChargeState>.size());
  BOOST_TEST(std::ranges::equal(explained, names<ChargeState>));
}

BOOST_AUTO_TEST_SUITE_END()
