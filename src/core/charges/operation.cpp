#include "core/charges/operation.h"

#include <set>
#include <tuple>

#include "core/base/reasons.h"

namespace idem {
namespace {

void apply_verdict(Operation& operation, const Entry& entry) {
  if (family_of(*entry.verdict) != operation.family && !operation.is_reversal())
    return;  // It is about a hold.
  const Role role = role_of(*entry.verdict);
  operation.verdict = &entry;
  operation.add(role);
  operation.drop(role == Role::failure ? Role::success : Role::failure);
  if (role != Role::failure) operation.add(Role::success);
  if (role != Role::good_end && role != Role::success) operation.drop(Role::good_end);
  if (role != Role::bad_end && role != Role::success) operation.drop(Role::bad_end);
}

void read_entry(Operation& operation, const Entry& entry, bool has_new_amount) {
  if (entry.event == Event::resolved) {
    if (!entry.review || is_about_one_operation(*entry.review)) {
      operation.reviewed = true;
      operation.calls_closed = operation.escalated;
    }
    if (entry.verdict) apply_verdict(operation, entry);
    return;
  }
  const Role role = role_of(entry.event);
  if (role == Role::command) operation.command = &entry;
  if (entry.event == Event::withheld) operation.withheld = &entry;
  if (entry.event == Event::escalated) operation.escalated = true;
  if (entry.event == Event::escalated || (is_fact(entry.event) && (!operation.has(role) || has_new_amount))) {
    operation.news = &entry;
    operation.reviewed = false;
  }
  operation.add(role);
  // With no hold to change, an adjustment needs no acquirer's answer.
  if (entry.event == Event::adjust && !entry.parent) operation.add(Role::success);
  if (operation.ref.empty() || role == Role::command) operation.ref = entry.ref;
  operation.final = operation.command != nullptr ? operation.command->final : operation.final && entry.final;
}

// A success names the acquirer that matters, after a failover. The order of arrival must not decide.
std::string_view best_name(const Operation& operation, std::string_view Entry::*name) {
  const Entry* best = std::ranges::min(operation.entries, {}, [&](const Entry* entry) {
    return std::tuple((entry->*name).empty(), role_of(entry->event) != Role::success,
                      entry != operation.command, entry->acquirer_ref.empty(), entry->acquirer.empty(),
                      entry->acquirer, entry->acquirer_ref);
  });
  return best->*name;
}

// An authorization is declined only when every attempt is.
void follow_calls(Operation& operation, std::span<const Attempt> attempts) {
  operation.call = call_of(*operation.command, operation.entries, attempts);
  const bool still_trying = operation.call.unresolved() || operation.call.state == CallState::clear;
  if (!still_trying || operation.has(Role::success)) return;
  operation.drop(Role::failure);
  if (operation.acquirer == operation.call.acquirer()) return;
  operation.acquirer = operation.call.acquirer();
  operation.acquirer_ref = {};
  for (const Entry* entry : operation.entries) {
    const bool is_there = entry->acquirer.empty() ? entry->at >= operation.call.latest.front().began_at
                                                  : entry->acquirer == operation.acquirer;
    if (is_there) operation.acquirer_ref = std::max(operation.acquirer_ref, entry->acquirer_ref);
  }
}

// Of differing reports the least counts, so that a wild one can't push counted money past a limit. An amount
// that a person states replaces all that were reported before.
void settle_amount(Operation& operation) {
  Money expected = operation.command != nullptr ? operation.command->amount.value() : 0;
  Money mentioned = 0;
  bool stated = false;
  std::set<Money> reported, overruled;
  for (const Entry* entry : operation.entries) {
    if (entry->verdict && entry->amount) {
      expected = *entry->amount;
      stated = true;
      overruled.merge(reported);
      reported.clear();
    }
    if (!is_fact(entry->event)) continue;
    operation.mismatched = operation.mismatched || entry->mismatched;
    mentioned = std::max(mentioned, entry->amount.value_or(0));
    const Money amount = entry->amount.value_or(expected);
    if (role_of(entry->event) == Role::success && amount > 0 && !entry->mismatched &&
        !overruled.contains(amount))
      reported.insert(amount);
  }
  operation.mismatched =
      operation.mismatched &&
      std::ranges::none_of(operation.entries, [](const Entry* entry) { return converts(*entry); });
  if (stated) reported.insert(expected);
  operation.amount = !reported.empty() ? *reported.begin() : expected > 0 ? expected : mentioned;
  operation.most = std::max({expected, operation.amount, reported.empty() ? 0 : *reported.rbegin()});
  operation.amount_known = operation.amount > 0;
  operation.amounts_differ =
      operation.amount != operation.most || (expected > 0 && expected != operation.amount);
}

bool is_later(const Entry* one, const Entry* other) {
  if (one->stage && other->stage && one->stage != other->stage) return one->stage > other->stage;
  return one->occurred_at && other->occurred_at && one->occurred_at > other->occurred_at;
}

// Of a dispute's two outcomes, one stands if the vendor puts it after every report of the other. Nothing
// stands over a person's verdict: a report that comes afterwards and differs needs that person again.
void order_outcomes(Operation& dispute) {
  std::vector<const Entry*> wins, losses;
  for (const Entry* entry : dispute.entries) {
    if (entry->verdict == Event::dispute_won || entry->verdict == Event::dispute_lost) return;
    if (entry->event == Event::dispute_won) wins.push_back(entry);
    if (entry->event == Event::dispute_lost) losses.push_back(entry);
  }
  const auto overtake = [](const auto& later, const auto& earlier) {
    return std::ranges::all_of(earlier, [&](const Entry* old) {
      return std::ranges::any_of(later, [&](const Entry* entry) { return is_later(entry, old); });
    });
  };
  if (overtake(wins, losses)) return dispute.drop(Role::bad_end);
  if (overtake(losses, wins)) dispute.drop(Role::good_end);
}

}  // namespace

bool Operation::contains(EntryNumber number) const {
  return std::ranges::any_of(entries, [&](const Entry* entry) { return entry->number == number; });
}

bool Operation::involves_money() const {
  if (family == Family::void_) return false;
  if (family == Family::authorization) return has(Role::success) && !has(Role::bad_end);
  if (family == Family::dispute) return has(Role::bad_end) || !has(Role::good_end);
  return has(Role::success) || has_ended();
}

bool Operation::is_contradicted() const {
  if (family == Family::authorization) return false;
  if (family == Family::dispute) return has(Role::good_end) && has(Role::bad_end);
  return has(Role::failure) && (has(Role::success) || has(Role::good_end));
}

bool is_our_own_decline(const Entry& entry) {
  const auto is = [&](ReasonCode why) { return entry.response_code == name_of(why); };
  return entry.event == Event::declined && entry.acquirer.empty() &&
         (is(ReasonCode::no_acquirer) || is(ReasonCode::not_sent) || is(ReasonCode::cancelled));
}

std::vector<const Entry*> approvals_of(const Operation& authorization) {
  std::vector<const Entry*> approvals;
  for (const Entry* entry : authorization.entries) {
    const auto is_meant = [&](const Entry* approval) {
      return could_be_same(entry->acquirer, approval->acquirer) &&
             could_be_same(entry->acquirer_ref, approval->acquirer_ref);
    };
    if (entry->verdict == Event::declined) std::erase_if(approvals, is_meant);
    if (entry->event == Event::authorized || entry->verdict == Event::authorized ||
        (entry->verdict == Event::hold_expired && std::ranges::none_of(approvals, is_meant))) {
      approvals.push_back(entry);
    }
  }
  return approvals;
}

Operation read_operation(EntryGroup group, std::span<const Attempt> attempts) {
  Operation operation;
  operation.family = group.family;
  operation.entries = std::move(group.entries);
  if (operation.entries.empty()) return operation;
  std::set<Money> amounts;
  for (const Entry* entry : operation.entries)
    read_entry(operation, *entry, entry->amount && amounts.insert(*entry->amount).second);
  // A verdict on one acquirer's approval leaves another's alone.
  if (operation.family == Family::authorization && operation.verdict != nullptr &&
      !approvals_of(operation).empty())
    operation.add(Role::success);
  if (operation.family == Family::dispute && operation.is_contradicted()) order_outcomes(operation);
  operation.acquirer = best_name(operation, &Entry::acquirer);
  operation.acquirer_ref = best_name(operation, &Entry::acquirer_ref);
  if (operation.command != nullptr) follow_calls(operation, attempts);
  settle_amount(operation);
  if (operation.mismatched) operation.standing = Standing::beyond_limit;
  return operation;
}

bool is_resolved(const Operation& operation, ReviewKind kind, const Entry& cause) {
  return std::ranges::any_of(operation.entries, [&](const Entry* entry) {
    return entry->review == kind && entry->number >= cause.number;
  });
}

void absorb(Operation& operation, const Operation& other) {
  EntryGroup group{operation.family, {}};
  std::ranges::merge(operation.entries, other.entries, std::back_inserter(group.entries), {}, &Entry::number,
                     &Entry::number);
  operation = read_operation(std::move(group), operation.call.attempts);
}

}  // namespace idem
