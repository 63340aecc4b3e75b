#include "core/charges/charge_rules.h"

#include <tuple>

#include "core/charges/commands.h"
#include "core/settlement/settlement_rules.h"

namespace idem {
namespace {

Reason objection_to(const Ledger& ledger, const Request& request, const Entry& command,
                    std::int64_t version) {
  const ChargeState state = ledger.totals.state;
  if (request.expected_state.value_or(state) != state ||
      request.expected_version.value_or(version) != version) {
    return {ReasonCode::charge_changed, concat("The charge has changed: it is ", name_of(state),
                                               ", at version ", version, ". Look at it again.")};
  }
  if (ledger.operations.size() >= most_operations) {
    throw Error(sqlstate::limit_exceeded,
                concat("a charge can have at most ", most_operations, " operations"));
  }
  const Reason objection = objection_to(ledger, command);
  const bool shed = objection.empty() && command.event == Event::authorize && request.overloaded;
  return shed ? Reason(ReasonCode::overloaded, "overloaded") : objection;
}

bool same_fact(const Entry& one, const Entry& other) {
  const auto content = [](const Entry& entry) {
    return std::tie(entry.event, entry.ref, entry.acquirer, entry.acquirer_ref, entry.amount, entry.final,
                    entry.parent, entry.mismatched, entry.currency, entry.stage, entry.occurred_at);
  };
  // A new authorization id is worth keeping: later reports may name the charge by it alone.
  return content(one) == content(other) &&
         (other.authorization_id.empty() || one.authorization_id == other.authorization_id);
}

// A decline that names no acquirer ends the calls made before it, so the same words can be news again.
bool ends_the_calls(const Ledger& ledger, const Entry& fact) {
  const Operation* operation =
      fact.event == Event::declined && fact.acquirer.empty() ? ledger.commanded(fact.ref) : nullptr;
  return operation != nullptr && ledger.is_pending(*operation);
}

bool is_overtaken(const Ledger& ledger, const Operation& operation, Event fact) {
  const bool hold_is_spent = ledger.captures.done > 0;
  if (operation.is_reversal() || operation.surplus) return false;
  switch (fact) {
    case Event::action_required:
      return !ledger.holds.is_open(operation);
    case Event::declined:
      return operation.has(Role::success);
    case Event::dispute_won:
    case Event::dispute_lost:
      return !operation.has(role_of(fact));
    case Event::hold_expired:
    case Event::voided:
      return hold_is_spent ||
             ledger.holds.ending != (fact == Event::voided ? ChargeState::voided : ChargeState::hold_expired);
    default:
      return false;
  }
}

// Names what happened to a fact that is now the last entry of `after`.
std::pair<Outcome, Reason> judge_fact(const Ledger& before, const Ledger& after,
                                      const std::vector<Review>& reviews, const Entry& fact) {
  const auto conflict = [](ReviewKind kind) {
    return std::pair(Outcome::conflict, Reason(kind, advice_for(kind)));
  };
  const Operation& operation = *after.operation_with(fact.number);
  const bool changed = before.totals != after.totals;
  const auto is_conflict_here = [&](const Review& review) {
    return is_conflict(review.kind) && review.operation->family == operation.family;
  };
  const bool overrules =
      changed && (role_of(fact.event) == Role::failure || role_of(fact.event) == Role::bad_end);
  if (!overrules && std::ranges::count_if(reviews, is_conflict_here) >
                        std::ranges::count_if(reviews_of(before), is_conflict_here)) {
    const auto own = std::ranges::find_if(reviews, [&](const Review& review) {
      return review.operation == &operation && is_conflict(review.kind);
    });
    return conflict((own != reviews.end() ? own : std::ranges::find_if(reviews, is_conflict_here))->kind);
  }
  const bool reported_before = std::ranges::any_of(operation.entries, [&](const Entry* entry) {
    return entry != &fact && entry->event == fact.event && could_be_same(entry->acquirer, fact.acquirer);
  });
  if (reported_before && !changed) return {Outcome::duplicate, {}};
  if (operation.standing == Standing::beyond_limit) return conflict(ReviewKind::beyond_limit);
  if (operation.standing == Standing::deferred) {
    return {Outcome::deferred,
            {ReasonCode::awaiting_predecessor,
             "Kept. It will be applied when the charge, or the fact that comes before it, arrives."}};
  }
  if (!changed && is_overtaken(after, operation, fact.event))
    return {Outcome::stale, {ReasonCode::overtaken, "Kept, but a later fact has overtaken it."}};
  return {Outcome::applied, {}};
}

// It is news to the feed only if it moves a total.
bool is_bookkeeping(const Entry& entry) {
  return entry.event == Event::accepted || entry.event == Event::released ||
         entry.event == Event::reconciled || entry.event == Event::withheld ||
         entry.event == Event::revised || entry.review == ReviewKind::revised;
}

Decision append(const Charge& charge, const Ledger& before, Entry entry) {
  entry.number = static_cast<EntryNumber>(charge.entries.size()) + 1;
  std::vector<Entry> entries;
  entries.reserve(entry.number);
  entries.assign(charge.entries.begin(), charge.entries.end());
  entries.push_back(entry);
  const Ledger after(charge.terms, entries, charge.attempts);
  const std::vector<Review> reviews = reviews_of(after);

  Decision decision{summary_of(after, reviews)};
  decision.entry = entry;
  if (is_fact(entry.event))
    std::tie(decision.outcome, decision.reason) = judge_fact(before, after, reviews, entries.back());
  if (const Operation* operation = after.operation_with(entry.number)) decision.ref = operation->ref;
  const bool is_change = (decision.outcome == Outcome::applied && !is_bookkeeping(entry)) ||
                         decision.outcome == Outcome::conflict || before.totals != after.totals;
  decision.version = charge.version + (is_change ? 1 : 0);
  decision.work = change_in_work(work_of(before), work_of(after));
  return decision;
}

}  // namespace

Summary summary_of(const Ledger& ledger, std::span<const Review> reviews) {
  Summary summary{.totals = ledger.totals};
  if (!reviews.empty()) summary.review_at = std::ranges::min(reviews, {}, &Review::since).since;
  if (const std::vector<Unreported> unreported = unreported_in(ledger); !unreported.empty()) {
    const Unreported oldest = std::ranges::min(unreported, {}, &Unreported::since);
    summary.unreported_since = oldest.since;
    summary.acquirer = oldest.acquirer;
  }
  return summary;
}

void check_request(const Entry& entry) {
  const std::string_view event = name_of(entry.event);
  if (entry.amount) checked_amount(*entry.amount);
  if (is_fact(entry.event)) {
    if (!entry.ref.empty() || !entry.acquirer_ref.empty()) return;
    throw Error(sqlstate::null_value, concat("the fact ", event, " needs a ref or an acquirer_ref"));
  }
  if (entry.ref.empty()) {
    throw Error(sqlstate::null_value, concat("the command ", event, " needs a ref"),
                "Give each operation a name of your own, and use the same one when you retry it.");
  }
  if (entry.ref.starts_with(reversal_prefix)) {
    throw Error(sqlstate::invalid_value,
                concat("a command's ref can't begin with \"", reversal_prefix, "\""));
  }
  if ((entry.event == Event::refund || entry.event == Event::adjust) && !entry.amount)
    throw Error(sqlstate::null_value, concat("the command ", event, " needs an amount"));
}

Decision decide(const Charge& charge, const Request& request) {
  Entry entry = request.entry;
  entry.amount_stated = entry.amount.has_value();
  // Until it is created, a charge's facts all wait, and so call for nothing.
  const Ledger ledger(entry.event == Event::created ? std::nullopt : charge.terms, charge.entries,
                      charge.attempts);
  const auto unchanged = [&](Outcome outcome, Reason reason = {}) {
    Decision decision{{.totals = ledger.totals}, outcome, std::move(reason)};
    decision.version = charge.version;
    return decision;
  };

  if (role_of(entry.event) != Role::command) {
    const bool may_recur = entry.event == Event::resolved || entry.event == Event::escalated ||
                           entry.event == Event::withheld || entry.event == Event::revised ||
                           ends_the_calls(ledger, entry);
    if (may_recur ||
        std::ranges::none_of(charge.entries, [&](const Entry& other) { return same_fact(other, entry); }))
      return append(charge, ledger, entry);
    Decision repeat = unchanged(Outcome::duplicate);
    repeat.ref = entry.ref;
    return repeat;
  }

  if (!charge.terms) {
    return unchanged(Outcome::rejected, {ReasonCode::no_such_charge,
                                         "There is no such charge. Check its scope and id, or create it."});
  }
  if (const std::optional<bool> same = repeats_earlier(ledger, entry)) {
    if (*same) return unchanged(Outcome::duplicate);
    return unchanged(
        Outcome::rejected,
        {ReasonCode::ref_reused, "This ref already names an operation with other values. Use a new ref."});
  }
  if (entry.ref.starts_with(reversal_prefix)) return append(charge, ledger, entry);
  complete_command(ledger, entry);
  Reason objection = objection_to(ledger, request, entry, charge.version);
  return objection.empty() ? append(charge, ledger, entry)
                           : unchanged(Outcome::rejected, std::move(objection));
}

}  // namespace idem
