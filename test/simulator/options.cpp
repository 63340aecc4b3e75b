#include "simulator/options.h"

#include <charconv>
#include <stdexcept>

namespace simulator {
namespace {

constexpr const char* usage =
    "usage: simulator [--seed N] [--scenario NAME] [--payments N] [--drill CONNECTION_STRING]";

std::uint64_t whole_number(const std::string& name, const std::string& text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || *end != '\0')
    throw std::invalid_argument(name + " needs a whole number, not \"" + text + "\"");
  return number;
}

}  // namespace

Options parse_options(const std::vector<std::string>& words) {
  if (words.size() % 2 != 0) throw std::invalid_argument(usage);
  Options options;
  for (std::size_t index = 0; index < words.size(); index += 2) {
    const std::string& name = words[index];
    const std::string& value = words[index + 1];
    if (name == "--seed") {
      options.seed = whole_number(name, value);
    } else if (name == "--payments") {
      options.payments = whole_number(name, value);
    } else if (name == "--scenario") {
      options.scenario = value;
    } else if (name == "--drill") {
      options.drill = value;
    } else {
      throw std::invalid_argument(usage);
    }
  }
  if (options.payments == 0) throw std::invalid_argument("--payments must be at least 1");
  // libpq would fill an empty one with its defaults, and reach a server that nobody named.
  if (options.drill == "") throw std::invalid_argument("--drill needs a connection string");
  return options;
}

}  // namespace simulator
