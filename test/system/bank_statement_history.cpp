#include "bank_statement_history.h"

#include <algorithm>
#include <array>
#include <thread>

namespace bank {
namespace {

// Reads the charge after a move. A webhook that found no charge teaches nothing until it stops waiting.
void observe(History& history) {
  // The shortest deadline must be over, or the history would depend on the machine's speed.
  if (history.impatient) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  const std::string before = history.seen.summary();
  history.seen = history.books.look();
  if (history.seen.summary() != before) history.books.remark("    => " + history.seen.summary());
  std::erase_if(history.waiting, [&](const Notice& notice) {
    if (history.seen.waiting_events.contains(notice.event_id)) return false;
    learn(history, notice);
    return true;
  });
  if (std::ranges::any_of(history.seen.queued, is_reversal)) history.reversal_seen = true;
  for (const Review& review : history.seen.reviews) history.reached.insert("review " + review.kind);
}

void take_stock(History& history) {
  observe(history);
  check_books(history);
}

bool give_verdict(History& history, const Review& review) {
  const Snapshot before = history.seen;
  const bool overlooked = !before.waiting_events.empty() && history.books.has_overlooked_facts();
  if (!resolve(history, review)) return false;
  observe(history);
  check_verdict(history, review, before);
  if (history.seen.waiting_events.size() < before.waiting_events.size())
    history.reached.insert("verdict that frees a waiting fact");
  if (!overlooked && !history.seen.waiting_events.empty())
    require(!history.books.has_overlooked_facts(), "E", "a verdict left waiting a fact that it explains");
  check_books(history);
  return true;
}

void move_at_random(History& history) {
  Dice& dice = history.dice;
  const std::size_t roll = dice.below(100);
  // Staff get to a surplus before the poller often enough only if they are hurried.
  const bool hurried = std::ranges::any_of(history.seen.queued, is_reversal) && dice.chance(30);
  if (hurried || roll < 14) {
    act_outside(history);
  } else if (roll < 32) {
    history.created ? give_command(history) : create_charge(history);
  } else if (roll < 56) {
    poll(history);
    if (history.to_drive.empty()) return;
    begin_call(history);
  } else if (roll < 72) {
    if (history.responses.empty()) return;
    finish_call(history);
  } else if (roll < 92) {
    if (history.outbox.empty()) return;
    deliver(history, dice.take(history.outbox));
  } else if (roll < 95) {
    if (history.delivered.empty()) return;
    history.reached.insert("repeated fact");
    deliver(history, dice.pick(history.delivered));
  } else {
    if (!history.calm && !history.seen.reviews.empty())
      give_verdict(history, Review(dice.pick(history.seen.reviews)));
    return;
  }
  take_stock(history);
}

// Time passes, until the calls that were put off are due. Those in `put_off` have had their turn.
bool wake_calls(History& history, std::set<std::string>& put_off) {
  for (const std::string& ref : history.seen.queued)
    if (put_off.insert(ref).second) history.to_drive.push_back(ref);
  return !history.to_drive.empty();
}

// The network heals, and everything that is on its way arrives.
void settle(History& history) {
  history.faults_left = 0;
  std::set<std::string> put_off;
  for (int moves = 0;; ++moves) {
    require(moves < 300, "A", "the poller is given the same work for ever");
    poll(history);
    const std::size_t calls = history.to_drive.size(), responses = history.responses.size();
    const std::size_t choices = calls + responses + history.outbox.size();
    if (choices == 0) {
      if (!pay_the_rest(history) && !end_challenge(history) && !wake_calls(history, put_off)) return;
    } else if (const std::size_t choice = history.dice.below(choices); choice < calls) {
      begin_call(history);
    } else if (choice < calls + responses) {
      finish_call(history);
    } else {
      deliver(history, history.dice.take(history.outbox));
    }
    take_stock(history);
  }
}

void close_reviews(History& history) {
  for (int verdicts = 0; !history.seen.reviews.empty(); ++verdicts) {
    require(verdicts < 30, "E", "the reviews never end");
    const Review review = history.dice.pick(history.seen.reviews);
    require(give_verdict(history, review), "E", "a review is about nothing that happened: " + review.kind);
    settle(history);
  }
}

}  // namespace

History::History(Books& all_books, std::uint64_t seed)
    : books(all_books), dice(seed), id("c" + std::to_string(seed)) {
  static constexpr std::array routes{"stripe", "stripe",      "adyen",      "adyen",
                                     "bank",   "bank,stripe", "bank,adyen", "stripe,adyen"};
  calm = dice.chance(30);
  impatient = !calm && dice.chance(20);
  acquirers = dice.pick(routes);
  statement.auto_capture = dice.chance(50);
  faults_left = calm ? 2 : static_cast<int>(dice.below(12));
}

bool History::has_open_command() const {
  return std::ranges::any_of(commands, [](const auto& named) { return !named.second.over; });
}

void play(History& history) {
  history.books.open(history.id, history.impatient);
  if (history.dice.chance(15)) {
    pay_outside(history);
  } else {
    create_charge(history);
  }
  take_stock(history);

  // Short histories make the stories that are easiest to read.
  for (std::size_t moves = 8 + history.dice.below(110); moves > 0; --moves) move_at_random(history);

  if (!history.created) {
    create_charge(history);
    take_stock(history);
  }
  history.books.remark("From here on, everything gets through.");
  settle(history);
  if (history.calm) check_clean_end(history);
  close_reviews(history);
  check_end(history);
}

}  // namespace bank
