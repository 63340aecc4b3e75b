#include "core/webhooks/reported_fact.h"

#include <charconv>

namespace idem {
namespace {

using Entries = std::vector<Entry>;

Money largest_amount_of(const Charge& charge) {
  Money largest = charge.terms.value().amount;
  for (const Entry& entry : charge.entries) {
    if (family_of(entry.event) == Family::adjustment && !entry.mismatched)
      largest = std::max(largest, entry.amount.value_or(0));
  }
  return largest;
}

Entry plain_entry(const Charge& charge, const ReportedFact& fact, const Source& source) {
  Entry entry{.event = fact.event,
              .acquirer = source.acquirer,
              .acquirer_ref = fact.acquirer_ref,
              .payment_ref = fact.payment_ref,
              .stage = fact.stage,
              .occurred_at = fact.occurred_at};
  const std::optional<Currency> currency =
      find_currency(fact.currency.empty() ? source.currency : fact.currency);
  const std::optional<Money> amount =
      fact.amount && currency
          ? rescaled(*fact.amount, source.exponent.value_or(currency->exponent), currency->exponent)
          : std::nullopt;
  if (!currency || currency->code != source.currency || (fact.amount && !amount))
    entry.currency = currency ? currency->code : fact.currency;
  // Exchange rates can take a dispute past the charge's amount.
  const bool may_exceed =
      family_of(fact.event) == Family::dispute || family_of(fact.event) == Family::adjustment;
  entry.mismatched = !entry.currency.empty() || (amount > largest_amount_of(charge) && !may_exceed);
  // The amount that comes with a void or an expiry is whatever was left, which says nothing new.
  const bool amount_matters = role_of(fact.event) != Role::bad_end || fact.event == Event::dispute_lost;
  if (entry.mismatched || (amount_matters && family_of(fact.event) != Family::void_))
    entry.amount = amount ? amount : fact.amount;

  // The key may be that of the payment's authorization, which doesn't name a capture or a refund.
  for (const Entry& command : charge.entries) {
    const bool reverses = command.ref.starts_with(reversal_prefix) && family_of(fact.event) == Family::refund;
    if (fact.provider_key && command.provider_key == fact.provider_key &&
        (family_of(command.event) == family_of(fact.event) || reverses)) {
      entry.ref = command.ref;
    }
  }
  // A decline that named no acquirer would end the calls at every one.
  if (entry.event == Event::declined && entry.acquirer.empty() && !charge.attempts.empty())
    entry.acquirer = "unknown";
  return entry;
}

// With several captures under one name, only the total tells which of them the report confirms.
std::optional<Entries> split_running_total(const Ledger& ledger, Entry entry, std::string& spare) {
  // Among several approvals, the total is that of the one that it names.
  const auto named = std::ranges::find_if(ledger.holds.all,
                                          [&](const Hold& hold) { return hold.goes_by(entry.acquirer_ref); });
  const Hold* part = ledger.holds.all.size() > 1 && named != ledger.holds.all.end() ? &*named : nullptr;
  const Tally& captures = part != nullptr ? part->captures : ledger.captures;
  const auto is_its_capture = [&](const Operation& operation) {
    return operation.family == Family::capture && (part == nullptr || operation.hold == part);
  };
  const bool several = std::ranges::any_of(ledger.operations, [&](const Operation& operation) {
    return is_its_capture(operation) && operation.command != nullptr &&
           (!operation.final || operation.has(Role::failure));
  });
  if (!several || !entry.amount) return Entries{entry};
  const Money news = *entry.amount - captures.done;
  if (news <= 0) return Entries{};
  if (news != captures.pending) {
    // The total may or may not include the pending captures. Their answers will tell.
    if (captures.pending > 0) return std::nullopt;
    spare = concat(entry.acquirer_ref.substr(0, 230), " to ", *entry.amount);
    return Entries{{.event = entry.event,
                    .acquirer = entry.acquirer,
                    .acquirer_ref = spare,
                    .amount = news,
                    .payment_ref = entry.acquirer_ref}};
  }
  Entries entries;
  for (const Operation& operation : ledger.operations) {
    if (!is_its_capture(operation) || !ledger.is_pending(operation)) continue;
    entries.push_back({.event = entry.event,
                       .ref = operation.ref,
                       .acquirer = entry.acquirer,
                       .acquirer_ref = entry.acquirer_ref,
                       .amount = operation.amount});
  }
  return entries;
}

// A final partial capture brings exactly one such "refund", for the rest of the hold. If a real refund has
// the same amount, it doesn't matter which of the two is taken for the release.
std::optional<Entries> unless_a_release(const Charge& charge, const Ledger& ledger, const Entry& entry) {
  const Entry release{
      .event = Event::released, .acquirer = entry.acquirer, .acquirer_ref = entry.acquirer_ref};
  const auto named = std::ranges::find(charge.entries, entry.acquirer_ref, &Entry::acquirer_ref);
  if (named != charge.entries.end()) return Entries{named->event == Event::released ? release : entry};
  if (std::ranges::count(charge.entries, Event::released, &Entry::event) != 0) return Entries{entry};
  const Money captured = ledger.captures.done + ledger.captures.pending;
  if (captured == 0 && (ledger.holds.own.empty() || ledger.has_live_hold())) return {};
  const bool hold_ended = ledger.captures.has_final || !ledger.has_live_hold();
  return Entries{hold_ended && entry.amount == ledger.totals.authorized - captured ? release : entry};
}

}  // namespace

std::optional<Entries> entries_for(const Charge& charge, const ReportedFact& fact, const Source& source,
                                   std::string& spare) {
  const Entry entry = plain_entry(charge, fact, source);
  if (fact.quirk == Quirk::none || entry.mismatched) return Entries{entry};
  const Ledger ledger(charge);
  if (fact.quirk == Quirk::running_total) return split_running_total(ledger, entry, spare);
  return unless_a_release(charge, ledger, entry);
}

std::optional<Uuid> parse_uuid(std::string_view text) {
  Uuid uuid;
  for (std::uint8_t& byte : uuid.bytes) {
    if (text.starts_with('-')) text.remove_prefix(1);
    if (text.size() < 2 || std::from_chars(text.data(), text.data() + 2, byte, 16).ptr != text.data() + 2)
      return {};
    text.remove_prefix(2);
  }
  return text.empty() ? std::optional(uuid) : std::nullopt;
}

}  // namespace idem
