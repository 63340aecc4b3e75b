#include "simulator/acquirer.h"

#include <thread>

namespace simulator {
namespace {

// How long the client listens to silence.
constexpr Duration patience = 20ms;

}  // namespace

Answer Acquirer::send(const Request& request, Time send_by) {
  const Reply reply = receive(request, send_by);
  std::this_thread::sleep_for(reply.delay);
  return reply.answer;
}

Answer Acquirer::find(const std::string& provider_key) {
  std::this_thread::sleep_for(health_ == Health::slow ? slow_answer : profile_.latency);
  const std::lock_guard lock(mutex_);
  catch_up(Clock::now());
  if (!profile_.can_be_asked) return {"unknown"};
  KeyRecord& record = keys_[provider_key];
  Dice dice(seed_, provider_key + std::to_string(++record.calls));
  if (network_failure(dice)) return {"unknown"};
  return answer_from(record, "not_found");
}

Book Acquirer::book(std::size_t from) {
  const std::lock_guard lock(mutex_);
  catch_up(Clock::now());
  return {book_.begin() + static_cast<std::ptrdiff_t>(from), book_.end()};
}

void Acquirer::close_day() {
  const std::lock_guard lock(mutex_);
  catch_up(Time::max());
}

Acquirer::Reply Acquirer::receive(const Request& request, Time send_by) {
  const std::lock_guard lock(mutex_);
  // The client's deadline is checked here, so that a thread that is held up can't break it.
  const Time now = Clock::now();
  if (now >= send_by) return {{"not_sent"}, {}};
  catch_up(now);
  KeyRecord& record = keys_[request.provider_key];
  Dice dice(seed_, profile_.name + request.subject() + "/" + std::to_string(++record.calls));
  if (const auto failure = network_failure(dice)) return *failure;
  if (record.accepted_at && now < *record.accepted_at + profile_.remembers_keys_for.value_or(0s)) {
    faults_.add("repeat deduplicated");
    return {answer_from(record, "unknown"), profile_.latency};
  }
  record.accepted_at = now;
  return accept(request, send_by, dice);
}

Acquirer::Reply Acquirer::accept(const Request& request, Time send_by, Dice& dice) {
  const Faults& faults = profile_.faults;
  if (faults_.strikes(dice, faults.charged_later, "timed out, processed later")) {
    delayed_.emplace(send_by + dice.up_to(processing_time * (profile_.promises_processing_time ? 1 : 3)),
                     request);
    return {{"unknown"}, patience};
  }
  if (profile_.can_be_asked && faults_.strikes(dice, faults.pending, "answered pending")) {
    keys_[request.provider_key].acknowledged = true;
    delayed_.emplace(Clock::now() + dice.up_to(processing_time), request);
    return {{"pending"}, profile_.latency};
  }
  const Answer answer = process(request);
  if (faults_.strikes(dice, faults.answer_lost, "answer lost")) return {{"unknown"}, patience};
  const bool slow = faults_.strikes(dice, health_ == Health::slow ? 1 : faults.stalled, "answered in 5 s");
  return {answer, slow ? slow_answer : profile_.latency};
}

std::optional<Acquirer::Reply> Acquirer::network_failure(Dice& dice) {
  if (faults_.strikes(dice, health_ == Health::refusing ? 1 : profile_.faults.refused, "connection refused"))
    return Reply{{"not_sent"}, {}};
  if (faults_.strikes(dice, health_ == Health::silent ? 1 : profile_.faults.request_lost, "request lost"))
    return Reply{{"unknown"}, patience};
  return {};
}

Answer Acquirer::process(const Request& request) {
  KeyRecord& record = keys_[request.provider_key];
  record.entry = book_.size();
  // At Stripe, a capture or void has no id but its payment's.
  const bool shares_id = profile_.dialect == Dialect::stripe && request.changes_a_hold();
  book_.push_back({request, profile_.name,
                   shares_id ? request.payment_ref : profile_.name + "_" + std::to_string(book_.size() + 1),
                   decline_code(request), std::chrono::system_clock::now()});
  if (!book_.back().approved()) faults_.add("declined");
  return answer_from(record, "unknown");
}

// Nobody can look without calling this first, so delayed requests need no thread.
void Acquirer::catch_up(Time now) {
  while (!delayed_.empty() && delayed_.begin()->first <= now)
    process(delayed_.extract(delayed_.begin()).mapped());
}

std::string Acquirer::decline_code(const Request& request) const {
  if (Dice(seed_, request.subject()).chance(declines_)) return "do_not_honor";
  const bool softly = Dice(seed_, request.subject() + profile_.name).chance(profile_.faults.declined_softly);
  return softly && request.kind == "authorization" ? soft_decline_code : "";
}

Answer Acquirer::answer_from(const KeyRecord& record, const char* otherwise) const {
  if (!record.entry) return {record.acknowledged ? "pending" : otherwise};
  const Entry& entry = book_[*record.entry];
  if (entry.approved()) return {"approved", entry.reference};
  return {"declined", entry.reference, entry.decline_code};
}

}  // namespace simulator
