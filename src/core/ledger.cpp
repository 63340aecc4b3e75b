#include "core/ledger.h"

namespace idem {
namespace {

// Any number of absurd facts must not overflow. A sum this large is past every limit anyway.
void add(Money& sum, Money amount) { sum = std::min(sum + amount, 1000 * largest_amount); }

bool is_plain_capture(const Operation& operation) {
  return operation.family == Family::capture &&
         (operation.entries.empty() || !operation.entries.front()->mismatched);
}

}  // namespace

bool is_contradicted(const Operation& operation) {
  if (operation.family == Family::authorization || operation.family == Family::dispute) return false;
  return operation.has(Role::failure) && (operation.has(Role::success) || operation.has(Role::good_end));
}

Ledger::Ledger(const std::optional<Terms>& charge_terms, std::span<const Entry> entries,
               std::span<const Attempt> attempts)
    : terms(charge_terms.value_or(Terms{})), operations(group_operations(charge_terms, entries, attempts)) {
  if (terms.auto_capture && std::ranges::none_of(operations, is_plain_capture)) {
    operations.emplace_back().family = Family::capture;
  }
  holds = find_holds(terms, operations);
  totals.authorized = holds.own ? holds.own->amount : 0;
  if (terms.auto_capture) add_automatic_capture();

  // The ceilings are the most that a later fact could make room for.
  captures = tally(Family::capture, totals.authorized, holds.own ? totals.authorized : terms.amount);
  const bool may_capture_more = !holds.own || !captures.has_final;  // A capture can outrun a void or expiry.
  const Money capture_ceiling = may_capture_more ? terms.amount : std::min(terms.amount, captures.taken());
  refunds = tally(Family::refund, captures.done, capture_ceiling);
  count_disputes();

  totals.captured = captures.done;
  totals.refunded = refunds.done;
  totals.refund_pending = refunds.pending;
  totals.state = state();
}

// The approval is its success. Capture facts only confirm it, or contradict it.
void Ledger::add_automatic_capture() {
  const auto capture = std::ranges::find_if(operations, is_plain_capture);
  if (!holds.own) {
    // It is last, so nothing that points at the others moves.
    if (capture->entries.empty()) operations.erase(capture);
    return;
  }
  const bool reported = std::ranges::any_of(
      capture->entries, [](const Entry* entry) { return entry->event == Event::captured && entry->amount; });
  capture->amounts_differ = capture->amounts_differ || (reported && capture->amount != totals.authorized);
  capture->amount = capture->most = totals.authorized;
  capture->final = true;
  if (capture->acquirer.empty()) capture->acquirer = holds.own->acquirer;
  if (!capture->confirmed) capture->add(Role::success);
}

Tally Ledger::tally(Family family, Money limit, Money ceiling) {
  Tally sum;
  Money awaiting_room = 0;
  for (Operation& operation : operations) {
    if (operation.family != family) continue;
    if (operation.has(Role::failure)) {
      if (is_contradicted(operation)) add(sum.doubtful, operation.amount);
      continue;
    }
    if (!operation.has(Role::success) && operation.has_ended() && operation.standing == Standing::counted)
      operation.standing = Standing::deferred;
    if (!operation.has(Role::success) && operation.command != nullptr) {
      add(sum.pending, operation.amount);
      sum.has_final = sum.has_final || operation.final;
      continue;
    }
    if (operation.standing == Standing::counted && !operation.confirmed &&
        sum.done + operation.amount > limit) {
      add(awaiting_room, operation.amount);
      operation.standing = sum.done + awaiting_room <= ceiling ? Standing::deferred : Standing::beyond_limit;
    }
    if (operation.standing != Standing::counted) {
      add(sum.doubtful, operation.amount);
      continue;
    }
    add(sum.done, operation.amount);
    // A larger amount that was asked for, or reported, may yet turn out to be what moved.
    if (!operation.confirmed) add(sum.doubtful, operation.most - operation.amount);
    sum.has_final = sum.has_final || operation.final;
    settlement_failed_ = settlement_failed_ || operation.has(Role::bad_end);
    if (operation.has(Role::good_end) && !operation.has(Role::bad_end)) add(totals.settled, operation.amount);
  }
  return sum;
}

void Ledger::count_disputes() {
  for (Operation& operation : operations) {
    if (operation.family != Family::dispute) continue;
    if (operation.standing == Standing::counted && !operation.confirmed) {
      if (captures.done == 0 || !operation.has(Role::success)) operation.standing = Standing::deferred;
      if (operation.amount > terms.amount) operation.standing = Standing::beyond_limit;
    }
    const bool won = operation.has(Role::good_end) && !operation.has(Role::bad_end);
    if (!won) add(disputed, operation.amount);
    if (operation.standing != Standing::counted) continue;
    dispute_open_ = dispute_open_ || !operation.has_ended();
    dispute_lost_ = dispute_lost_ || operation.has(Role::bad_end);
  }
}

ChargeState Ledger::state() const {
  using enum ChargeState;
  if (dispute_open_) return disputed;
  if (dispute_lost_) return charged_back;
  if (refunds.pending > 0) return refund_pending;
  if (captures.pending > 0) return capture_pending;
  if (refunds.done > 0) return refunds.done >= captures.done ? refunded : partially_refunded;
  if (settlement_failed_) return settlement_failed;
  if (captures.done > 0) {
    if (totals.settled >= captures.done) return settled;
    return has_live_hold() && !captures.has_final && captures.done < totals.authorized ? partially_captured
                                                                                       : captured;
  }
  if (holds.ending) return *holds.ending;
  if (holds.pending_void != nullptr) return void_requested;
  if (has_live_hold()) return authorized;
  if (std::ranges::any_of(holds.open, [](const Operation* open) { return open->has(Role::notice); }))
    return action_required;
  return holds.open.empty() ? created : authorization_pending;
}

Money Ledger::capturable() const {
  if (!has_live_hold() || captures.has_final || holds.pending_void != nullptr || terms.auto_capture) return 0;
  return std::max<Money>(0, totals.authorized - captures.taken());
}

Money Ledger::refundable() const { return std::max<Money>(0, captures.done - refunds.taken() - disputed); }

const Operation* Ledger::operation_with(EntryNumber entry) const {
  const auto found =
      std::ranges::find_if(operations, [&](const Operation& other) { return other.contains(entry); });
  return found == operations.end() ? nullptr : &*found;
}

const Operation* Ledger::commanded(std::string_view ref) const {
  const auto found = std::ranges::find_if(operations, [&](const Operation& other) {
    return other.command != nullptr && other.command->ref == ref;
  });
  return found == operations.end() ? nullptr : &*found;
}

bool Ledger::is_pending(const Operation& operation) const {
  if (operation.command == nullptr || !operation.unanswered()) return false;
  if (operation.family == Family::authorization) return holds.is_open(operation);
  if (operation.family != Family::void_ || is_reversal(operation)) return true;
  return &operation == holds.pending_void && captures.done == 0;
}

bool Ledger::is_unsettled(const Operation& operation) const {
  return is_pending(operation) ||
         (operation.family == Family::authorization && operation.has(Role::success) &&
          operation.call.unresolved() && !(operation.escalated && operation.reviewed));
}

std::vector<std::string> Ledger::work() const {
  std::vector<std::string> refs;
  for (const Operation& operation : operations) {
    if (is_unsettled(operation) && !operation.escalated) refs.emplace_back(operation.ref);
  }
  for (const Hold& hold : holds.surplus) {
    if (std::string ref = reversal_ref(hold); commanded(ref) == nullptr) refs.push_back(std::move(ref));
  }
  std::ranges::sort(refs);
  return refs;
}

std::string_view Ledger::status_of(const Operation& operation) const {
  if (operation.standing == Standing::beyond_limit || is_contradicted(operation)) return "conflict";
  if (is_pending(operation) && operation.call.is_unknown()) return "unknown";
  if (is_pending(operation)) return operation.has(Role::notice) ? "action_required" : "pending";
  if (operation.standing == Standing::deferred) return "deferred";
  for (const Role role : {Role::bad_end, Role::good_end, Role::success, Role::failure}) {
    if (operation.has(role)) return name_of(event_of(operation.family, role).value());
  }
  return operation.command == nullptr && holds.is_open(operation) ? "action_required" : "cancelled";
}

}  // namespace idem
