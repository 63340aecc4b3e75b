// Plain values that the rules share.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>

namespace idem {

using Duration = std::chrono::microseconds;
using Time = std::chrono::sys_time<Duration>;

// Keeps every sum of a time and a few durations far inside both int64 and timestamptz.
inline constexpr Duration longest_duration = std::chrono::days{36525};

struct Uuid {
  std::array<std::uint8_t, 16> bytes{};
  bool operator==(const Uuid&) const = default;
};

// Called now and then during long work. It throws to cancel that work.
using CancelCheck = void (*)();

}  // namespace idem
