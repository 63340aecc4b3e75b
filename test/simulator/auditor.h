// Compares three accounts: what the customers asked for and were told, the acquirers' books, and the
// database. It uses none of the extension's rules. A review excuses an open operation, and never money moved
// twice.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "simulator/book.h"
#include "simulator/order.h"
#include "simulator/records.h"
#include "simulator/tally.h"

namespace simulator {

// The orders that have each kind of fault.
using Findings = std::map<std::string, std::set<std::string>>;

// `announced` has the ids of the entries whose webhook was acknowledged.
Findings audit(const std::deque<Order>& orders, const Book& books, const Counts& announced,
               const Records& records);

}  // namespace simulator
