// One charge in memory, driven by short scripts such as "refund r 30; refunded r @acquirer #their_ref".
#pragma once

#include <set>
#include <sstream>

#include "core/charges/charge_rules.h"
#include "core/charges/resolutions.h"

namespace charge_test {

using namespace idem;
using namespace std::chrono_literals;

inline const std::string held = "authorize a; authorized a;";
inline const std::string paid = held + "capture c; captured c;";

inline std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream >> std::ws, part, separator);) parts.push_back(part);
  return parts;
}

// An entry only views its text.
inline std::string_view kept(const std::string& text) {
  static std::set<std::string> texts;
  return *texts.insert(text).first;
}

// An event, then any of: a ref, an amount, @acquirer, #acquirer_ref, ^payment_ref, $CURRENCY, ~seconds,
// "partial".
inline Entry entry_of(const std::string& step) {
  const std::vector<std::string> parts = split(step, ' ');
  Entry entry{.event = parse_name<Event>(parts.at(0), "event")};
  for (const std::string& part : std::span(parts).subspan(1)) {
    if (part == "partial")
      entry.final = false;
    else if (part[0] == '@')
      entry.acquirer = kept(part.substr(1));
    else if (part[0] == '#')
      entry.acquirer_ref = kept(part.substr(1));
    else if (part[0] == '^')
      entry.payment_ref = kept(part.substr(1));
    else if (part[0] == '$')
      std::tie(entry.currency, entry.mismatched) = std::pair(kept(part.substr(1)), true);
    else if (part[0] == '~')
      entry.occurred_at = Time{std::chrono::seconds{std::stoi(part.substr(1))}};
    else if (part[0] <= '9')
      entry.amount = std::stoll(part);
    else
      entry.ref = kept(part);
  }
  return entry;
}

// It is for 100. A script may begin with "auto", for auto_capture, or "absent", to wait for "created".
struct TestCharge : Charge {
  Time now{1000000h};
  bool auto_capture = false;

  explicit TestCharge(const std::string& script = {}) : auto_capture(script.starts_with("auto;")) {
    const bool absent = script.starts_with("absent;");
    if (!absent) send("created");
    run(absent || auto_capture ? script.substr(script.find(';') + 1) : script);
  }

  Decision submit(Request request) {
    Entry& entry = request.entry;
    entry.at = now += 1s;
    entry.deadline = now + 1h;
    if (entry.event == Event::authorized || entry.verdict == Event::authorized)
      entry.lapse_warning = now + 144h;
    Decision decision = decide(*this, request);
    if (decision.entry) entries.push_back(*decision.entry);
    version = decision.version;
    return decision;
  }

  std::string_view send(const std::string& step) {
    const Entry entry = entry_of(step);
    if (entry.event == Event::created)
      terms = {100, auto_capture};
    else
      check_request(entry);
    return name_of(submit({entry}).outcome);
  }

  void run(const std::string& script) {
    for (const std::string& step : split(script, ';')) send(step);
  }

  void resolve(ReviewKind kind, std::optional<Event> verdict, std::optional<Money> amount = {}) {
    const Ledger books = ledger();
    for (const Review& review : reviews_of(books)) {
      if (review.kind == kind) return void(submit({resolution_of(*this, review.id, {verdict, amount})}));
    }
    throw std::logic_error(concat("no review of the kind ", name_of(kind)));
  }

  [[nodiscard]] Ledger ledger() const { return Ledger(*this); }
  [[nodiscard]] std::string_view state() const { return name_of(ledger().totals.state); }

  // The state, authorized/captured/refunded/refund_pending/settled, and the reviews that are due within a
  // day.
  [[nodiscard]] std::string summary() const {
    const Ledger books = ledger();
    const Totals& sums = books.totals;
    std::string text = concat(name_of(sums.state), " ", sums.authorized, "/", sums.captured, "/",
                              sums.refunded, "/", sums.refund_pending, "/", sums.settled);
    std::set<std::string_view> kinds;
    for (const Review& review : due_reviews(books, now + 24h)) kinds.insert(name_of(review.kind));
    for (const std::string_view kind : kinds) text += concat(" ", kind);
    return text;
  }
};

}  // namespace charge_test
