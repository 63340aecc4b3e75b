// One order, played at random. The shop, the acquirers, the world outside and a reviewer each have a file,
// and bank_statement_rules.cpp judges the database after every move.
#pragma once

#include <map>
#include <random>

#include "bank_statement_books.h"

namespace bank {

// Ends a history. The rule is one of A to E, or "clean" for needless caution.
struct Breach {
  std::string rule;
  std::string what;
};

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}
  // The standard distributions differ between libraries.
  std::size_t below(std::size_t limit) { return engine_() % limit; }
  bool chance(std::size_t percent) { return below(100) < percent; }
  template <class Items>
  auto& pick(Items& items) {
    return items[below(items.size())];
  }
  template <class Item>
  Item take(std::vector<Item>& items) {
    const auto place = items.begin() + static_cast<std::ptrdiff_t>(below(items.size()));
    Item item = std::move(*place);
    items.erase(place);
    return item;
  }

 private:
  std::mt19937_64 engine_;
};

// A report on its way to the database.
struct Notice {
  Line* line = nullptr;
  Status says = Status::done;
  int ruling = -1;     // which of a dispute's rulings it gives
  std::string call{};  // the SQL that delivers it
  bool webhook = false;
  bool names_ref = false, names_reference = true, names_acquirer = true;
  std::string event_id{};
};

// An acquirer's response on its way to idem_attempt_finish.
struct Response {
  std::string ref, attempt, result;
  Line* line = nullptr;
  bool names_reference = true;
};

// A row of idem_attempt_begin.
struct Step {
  std::string ref, action, attempt, acquirer, payment_ref, payment_key, key, card;
  Kind kind = Kind::authorization;
  Amount amount = 0;
  bool final = true;
};

struct Command {
  Kind kind = Kind::authorization;
  std::string key{};
  bool handed_out = false;
  bool voided = false;
  bool over = false;  // the database knows how it ended
};

inline constexpr Amount exchange_rate = 16000;  // rupiah to the dollar
inline constexpr Amount exchange_loss = 130;    // what a dispute may exceed its payment by

inline bool is_reversal(const std::string& ref) { return ref.starts_with("reversal:"); }

struct History {
  History(Books& all_books, std::uint64_t seed);

  Books& books;
  Dice dice;
  std::string id;

  // In a calm history nothing races or goes wrong, though reports are still vague, late and repeated.
  bool calm = false;
  bool impatient = false;  // whatever waits goes to review at once
  std::string acquirers;
  Amount price = 6000, least_price = price, greatest_price = price;

  Statement statement;
  std::map<std::string, Command> commands;
  std::vector<std::string> to_drive;
  std::vector<Response> responses;
  std::vector<Notice> outbox, waiting, delivered;
  Amount part_owed = 0;  // the rest of a split payment
  int faults_left = 0;
  int clock = 0;

  Snapshot seen;
  bool created = false;
  bool reversal_seen = false;
  std::set<std::string> closed;   // the kinds and operations of the reviews that a person has closed
  std::set<std::string> reached;  // the situations that this history came to

  std::string new_name(const std::string& prefix) { return prefix + std::to_string(++clock); }
  [[nodiscard]] bool has_open_command() const;
};

// Throws Breach.
void play(History& history);

// bank_statement_shop.cpp
void create_charge(History& history);
void give_command(History& history);
void poll(History& history);
void begin_call(History& history);
void finish_call(History& history);

// bank_statement_acquirers.cpp
Response answer(History& history, const Step& step);
Payment& open_payment(History& history, const std::string& acquirer, const std::string& ref);
void approve(Line& line);
// Captures, releases, refunds or adjusts if the payment allows it, and otherwise gives a refused line.
Line& modify(History& history, Payment& payment, Kind kind, Amount amount, const std::string& ref = "",
             bool final = true);

// bank_statement_outside.cpp
void act_outside(History& history);
void pay_outside(History& history);
bool pay_the_rest(History& history);
bool end_challenge(History& history);

// bank_statement_notices.cpp
void announce(History& history, Line& line);
Notice plain_fact(History& history, Line& line, bool names_ref, bool names_reference = true);
void deliver(History& history, Notice notice);
void learn(History& history, const Notice& notice);

// bank_statement_reviewer.cpp. False if the truth isn't in yet.
bool resolve(History& history, const Review& review);

// bank_statement_rules.cpp and bank_statement_calls.cpp
void check_step(History& history, const Step& step);
void check_books(History& history);
void check_verdict(History& history, const Review& review, const Snapshot& before);
void check_clean_end(History& history);
void check_end(History& history);

inline void require(bool holds, const char* rule, const std::string& what) {
  if (!holds) throw Breach{rule, what};
}

}  // namespace bank
