#include "simulator/auditor.h"

#include <algorithm>
#include <functional>

namespace simulator {
namespace {

using std::ranges::all_of;
using std::ranges::any_of;
using std::ranges::count_if;

struct Case {
  const Order& order;
  const Book& approved;
  const RecordedCharge& charge;
  const Counts& announced;
};

auto of_kind(const char* kind) {
  return [kind](const Entry& entry) { return entry.request.kind == kind; };
}

template <class Filter>
std::int64_t total(const Book& book, Filter filter) {
  std::int64_t sum = 0;
  for (const Entry& entry : book) sum += std::invoke(filter, entry) ? entry.request.amount : 0;
  return sum;
}

bool charged_twice(const Case& c) {
  return count_if(c.approved, of_kind("authorization")) > 1 || count_if(c.approved, &Entry::takes_money) > 1;
}

bool refunded_twice(const Case& c) {
  std::set<std::int64_t> amounts;
  return any_of(c.approved, [&](const Entry& entry) {
    return entry.request.kind == "refund" && !amounts.insert(entry.request.amount).second;
  });
}

bool was_asked_for(const Order& order, const Request& request) {
  if (request.currency != order.currency) return false;
  if (request.kind == "authorization")
    return request.amount == order.amount && request.auto_capture == order.auto_capture;
  return any_of(order.commands, [&](const Command& command) {
    return command.event == request.kind && command.amount.value_or(request.amount) == request.amount;
  });
}

bool moved_unasked(const Case& c) {
  return count_if(c.approved, of_kind("void")) > 1 ||
         any_of(c.approved, [&](const Entry& entry) { return !was_asked_for(c.order, entry.request); });
}

bool misdirected(const Case& c) {
  return any_of(c.approved, [&](const Entry& entry) {
    return entry.request.kind != "authorization" && !any_of(c.approved, [&](const Entry& payment) {
             return payment.request.kind == "authorization" && payment.acquirer == entry.acquirer &&
                    payment.reference == entry.request.payment_ref;
           });
  });
}

bool matches(const RecordedOperation& operation, const Entry& entry) {
  if (operation.provider_key != entry.request.provider_key || operation.kind != entry.request.kind)
    return false;
  if (!operation.succeeded()) return operation.in_review;
  return operation.acquirer == entry.acquirer && operation.acquirer_ref == entry.reference;
}

bool unrecorded(const Case& c) {
  return any_of(c.approved, [&](const Entry& entry) {
    return !any_of(c.charge.operations, [&](const auto& operation) { return matches(operation, entry); });
  });
}

bool invented(const Case& c) {
  return any_of(c.charge.operations, [&](const RecordedOperation& operation) {
    return operation.succeeded() &&
           !any_of(c.approved, [&](const Entry& entry) { return matches(operation, entry); });
  });
}

// No review excuses an operation that a webhook has answered.
bool webhook_ignored(const Case& c) {
  return any_of(c.approved, [&](const Entry& entry) {
    return c.announced.contains(entry.id()) && !any_of(c.charge.operations, [&](const auto& operation) {
             return operation.succeeded() && matches(operation, entry);
           });
  });
}

bool left_open(const Case& c) {
  return !c.order.finished || any_of(c.charge.operations, [](const RecordedOperation& operation) {
    return !operation.succeeded() && !operation.failed() && !operation.in_review;
  });
}

bool lost(const Case& c) {
  const auto& operations = c.charge.operations;
  const bool went_well = !c.order.left_to_review && all_of(operations, &RecordedOperation::succeeded);
  return operations.size() < 1 + (went_well ? c.order.commands.size() : c.order.accepted_refs.size());
}

// Under review the database may be behind the books, but never ahead, and a refund in doubt stays reserved.
bool totals_differ(const Case& c) {
  const bool in_doubt = any_of(c.charge.operations, &RecordedOperation::in_review);
  const auto differs = [&](std::int64_t ours, std::int64_t theirs) {
    return in_doubt ? ours > theirs : ours != theirs;
  };
  const std::int64_t refunded = total(c.approved, of_kind("refund"));
  return differs(c.charge.authorized, total(c.approved, of_kind("authorization"))) ||
         differs(c.charge.captured, total(c.approved, &Entry::takes_money)) ||
         differs(c.charge.refunded, refunded) ||
         differs(refunded, c.charge.refunded + c.charge.refund_pending);
}

bool misinformed(const Case& c) {
  return c.order.told_approved == !any_of(c.approved, of_kind("authorization"));
}

const std::map<std::string, bool (*)(const Case&)> checks = {
    {"double charge", charged_twice},
    {"double refund", refunded_twice},
    {"booked, but not asked for", moved_unasked},
    {"sent to the wrong payment", misdirected},
    {"booked, but not recorded", unrecorded},
    {"recorded, but not booked", invented},
    {"open without a review", left_open},
    {"announced, but not recorded", webhook_ignored},
    {"lost", lost},
    {"totals differ", totals_differ},
    {"customer told wrongly", misinformed},
};

}  // namespace

Findings audit(const std::deque<Order>& orders, const Book& books, const Counts& announced,
               const Records& records) {
  std::unordered_map<std::string, Book> approved;
  for (const Entry& entry : books)
    if (entry.approved()) approved[entry.request.charge_id].push_back(entry);

  const RecordedCharge missing;
  Findings findings;
  for (const Order& order : orders) {
    const auto found = records.find(order.id);
    const Case examined{order, approved[order.id], found == records.end() ? missing : found->second,
                        announced};
    for (const auto& [name, has_fault] : checks) {
      std::set<std::string>& faulty = findings[name];
      if (has_fault(examined)) faulty.insert(order.id);
    }
  }
  return findings;
}

}  // namespace simulator
