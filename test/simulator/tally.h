// Named counts that many threads add to.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "simulator/basics.h"

namespace simulator {

using Counts = std::map<std::string, std::int64_t>;

class Tally {
 public:
  void add(const std::string& name) {
    const std::lock_guard lock(mutex_);
    ++counts_[name];
  }
  // Counts the fault if it happens.
  bool strikes(Dice& dice, double share, const char* fault) {
    const bool struck = dice.chance(share);
    if (struck) add(fault);
    return struck;
  }
  Counts counts() const {
    const std::lock_guard lock(mutex_);
    return counts_;
  }

 private:
  mutable std::mutex mutex_;
  Counts counts_;
};

}  // namespace simulator
