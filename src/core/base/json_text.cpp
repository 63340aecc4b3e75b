// simdjson's On Demand interface validates only what is visited, so this visits everything. It is used
// because it gives each number's own digits.
#include "core/base/json_text.h"

#include <simdjson.h>

#include <new>

namespace idem {
namespace {

namespace ondemand = simdjson::ondemand;

constexpr std::string_view json_spaces = " \t\r\n";

class Reader {
 public:
  explicit Reader(CanonicalJson& json) : json_(json) {}

  [[nodiscard]] bool too_deep() const { return too_deep_; }

  bool value(ondemand::value& item, std::size_t depth) {
    ondemand::json_type type{};
    if (item.type().get(type) != simdjson::SUCCESS) return false;
    if (type == ondemand::json_type::string) return string(item);
    if (type != ondemand::json_type::array && type != ondemand::json_type::object) return atom(item);
    if (depth == deepest_json) {
      // Skip it and read on: a mere run of brackets is not JSON, and has no depth to refuse.
      too_deep_ = true;
      return true;
    }
    return type == ondemand::json_type::array ? array(item, depth + 1) : object(item, depth + 1);
  }

 private:
  bool string(ondemand::value& item) {
    std::string_view text;
    if (item.get_string().get(text) != simdjson::SUCCESS) return false;
    json_.string(text);
    return true;
  }

  bool atom(ondemand::value& item) {
    std::string_view token = item.raw_json_token();
    while (!token.empty() && static_cast<unsigned char>(token.back()) <= ' ') {
      if (json_spaces.find(token.back()) == std::string_view::npos) return false;
      token.remove_suffix(1);
    }
    if (token == "null") {
      json_.null();
    } else if (token == "true" || token == "false") {
      json_.boolean(token == "true");
    } else {
      return json_.number(token);
    }
    return true;
  }

  bool array(ondemand::value& item, std::size_t depth) {
    ondemand::array elements;
    if (item.get_array().get(elements) != simdjson::SUCCESS) return false;
    json_.begin_array();
    for (auto element : elements) {
      if (element.error() != simdjson::SUCCESS || !value(element.value_unsafe(), depth)) return false;
    }
    json_.end_array();
    return true;
  }

  bool object(ondemand::value& item, std::size_t depth) {
    ondemand::object members;
    if (item.get_object().get(members) != simdjson::SUCCESS) return false;
    json_.begin_object();
    for (auto member : members) {
      std::string_view name;
      if (member.unescaped_key().get(name) != simdjson::SUCCESS) return false;
      json_.name(name);
      if (!value(member.value_unsafe().value(), depth)) return false;
    }
    json_.end_object();
    return true;
  }

  CanonicalJson& json_;
  bool too_deep_ = false;
};

struct Parser {
  ondemand::parser parser;
  std::string padded;

  // The brackets let a lone scalar be read like any other value.
  bool read(std::string_view bytes, CanonicalJson& json) {
    padded.reserve(bytes.size() + 2 + simdjson::SIMDJSON_PADDING);
    padded.assign("[").append(bytes).append("]").append(simdjson::SIMDJSON_PADDING, ' ');

    ondemand::document document;
    const auto error = parser.iterate(padded.data(), bytes.size() + 2, padded.size()).get(document);
    if (error == simdjson::MEMALLOC) throw std::bad_alloc();
    ondemand::array values;
    if (error != simdjson::SUCCESS || document.get_array().get(values) != simdjson::SUCCESS) return false;

    json.expect_size(bytes.size());
    Reader reader(json);
    std::size_t count = 0;
    for (auto item : values) {
      if (++count > 1 || item.error() != simdjson::SUCCESS || !reader.value(item.value_unsafe(), 0))
        return false;
    }
    const bool at_end = document.current_location().error() == simdjson::OUT_OF_BOUNDS;
    if (count != 1 || !at_end) return false;
    if (reader.too_deep()) throw json_too_deep();
    return true;
  }
};

}  // namespace

bool read_json_text(std::string_view bytes, CanonicalJson& json) {
  const std::size_t first = bytes.find_first_not_of(json_spaces);
  constexpr std::string_view openers = "{[\"-0123456789tfn";
  if (first == std::string_view::npos || openers.find(bytes[first]) == std::string_view::npos) return false;

  // A kept parser saves small requests their allocations; a large one gives its memory back.
  static Parser kept;
  return bytes.size() <= largest_kept_parser ? kept.read(bytes, json) : Parser().read(bytes, json);
}

}  // namespace idem
