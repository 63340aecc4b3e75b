// Time and chance.
#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

namespace simulator {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;

inline double in_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// SplitMix64. Each subject has a stream of its own, so its fate doesn't depend on the order of threads.
class Dice {
 public:
  Dice(std::uint64_t seed, std::string_view subject) : state_(seed) {
    for (const char letter : subject) state_ = next() ^ static_cast<unsigned char>(letter);
  }

  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(next() % limit); }
  Duration up_to(Duration limit) { return Duration(below(limit.count() + 1)); }
  bool chance(double share) { return static_cast<double>(below(1'000'000)) < share * 1e6; }

 private:
  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  std::uint64_t state_;
};

}  // namespace simulator
