// The command line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace simulator {

struct Options {
  std::uint64_t seed = 1;
  std::string scenario = "chaos";
  std::size_t payments = 2000;
  // A connection string. With one, this is a drill on somebody's server.
  std::optional<std::string> drill;
};

// Throws std::invalid_argument.
Options parse_options(const std::vector<std::string>& words);

}  // namespace simulator
