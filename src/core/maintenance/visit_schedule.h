// When the worker next visits one database. A visit costs a process, so idle databases get fewer.
#pragma once

#include <algorithm>
#include <optional>

#include "core/base/types.h"

namespace idem {

struct VisitReport {
  bool unfinished = false;       // the visit ran out of time with work left
  std::optional<Time> next_due;  // the earliest work that the database knows of
};

class VisitSchedule {
 public:
  // `used` is whether the extension has been called in the database since the last visit.
  [[nodiscard]] Time next_visit(Duration interval, bool used) const {
    if (!last_visit_ || report_.unfinished) return Time{};
    const Time soonest = *last_visit_ + interval;
    if (used) return soonest;
    return std::clamp(report_.next_due.value_or(Time::max()), soonest,
                      *last_visit_ + interval * idle_intervals_);
  }

  // Backing off gradually, not at once, catches a transaction that commits after the visit it caused.
  void visited(Time now, bool used, const VisitReport& report) {
    idle_intervals_ = used ? 1 : std::min(idle_intervals_ * 2, most_idle_intervals);
    last_visit_ = now;
    report_ = report;
  }

 private:
  static constexpr int most_idle_intervals = 64;

  std::optional<Time> last_visit_;
  VisitReport report_;
  int idle_intervals_ = 1;
};

}  // namespace idem
