// Every error that the extension raises itself. docs/reference.md lists the codes.
#pragma once

#include <concepts>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace idem {

struct SqlState {
  std::string_view code;
};

namespace sqlstate {
inline constexpr SqlState too_long{"22001"};
inline constexpr SqlState null_value{"22004"};
inline constexpr SqlState invalid_value{"22023"};
inline constexpr SqlState bad_file{"22P04"};
inline constexpr SqlState serialization_failure{"40001"};
inline constexpr SqlState wrong_type{"42804"};
inline constexpr SqlState limit_exceeded{"54000"};
inline constexpr SqlState wrong_installation{"55000"};
inline constexpr SqlState internal{"XX000"};
inline constexpr SqlState data_corrupted{"XX001"};
inline constexpr SqlState key_lost{"ID001"};
inline constexpr SqlState key_completed{"ID002"};
inline constexpr SqlState key_unfinished{"ID003"};
inline constexpr SqlState no_such_thing{"ID004"};
inline constexpr SqlState charge_purged{"ID005"};
}  // namespace sqlstate

class Error : public std::runtime_error {
 public:
  Error(SqlState state, const std::string& message, std::string hint = {})
      : std::runtime_error(message), state_(state), hint_(std::move(hint)) {}

  [[nodiscard]] SqlState state() const { return state_; }
  [[nodiscard]] const std::string& hint() const { return hint_; }

 private:
  SqlState state_;
  std::string hint_;
};

// Joins strings and integers into a message.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string result;
  const auto append = [&result]<class Part>(const Part& part) {
    if constexpr (std::integral<Part>) {
      result += std::to_string(part);
    } else {
      result += part;
    }
  };
  (append(parts), ...);
  return result;
}

}  // namespace idem
