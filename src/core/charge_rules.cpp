#include "core/charge_rules.h"

#include <tuple>

#include "core/reviews.h"
#include "core/settlement_rules.h"

namespace idem {
namespace {

// Why a command can't be accepted, in words for a support agent. Empty if it can.
using Objection = std::string;

Objection object_to_authorize(const Ledger& ledger, const Entry& command) {
  if (ledger.captures.taken() > 0)
    return "This charge is already paid, or being paid. Create a new charge to take more.";
  const bool doubtful = std::ranges::any_of(ledger.operations, [](const Operation& operation) {
    return operation.family == Family::authorization && operation.has(Role::success) &&
           operation.standing != Standing::counted;
  });
  if (ledger.has_live_hold() || doubtful)
    return "This charge is already authorized. Capture it, or void it first.";
  if (!ledger.holds.open.empty()) {
    return "An earlier authorization has no final answer yet, and may have succeeded. Wait for it; do not "
           "pay again.";
  }
  if (command.amount > ledger.terms.amount)
    return concat("The charge is for ", ledger.terms.amount, ". Authorize no more.");
  return {};
}

Objection object_to_capture(const Ledger& ledger, const Entry& command) {
  if (ledger.terms.auto_capture)
    return "This charge is captured automatically when it is authorized. Do nothing.";
  if (!ledger.holds.own && !ledger.holds.open.empty())
    return "The authorization has no answer yet. Wait for it.";
  if (!ledger.has_live_hold() && ledger.captures.taken() == 0)
    return "There is no hold to capture. Authorize first.";
  if (ledger.holds.pending_void != nullptr)
    return "A void has been requested. Capture only if that void fails.";
  if (ledger.capturable() == 0) {
    return "Nothing is left to capture: the rest of the hold is released, or taken by a capture that is "
           "pending or "
           "under review. Wait for that, or create a new charge.";
  }
  if (command.amount > ledger.capturable())
    return concat("Only ", ledger.capturable(), " is left to capture. Ask for no more.");
  return {};
}

Objection object_to_void(const Ledger& ledger, const Entry& command) {
  if (ledger.captures.done > 0)
    return "Money has been captured, so it can't be voided. Use a refund instead.";
  if (ledger.captures.taken() > 0)
    return "A capture is pending or under review. Wait for it, then refund if it succeeds.";
  if (ledger.holds.pending_void != nullptr) return "A void has already been requested. Wait for its answer.";
  if (!ledger.has_live_hold() && ledger.holds.open.empty()) return "There is no hold to void. Do nothing.";
  if (command.amount_stated &&
      command.amount != (ledger.has_live_hold() ? ledger.totals.authorized : ledger.terms.amount)) {
    return "A void releases the whole hold. To keep a part, capture that part instead.";
  }
  return {};
}

Objection object_to_refund(const Ledger& ledger, const Entry& command) {
  if (command.amount <= ledger.refundable()) return {};
  if (ledger.captures.done == 0) {
    return ledger.captures.taken() > 0
               ? "The capture is pending or under review. Wait for it, then refund."
               : "Nothing has been captured, so there is nothing to refund. Void any hold instead.";
  }
  return concat("Only ", ledger.refundable(), " can be refunded: of ", ledger.captures.done, " captured, ",
                ledger.refunds.done, " is refunded, ", ledger.refunds.pending, " is being refunded, ",
                ledger.refunds.doubtful, " is under review and ", ledger.disputed,
                " is disputed. Ask for no more.");
}

// Fixes the amount, and the authorization that the command acts on.
void complete_command(const Ledger& ledger, Entry& command) {
  const bool has_hold = command.event == Event::void_ ? ledger.has_live_hold() : ledger.holds.own.has_value();
  if (command.event != Event::authorize && has_hold) command.parent = ledger.holds.own->approval->number;
  if (command.event == Event::void_ && !has_hold && !ledger.holds.open.empty()) {
    command.parent = ledger.holds.open.front()->first_entry();
  }
  if (command.amount) return;
  if (command.event == Event::capture) command.amount = ledger.capturable();
  if (command.event == Event::void_ && has_hold) command.amount = ledger.totals.authorized;
  if (!command.amount) command.amount = ledger.terms.amount;
}

Objection object_to(const Ledger& ledger, const Request& request, const Entry& command,
                    std::int64_t version) {
  const ChargeState state = ledger.totals.state;
  if (request.expected_state.value_or(state) != state ||
      request.expected_version.value_or(version) != version) {
    return concat("The charge has changed: it is ", name_of(state), ", at version ", version,
                  ". Look at it again.");
  }
  if (ledger.operations.size() >= most_operations) {
    throw Error(sqlstate::limit_exceeded,
                concat("a charge can have at most ", most_operations, " operations"));
  }
  if (command.event == Event::authorize) {
    const Objection objection = object_to_authorize(ledger, command);
    return objection.empty() && request.overloaded ? "overloaded" : objection;
  }
  if (command.event == Event::capture) return object_to_capture(ledger, command);
  return command.event == Event::void_ ? object_to_void(ledger, command) : object_to_refund(ledger, command);
}

// A command whose ref is taken: by an earlier command, or by facts that came first. Nothing if it is free.
std::optional<bool> repeats_earlier(const Ledger& ledger, const Entry& command) {
  if (const Operation* earlier = ledger.commanded(command.ref)) {
    const Entry& first = *earlier->command;
    const bool same_amount = command.amount ? command.amount == first.amount
                                            : !first.amount_stated || first.amount == ledger.terms.amount;
    return first.event == command.event && same_amount && first.acquirer == command.acquirer &&
           (first.final == command.final || command.event != Event::capture);
  }
  for (const Operation& operation : ledger.operations) {
    if (operation.family == family_of(command.event) &&
        std::ranges::count(operation.entries, command.ref, &Entry::ref) != 0) {
      return command.amount.value_or(operation.amount) == operation.amount;
    }
  }
  return {};
}

bool same_fact(const Entry& one, const Entry& other) {
  const auto content = [](const Entry& entry) {
    return std::tie(entry.event, entry.ref, entry.acquirer, entry.acquirer_ref, entry.amount, entry.final,
                    entry.parent, entry.mismatched);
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
  if (is_reversal(operation)) return false;
  switch (fact) {
    case Event::action_required:
      return !ledger.holds.is_open(operation);
    case Event::declined:
      return operation.has(Role::success);
    case Event::dispute_won:
      return operation.has(Role::bad_end);
    case Event::hold_expired:
    case Event::voided:
      return hold_is_spent ||
             ledger.holds.ending != (fact == Event::voided ? ChargeState::voided : ChargeState::hold_expired);
    default:
      return false;
  }
}

// Names what happened to a fact that is now the last entry of `after`.
std::pair<Outcome, std::string_view> judge_fact(const Ledger& before, const Ledger& after,
                                                const std::vector<Review>& reviews, const Entry& fact) {
  const Operation& operation = *after.operation_with(fact.number);
  const bool changed = before.totals != after.totals;
  const auto is_conflict_here = [&](const Review& review) {
    return is_conflict(review.kind) && review.operation->family == operation.family;
  };
  const bool overrules =
      changed && (role_of(fact.event) == Role::failure || role_of(fact.event) == Role::bad_end);
  if (!overrules && std::ranges::count_if(reviews, is_conflict_here) >
                        std::ranges::count_if(reviews_of(before), is_conflict_here)) {
    const auto own = std::ranges::find(reviews, &operation, &Review::operation);
    return {Outcome::conflict, advice_for(own != reviews.end() ? own->kind : ReviewKind::beyond_limit)};
  }
  const bool reported_before = std::ranges::any_of(operation.entries, [&](const Entry* entry) {
    const bool elsewhere =
        !entry->acquirer.empty() && !fact.acquirer.empty() && entry->acquirer != fact.acquirer;
    return entry != &fact && entry->event == fact.event && !elsewhere;
  });
  if (reported_before && !changed) return {Outcome::duplicate, {}};
  if (operation.standing == Standing::beyond_limit)
    return {Outcome::conflict, advice_for(ReviewKind::beyond_limit)};
  if (operation.standing == Standing::deferred) {
    return {Outcome::deferred,
            "Kept. It will be applied when the charge, or the fact that comes before it, arrives."};
  }
  if (!changed && is_overtaken(after, operation, fact.event))
    return {Outcome::stale, "Kept, but a later fact has overtaken it."};
  return {Outcome::applied, {}};
}

bool is_bookkeeping(Event event) {
  return event == Event::accepted || event == Event::released || event == Event::reconciled;
}

Decision append(const Charge& charge, const Ledger& before, Entry entry) {
  entry.number = static_cast<EntryNumber>(charge.entries.size()) + 1;
  // The feed orders a charge's changes by time, so time must not stand still or step back.
  if (!charge.entries.empty()) entry.at = std::max(entry.at, charge.entries.back().at + Duration{1});
  std::vector<Entry> entries;
  entries.reserve(entry.number);
  entries.assign(charge.entries.begin(), charge.entries.end());
  entries.push_back(entry);
  const Ledger after(charge.terms, entries, charge.attempts);
  const std::vector<Review> reviews = reviews_of(after);

  Decision decision{.entry = entry, .totals = after.totals};
  if (is_fact(entry.event))
    std::tie(decision.outcome, decision.reason) = judge_fact(before, after, reviews, entries.back());
  if (const Operation* operation = after.operation_with(entry.number)) decision.ref = operation->ref;
  const bool is_change = (decision.outcome == Outcome::applied && !is_bookkeeping(entry.event)) ||
                         decision.outcome == Outcome::conflict || before.totals != after.totals;
  decision.version = charge.version + (is_change ? 1 : 0);
  if (!reviews.empty()) decision.review_at = std::ranges::min(reviews, {}, &Review::since).since;
  if (const std::vector<Unreported> unreported = unreported_in(after); !unreported.empty()) {
    const Unreported oldest = std::ranges::min(unreported, {}, &Unreported::since);
    decision.unreported_since = oldest.since;
    decision.acquirer = oldest.acquirer;
  }
  const std::vector<std::string> work_before = before.work();
  const std::vector<std::string> work_after = after.work();
  std::ranges::set_difference(work_after, work_before, std::back_inserter(decision.opened));
  std::ranges::set_difference(work_before, work_after, std::back_inserter(decision.closed));
  return decision;
}

}  // namespace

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
  if (entry.event == Event::refund && !entry.amount)
    throw Error(sqlstate::null_value, "the command refund needs an amount");
}

Decision decide(const Charge& charge, const Request& request) {
  const Ledger ledger(charge);
  const auto unchanged = [&](Outcome outcome, std::string reason = {}) {
    return Decision{
        .outcome = outcome, .reason = std::move(reason), .totals = ledger.totals, .version = charge.version};
  };
  Entry entry = request.entry;
  entry.amount_stated = entry.amount.has_value();

  if (role_of(entry.event) != Role::command) {
    const bool seen =
        entry.event != Event::resolved && entry.event != Event::escalated && !ends_the_calls(ledger, entry) &&
        std::ranges::any_of(charge.entries, [&](const Entry& other) { return same_fact(other, entry); });
    if (!seen) return append(charge, ledger, entry);
    Decision repeat = unchanged(Outcome::duplicate);
    repeat.ref = entry.ref;
    return repeat;
  }

  if (!charge.terms)
    return unchanged(Outcome::rejected, "There is no such charge. Check its scope and id, or create it.");
  if (const std::optional<bool> same = repeats_earlier(ledger, entry)) {
    return *same ? unchanged(Outcome::duplicate)
                 : unchanged(Outcome::rejected,
                             "This ref already names an operation with other values. Use a new ref.");
  }
  if (entry.ref.starts_with(reversal_prefix)) return append(charge, ledger, entry);
  complete_command(ledger, entry);
  Objection objection = object_to(ledger, request, entry, charge.version);
  return objection.empty() ? append(charge, ledger, entry)
                           : unchanged(Outcome::rejected, std::move(objection));
}

Entry resolution_of(const Charge& charge, EntryNumber review_id, std::optional<Event> verdict) {
  const Ledger ledger(charge);
  const std::vector<Review> reviews = reviews_of(ledger);
  auto review = std::ranges::find(reviews, review_id, &Review::id);
  if (review == reviews.end()) {
    throw Error(sqlstate::no_such_thing, concat("this charge has no open review ", review_id),
                "It may have been resolved or explained meanwhile. Look in idempotency.reviews.");
  }
  const Operation& operation = *review->operation;
  const bool about_surplus = review->kind == ReviewKind::surplus_approval;
  // One acquirer has approved, and the doubt is about another. `declined` would erase that approval.
  const bool about_second_call = review->kind == ReviewKind::calls_exhausted && operation.has(Role::success);
  const auto fits = [&](Event event) {
    if (about_surplus) return event == Event::voided;
    if (about_second_call) return event == Event::authorized;
    return is_fact(event) && role_of(event) != Role::notice && family_of(event) == operation.family;
  };
  const bool reserves_money =
      is_contradicted(operation) || ledger.is_pending(operation) ||
      (review->kind == ReviewKind::beyond_limit && operation.family != Family::dispute);
  if (verdict || (reserves_money && !about_surplus)) {
    parse_name<Event>(verdict ? name_of(*verdict) : "NULL", "what_happened, for this review,", fits);
  }
  Entry entry{.event = Event::resolved, .ref = operation.ref, .parent = review_id, .verdict = verdict};
  if (about_surplus || about_second_call || review->kind == ReviewKind::hold_lapsing) {
    entry.acquirer = review->acquirer;
    entry.acquirer_ref = review->acquirer_ref;
  }
  return entry;
}

}  // namespace idem
