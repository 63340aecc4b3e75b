#include "core/attempts/breaker.h"

namespace idem {

BreakerState Breaker::state(const BreakerSettings& settings, Time now) const {
  if (settings.forced) return *settings.forced;
  if (!open_) return BreakerState::closed;
  return now < changed_at_.value_or(now) + settings.open_for ? BreakerState::open : BreakerState::half_open;
}

Breaker::Counts Breaker::recent(const BreakerSettings& settings, Time now) const {
  Counts sum;
  for (const Bucket& bucket : buckets_) {
    if (bucket.start <= now - settings.window) continue;
    sum.calls += bucket.counts.calls;
    sum.failures += bucket.counts.failures;
  }
  return sum;
}

std::optional<Time> Breaker::admit(const BreakerSettings& settings, Time now) {
  const BreakerState current = state(settings, now);
  if (current == BreakerState::closed) return {};
  if (current == BreakerState::open)
    return (settings.forced ? now : changed_at_.value_or(now)) + settings.open_for;
  // A probe whose caller died, or rolled back, must not keep the breaker half open for ever.
  if (now >= last_probe_at_ + settings.open_for) probes_sent_ = probes_passed_;
  if (probes_sent_ >= settings.probes) return now + std::min(settings.open_for, settings.slow_call);
  ++probes_sent_;
  last_probe_at_ = now;
  return {};
}

void Breaker::record(const BreakerSettings& settings, Time began_at, Time now, bool is_error) {
  // A straggler says nothing of the time since the last change.
  if (changed_at_ && began_at < *changed_at_ + (open_ ? settings.open_for : Duration{})) return;
  const bool failed = is_error || now - began_at >= settings.slow_call;
  if (open_) {
    if (failed || ++probes_passed_ >= settings.probes) change(failed, now);
    return;
  }
  const Duration width = std::max(settings.window / bucket_count, Duration{1});
  const std::int64_t index = now.time_since_epoch() / width;
  Bucket& bucket = buckets_.at(index % bucket_count);
  if (const Time start{index * width}; bucket.start != start) bucket = {start, {}};
  ++bucket.counts.calls;
  bucket.counts.failures += failed ? 1 : 0;

  const Counts sum = recent(settings, now);
  if (failed && sum.calls >= settings.min_calls && sum.failures * 100 >= sum.calls * settings.error_percent)
    change(true, now);
}

void Breaker::change(bool open, Time now) {
  open_ = open;
  changed_at_ = now;
  probes_sent_ = probes_passed_ = 0;
  if (!open) buckets_ = {};
}

}  // namespace idem
