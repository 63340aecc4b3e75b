// A circuit breaker on one acquirer's recent share of errors and slow calls. Plain data, fit for shared
// memory.
#pragma once

#include <optional>

#include "core/base/names.h"
#include "core/base/types.h"

namespace idem {

enum class BreakerState { closed, open, half_open };
template <>
inline constexpr auto names<BreakerState> = words("closed", "open", "half_open");

struct BreakerSettings {
  Duration window{};
  Duration open_for{};
  Duration slow_call{};
  std::int32_t min_calls = 0;
  std::int32_t error_percent = 0;
  std::int32_t probes = 0;
  std::optional<BreakerState> forced{};
};

class Breaker {
 public:
  struct Counts {
    std::int64_t calls = 0;
    std::int64_t failures = 0;
  };

  [[nodiscard]] BreakerState state(const BreakerSettings& settings, Time now) const;
  [[nodiscard]] Counts recent(const BreakerSettings& settings, Time now) const;
  [[nodiscard]] std::optional<Time> changed_at() const { return changed_at_; }

  // Nothing if a call may go now, and otherwise when to ask again.
  std::optional<Time> admit(const BreakerSettings& settings, Time now);
  void record(const BreakerSettings& settings, Time began_at, Time now, bool is_error);

 private:
  struct Bucket {
    Time start{};
    Counts counts;
  };
  static constexpr int bucket_count = 10;

  void change(bool open, Time now);

  std::array<Bucket, bucket_count> buckets_{};
  bool open_ = false;
  std::optional<Time> changed_at_;
  Time last_probe_at_{};
  std::int32_t probes_sent_ = 0;
  std::int32_t probes_passed_ = 0;
};

}  // namespace idem
