// What kind of acquirer it is: what it promises, and how it misbehaves within those promises.
#pragma once

#include <optional>
#include <string>

#include "simulator/basics.h"

namespace simulator {

// Each is a share of calls.
struct Faults {
  double refused = 0;
  double request_lost = 0;
  double answer_lost = 0;
  double charged_later = 0;
  double pending = 0;
  double stalled = 0;
  double declined = 0;
  double declined_softly = 0;
};

// Whose webhooks, references and settlement files it imitates. A plain one sends no webhooks.
enum class Dialect : std::uint8_t { plain, adyen, stripe };

struct Profile {
  std::string name;
  int priority = 1;
  std::optional<std::string> currencies{};
  std::optional<Duration> remembers_keys_for{};
  bool can_be_asked = true;
  bool promises_processing_time = true;
  Duration call_timeout = 500ms;
  Duration latency = 2ms;
  std::optional<int> max_in_flight{};
  bool has_breaker = true;
  Faults faults{};
  Dialect dialect = Dialect::plain;
};

constexpr Duration processing_time = 1s;
constexpr Duration slow_answer = 5s;
constexpr Duration breaker_window = 2s;
constexpr Duration breaker_open_for = 1s;
constexpr const char* soft_decline_code = "issuer_unavailable";

}  // namespace simulator
