// The extension's settings, and a way to hold some of the server's own for a scope.
#pragma once

#include <initializer_list>

#include "core/base/types.h"
#include "pg/boundary.h"

namespace idem::pg {

inline constexpr Duration longest_wait = std::chrono::seconds{60};

// A real number, because an integer setting in milliseconds would end at 24 days.
struct DurationSetting {
  double milliseconds = 0;
  [[nodiscard]] Duration get() const { return Duration{static_cast<std::int64_t>(milliseconds * 1000)}; }
};

struct Settings {
  DurationSetting ttl, once_ttl, abandoned_ttl, lease, wait, maintenance_interval;
  DurationSetting review_deadline, hold_lifetime, routing_deadline, webhook_retention, charge_retention;
  int max_retry_queue = 0;
  int max_payload_size = 0;
  bool fast_path = true;
  char* trace_id = nullptr;
};

const Settings& settings();

// Call once, unguarded, as the library loads.
void define_settings();

class PinnedSettings : Scoped {
 public:
  struct Pin {
    const char* name;
    const char* value;
  };
  explicit PinnedSettings(std::initializer_list<Pin> pins);
  ~PinnedSettings() noexcept(false);

 private:
  int nest_level_;
};

}  // namespace idem::pg
