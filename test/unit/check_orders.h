#pragma once

#include <boost/test/unit_test.hpp>

#include "test_charge.h"

namespace charge_test {

// Every order of the facts, with each one delivered again after its successor.
inline void check_orders(const std::string& start, const std::string& facts, const std::string& expected) {
  std::vector<std::string> steps = split(facts, ';');
  std::ranges::sort(steps);
  do {
    TestCharge charge(start);
    std::string order;
    for (std::size_t index = 0; index < steps.size(); ++index) {
      charge.send(steps[index]);
      order += steps[index] + "; ";
      if (index > 0 && steps[index - 1] != "created")
        BOOST_TEST(charge.send(steps[index - 1]) == "duplicate");
    }
    BOOST_TEST(charge.summary() == expected, start << " | " << order << "gave " << charge.summary());
    if (charge.summary() != expected) return;
  } while (std::ranges::next_permutation(steps).found);
}

}  // namespace charge_test
