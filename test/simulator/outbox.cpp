#include "simulator/outbox.h"

#include <random>

namespace simulator {
namespace {

std::string random_secret(Dialect dialect) {
  std::random_device random;
  std::string secret = dialect == Dialect::stripe ? "whsec_" : "";
  for (int digit = 0; digit < 64; ++digit) secret += "0123456789ABCDEF"[random() % 16];
  return secret;
}

// If it were believed, the books would differ: a decline becomes an approval, and anything else a refund.
Notice lie_about(Notice notice) {
  Entry& entry = notice.entry;
  if (entry.approved()) {
    entry.request = {
        "refund", "", entry.request.charge_id, notice.payment.reference, 1, entry.request.currency};
    entry.reference += "_forged";
  }
  entry.decline_code.clear();
  return notice;
}

}  // namespace

Outbox::Outbox(Acquirer& sender, std::uint64_t seed, Tally& faults)
    : acquirer(sender), secret(random_secret(sender.profile().dialect)), seed_(seed), faults_(faults) {}

std::optional<Letter> Outbox::take(Time due_by) {
  const std::lock_guard lock(mutex_);
  for (const Entry& entry : acquirer.book(cursor_)) {
    ++cursor_;
    const bool is_payment = entry.request.kind == "authorization";
    if (is_payment) payments_.emplace(entry.reference, entry);
    // The auditor reports an operation on a payment that isn't here.
    const auto payment = payments_.find(is_payment ? entry.reference : entry.request.payment_ref);
    if (payment != payments_.end() && is_announced(acquirer.profile().dialect, entry))
      plan({entry, payment->second});
  }
  if (letters_.empty() || letters_.begin()->first > due_by) return {};
  return std::move(letters_.extract(letters_.begin()).mapped());
}

void Outbox::put_back(const Letter& letter) {
  const std::lock_guard lock(mutex_);
  letters_.emplace(Clock::now() + 200ms, letter);
}

Delivery Outbox::seal(const Letter& letter) const {
  const Dialect dialect = acquirer.profile().dialect;
  const Notice said = letter.signature == Signature::right ? letter.truth : lie_about(letter.truth);
  return write_delivery(dialect, said, letter.signature == Signature::other_content ? letter.truth : said,
                        letter.signature == Signature::other_secret ? random_secret(dialect) : secret);
}

// Most go at once, in a race with the answer. A delayed one is overtaken by its payment's later news.
void Outbox::plan(const Notice& notice) {
  Dice dice(seed_, "webhook " + notice.entry.request.subject());
  const auto strikes = [&](double share, const char* fault) { return faults_.strikes(dice, share, fault); };
  const auto send = [&](Duration within, Signature signature = Signature::right) {
    letters_.emplace(Clock::now() + dice.up_to(within), Letter{notice, signature});
  };
  if (strikes(0.03, "webhook signed with another secret")) send(0s, Signature::other_secret);
  if (strikes(0.03, "webhook altered after signing")) send(0s, Signature::other_content);
  if (strikes(0.1, "webhook dropped")) return;
  send(strikes(0.3, "webhook delayed") ? 5s : 0s);
  if (strikes(0.2, "webhook duplicated")) send(dice.chance(0.5) ? 5s : 0s);
}

}  // namespace simulator
