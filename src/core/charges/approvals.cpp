#include "core/charges/approvals.h"

#include <map>
#include <set>
#include <tuple>

namespace idem {
namespace {

bool is_about(const Entry& entry, const Hold& hold) {
  return could_be_same(entry.acquirer, hold.acquirer) &&
         (could_be_same(entry.acquirer_ref, hold.acquirer_ref) || hold.goes_by(entry.acquirer_ref));
}

// Within one operation, a vague report joins an approval instead of standing as another. So the fullest come
// first.
std::vector<Hold> holds_of(const Operation& operation, bool auto_capture) {
  std::vector<const Entry*> reports = approvals_of(operation);
  std::ranges::sort(reports, {}, [](const Entry* entry) {
    return std::tuple(entry->acquirer_ref.empty(), entry->acquirer.empty(), entry->acquirer,
                      entry->acquirer_ref);
  });
  std::vector<Hold> holds;
  for (const Entry* report : reports) {
    auto hold = std::ranges::find_if(holds, [&](const Hold& other) { return is_about(*report, other); });
    if (hold == holds.end()) {
      hold = holds.emplace(hold);
      hold->operation = &operation;
      hold->acquirer_ref = report->acquirer_ref;
    }
    if (hold->acquirer.empty()) hold->acquirer = report->acquirer;
    hold->reports.push_back(report);
  }
  for (Hold& hold : holds) {
    if (hold.acquirer.empty()) hold.acquirer = operation.call.only_acquirer();
    for (const Entry* entry : operation.entries) {
      const bool ends_it =
          entry->verdict.value_or(entry->event) == Event::hold_expired && is_about(*entry, hold);
      hold.expired = hold.expired || (ends_it && !auto_capture);
      if (entry->event == Event::resolved && hold.is_reported_by(entry->parent.value()))
        hold.resolutions.push_back(entry);
    }
  }
  return holds;
}

// An acquirer may have two ids for a payment, as Stripe has the PaymentIntent's and the Charge's.
void merge_same_references(std::vector<Hold>& holds) {
  if (holds.size() < 2) return;
  std::multimap<std::string_view, Hold*> by_reference;
  for (Hold& hold : holds) by_reference.emplace(hold.acquirer_ref, &hold);
  by_reference.erase("");
  for (Hold& hold : holds) {
    for (std::size_t index = 0; index < hold.reports.size(); ++index) {
      for (const std::string_view name :
           {hold.reports[index]->acquirer_ref, hold.reports[index]->authorization_id}) {
        for (auto [same, end] = by_reference.equal_range(name); same != end; ++same) {
          Hold& other = *same->second;
          if (&other == &hold || other.reports.empty() || !could_be_same(hold.acquirer, other.acquirer))
            continue;
          hold.reports.insert(hold.reports.end(), other.reports.begin(), other.reports.end());
          other.reports.clear();
          hold.resolutions.insert(hold.resolutions.end(), other.resolutions.begin(), other.resolutions.end());
          hold.expired = hold.expired || other.expired;
          hold.acquirer = std::max(hold.acquirer, other.acquirer);
          if (other.operation->command_number() > hold.operation->command_number())
            hold.operation = other.operation;
        }
      }
    }
  }
  std::erase_if(holds, [](const Hold& hold) { return hold.reports.empty(); });
}

// The least that was reported counts, unless a person has stated the amount. Stripe reports an adjusted hold
// as an approval of the new total, which says nothing of the first.
void settle_amount(Hold& hold, const Adjustments& adjustments) {
  const Operation& operation = *hold.operation;
  const std::optional<Money> commanded =
      operation.command != nullptr ? operation.command->amount : std::nullopt;
  std::set<Money> amounts;
  for (const Entry* report : hold.reports) {
    const bool is_adjusted =
        report->amount && !report->verdict && hold.reports.size() > 1 && adjustments.mention(*report->amount);
    const std::optional<Money> amount = report->amount ? report->amount : commanded;
    if (report->verdict && report->amount) amounts.clear();
    if (amount && !is_adjusted && !report->mismatched) amounts.insert(*amount);
  }
  hold.amount = hold.approved = amounts.empty() ? commanded.value_or(operation.amount) : *amounts.begin();
  hold.reported_as_more = !amounts.empty() && *amounts.rbegin() > commanded.value_or(hold.approved);
}

void read_hold(Hold& hold, const Adjustments& adjustments, bool auto_capture) {
  std::ranges::sort(hold.reports, {}, &Entry::number);
  hold.approval = hold.reports.front();
  settle_amount(hold, adjustments);
  hold.asked = adjustments.asked_for(hold.approval->number);
  hold.confirmed =
      std::ranges::any_of(hold.reports, [](const Entry* report) { return report->verdict.has_value(); });
  for (const Entry* entry : hold.resolutions) {
    if (entry->verdict != Event::voided && entry->verdict != Event::refunded) continue;
    hold.reversed_by_hand = entry;
    hold.voided = !auto_capture;
  }
}

}  // namespace

// Any number of absurd facts must not overflow. A sum this large is past every limit anyway.
Tally& Tally::operator+=(const Tally& other) {
  for (Money Tally::*sum : {&Tally::done, &Tally::pending, &Tally::doubtful})
    this->*sum = std::min(this->*sum + other.*sum, 1000 * largest_amount);
  has_final = has_final || other.has_final;
  return *this;
}

bool Hold::is_being_reversed() const {
  return reversed_by_hand != nullptr || (reversal != nullptr && reversal->may_have_happened());
}

// A resolution that doesn't say what it closed can only have been for a surplus or a lapse.
bool Hold::is_resolved(ReviewKind kind, Time since) const {
  const bool had_no_name = kind == ReviewKind::surplus_approval || kind == ReviewKind::hold_lapsing;
  return std::ranges::any_of(resolutions, [&](const Entry* entry) {
    return (entry->review ? entry->review == kind : had_no_name) && entry->at > since;
  });
}

bool Hold::goes_by(std::string_view reference) const {
  return !reference.empty() && std::ranges::any_of(reports, [&](const Entry* report) {
    return report->acquirer_ref == reference || report->authorization_id == reference;
  });
}

bool Hold::is_reported_by(EntryNumber entry) const {
  return std::ranges::count(reports, entry, &Entry::number) != 0;
}

std::vector<Hold> find_approvals(Operations& operations, const Adjustments& adjustments, bool auto_capture) {
  std::vector<Hold> holds;
  for (Operation& operation : operations) {
    if (operation.family != Family::authorization || operation.standing != Standing::counted) continue;
    if (operation.has_ended() && operation.unanswered() && !operation.has(Role::notice))
      operation.standing = Standing::deferred;
    std::vector<Hold> found = holds_of(operation, auto_capture);
    for (Hold& hold : found) read_hold(hold, adjustments, auto_capture);
    if (!found.empty() && std::ranges::all_of(found, &Hold::too_large)) {
      operation.standing = Standing::beyond_limit;
    } else {
      std::ranges::move(found, std::back_inserter(holds));
    }
  }
  const std::size_t count = holds.size();
  merge_same_references(holds);
  if (holds.size() < count) {
    for (Hold& hold : holds) read_hold(hold, adjustments, auto_capture);
  }
  return holds;
}

}  // namespace idem
