// Random JSON values, and random spellings of one value, for property tests.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <string>
#include <vector>

// Equal exactly when the values are equal: numbers are kept normalized, and members by name.
struct JsonValue {
  enum class Kind { null, boolean, number, string, array, object } kind = Kind::null;
  bool flag = false;   // true, or negative
  std::string digits;  // no leading or trailing zero; none for zero
  int power = 0;
  std::u32string text;
  std::vector<JsonValue> elements;
  std::map<std::u32string, JsonValue> members;

  bool operator==(const JsonValue&) const = default;
};

class RandomJson {
 public:
  explicit RandomJson(unsigned seed) : random_(seed) {}

  int below(int limit) { return static_cast<int>(random_() % limit); }

  // A small `variety` makes equal and nearly equal values likely.
  JsonValue value(int depth, int variety) {
    JsonValue result;
    result.kind = static_cast<JsonValue::Kind>(below(depth > 0 ? 6 : 4));
    const int count = below(variety);
    if (result.kind == JsonValue::Kind::boolean) result.flag = below(2) == 0;
    if (result.kind == JsonValue::Kind::number && count > 0) {
      for (int i = 0; i < count * 3 - 2; ++i)
        result.digits += static_cast<char>('0' + below(variety % 10 + 1));
      result.digits.front() = result.digits.back() = '1';
      result.flag = below(2) == 0;
      result.power = below(2 * variety) - variety;
    }
    if (result.kind == JsonValue::Kind::string) result.text = text(variety);
    for (int i = 0; i < count; ++i) {
      if (result.kind == JsonValue::Kind::array) result.elements.push_back(value(depth - 1, variety));
      if (result.kind == JsonValue::Kind::object) result.members[text(variety)] = value(depth - 1, variety);
    }
    return result;
  }

  std::string spell(const JsonValue& value) { return space() + spell_bare(value) + space(); }

 private:
  std::u32string text(int variety) {
    constexpr std::u32string_view alphabet{U"as\"\\\0\n\u00e9\u0634\U0001F600/", 10};
    std::u32string result;
    for (int i = below(variety * variety); i > 0; --i) result += alphabet[below(std::min(variety, 10))];
    return result;
  }

  std::string space() { return std::array{"", "", " ", "\t", "\r\n  "}[below(5)]; }

  std::string spell_bare(const JsonValue& value) {
    std::vector<std::string> items;
    switch (value.kind) {
      case JsonValue::Kind::null:
        return "null";
      case JsonValue::Kind::boolean:
        return value.flag ? "true" : "false";
      case JsonValue::Kind::number:
        return spell_number(value);
      case JsonValue::Kind::string:
        return spell_string(value.text);
      case JsonValue::Kind::array:
        for (const JsonValue& element : value.elements) items.push_back(spell(element));
        return "[" + join(items) + "]";
      case JsonValue::Kind::object:
        for (const auto& [name, member] : value.members)
          items.push_back(spell_string(name) + space() + ":" + spell(member));
        std::ranges::shuffle(items, random_);
        return "{" + join(items) + "}";
    }
    return {};
  }

  std::string join(const std::vector<std::string>& items) {
    std::string result = space();
    for (const std::string& item : items) result += (&item == items.data() ? "" : ",") + item;
    return result;
  }

  std::string spell_number(const JsonValue& value) {
    const int zeros = below(4);
    std::string digits = std::string(4, '0') + value.digits + std::string(zeros, '0');
    const int decimals = below(static_cast<int>(digits.size()));
    if (decimals > 0) digits.insert(digits.size() - decimals, ".");
    while (digits.size() > 1 && digits[0] == '0' && digits[1] != '.') digits.erase(0, 1);
    const int power = value.power - zeros + decimals;
    if (power != 0 || below(2) == 0) {
      digits +=
          std::string(below(2) == 0 ? "e" : "E") + (power < 0 ? "-" : std::array{"", "+", "00"}[below(3)]);
      digits += std::to_string(std::abs(power));
    }
    return (value.flag || (value.digits.empty() && below(2) == 0) ? "-" : "") + digits;
  }

  std::string spell_string(const std::u32string& text) {
    static const std::map<char32_t, std::array<const char*, 2>> spellings{
        {U'a', {"a", "\\u0061"}},
        {U's', {"s", "\\u0073"}},
        {U'"', {"\\\"", "\\u0022"}},
        {U'\\', {"\\\\", "\\u005C"}},
        {U'\0', {"\\u0000", "\\u0000"}},
        {U'\n', {"\\n", "\\u000a"}},
        {U'\u00e9', {"\u00e9", "\\u00E9"}},
        {U'\u0634', {"\u0634", "\\u0634"}},
        {U'/', {"/", "\\/"}},
        {U'\U0001F600', {"\U0001F600", "\\ud83d\\uDE00"}}};
    std::string result = "\"";
    for (const char32_t letter : text) result += spellings.at(letter)[below(2)];
    return result + "\"";
  }

  std::mt19937 random_;
};
