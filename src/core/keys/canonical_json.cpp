#include "core/keys/canonical_json.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <span>

#include "core/base/sha256.h"

namespace idem {
namespace {

constexpr std::size_t largest_inline_object = 512;
constexpr std::size_t longest_exact_exponent = 18;

struct Decimal {
  bool negative = false;
  bool negative_exponent = false;
  std::string_view whole, fraction, exponent;
};

bool take(std::string_view& text, char expected) {
  if (text.empty() || text.front() != expected) return false;
  text.remove_prefix(1);
  return true;
}

std::string_view take_digits(std::string_view& text) {
  std::size_t count = 0;
  while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

void drop_leading_zeros(std::string_view& digits) {
  while (take(digits, '0')) {
  }
}

std::int64_t drop_trailing_zeros(std::string_view& digits) {
  std::int64_t count = 0;
  for (; digits.ends_with('0'); ++count) digits.remove_suffix(1);
  return count;
}

// Parsers turn numbers into doubles, which would make two amounts with 20 digits equal.
std::optional<Decimal> split_number(std::string_view text) {
  Decimal number;
  number.negative = take(text, '-');
  number.whole = take_digits(text);
  if (number.whole.empty() || (number.whole.size() > 1 && number.whole.front() == '0')) return {};
  if (take(text, '.')) {
    number.fraction = take_digits(text);
    if (number.fraction.empty()) return {};
  }
  if (take(text, 'e') || take(text, 'E')) {
    number.negative_exponent = !take(text, '+') && take(text, '-');
    number.exponent = take_digits(text);
    if (number.exponent.empty()) return {};
  }
  if (!text.empty()) return {};
  return number;
}

void append_power(std::string& encoding, Decimal number, std::int64_t shift) {
  drop_leading_zeros(number.exponent);
  if (number.exponent.size() > longest_exact_exponent) {
    // Too large to add to. Written apart, unequal numbers still never match.
    encoding += concat(number.negative_exponent ? "E-" : "E", number.exponent, "e", shift);
    return;
  }
  std::int64_t power = 0;
  for (const char digit : number.exponent) power = power * 10 + (digit - '0');
  power = (number.negative_exponent ? -power : power) + shift;
  if (power == 0) return;
  std::array<char, 24> text{'e'};
  encoding.append(text.data(), std::to_chars(text.data() + 1, text.data() + text.size(), power).ptr);
}

}  // namespace

Error json_too_deep() {
  return {sqlstate::limit_exceeded, concat("JSON is nested more than ", deepest_json, " levels deep")};
}

// Room for an ordinary request, which would otherwise spend more on growing these than on being parsed.
CanonicalJson::CanonicalJson(CancelCheck check_cancel) : check_cancel_(check_cancel) {
  encoding_.reserve(largest_inline_object);
  sorted_.reserve(largest_inline_object);
  members_.reserve(24);
  open_objects_.reserve(8);
}

void CanonicalJson::string(std::string_view utf8) {
  tag('s');
  std::size_t size = utf8.size();
  for (; size >= 0x80; size >>= 7U) encoding_.push_back(static_cast<char>(size | 0x80U));
  encoding_.push_back(static_cast<char>(size));
  encoding_.append(utf8);
}

bool CanonicalJson::number(std::string_view spelling) {
  std::optional<Decimal> number = split_number(spelling);
  if (!number) return false;

  drop_trailing_zeros(number->fraction);
  const std::int64_t shift = number->fraction.empty() ? drop_trailing_zeros(number->whole)
                                                      : -static_cast<std::int64_t>(number->fraction.size());
  drop_leading_zeros(number->whole);
  if (number->whole.empty()) drop_leading_zeros(number->fraction);

  tag('d');
  if (!number->whole.empty() || !number->fraction.empty()) {
    if (number->negative) encoding_.push_back('-');
    encoding_.append(number->whole).append(number->fraction);
    append_power(encoding_, *number, shift);
  }
  encoding_.push_back(';');
  return true;
}

void CanonicalJson::begin_object() {
  open_objects_.push_back({encoding_.size(), members_.size()});
  tag('{');
}

void CanonicalJson::name(std::string_view utf8) {
  const std::size_t begin = encoding_.size();
  string(utf8);
  std::uint64_t prefix = 0;
  for (std::size_t i = 0; i < sizeof prefix; ++i) {
    prefix = prefix << 8U | (i < utf8.size() ? static_cast<unsigned char>(utf8[i]) : 0U);
  }
  members_.push_back({prefix, begin, encoding_.size() - utf8.size(), utf8.size(), 0});
}

void CanonicalJson::end_object() {
  const OpenObject object = open_objects_.back();
  open_objects_.pop_back();
  sort_members(object);
  members_.resize(object.first_member);
  tag('}');

  if (encoding_.size() - object.begin > largest_inline_object) {
    const Digest digest = sha256({encoding().substr(object.begin)});
    encoding_.resize(object.begin);
    encoding_.append("#").append(bytes_of(digest));
  }
}

void CanonicalJson::sort_members(const OpenObject& object) {
  const std::span<Member> members = std::span(members_).subspan(object.first_member);
  if (members.size() < 2) return;
  for (std::size_t i = 0; i < members.size(); ++i) {
    members[i].end = i + 1 < members.size() ? members[i + 1].begin : encoding_.size();
  }

  const auto name_of = [this](const Member& member) {
    return std::string_view(encoding_.data() + member.name_begin, member.name_size);
  };
  std::sort(members.begin(), members.end(), [&](const Member& left, const Member& right) {
    step();
    if (left.name_prefix != right.name_prefix) return left.name_prefix < right.name_prefix;
    const int order = name_of(left).compare(name_of(right));
    return order != 0 ? order < 0 : left.begin < right.begin;
  });

  sorted_.clear();
  sorted_.reserve(encoding_.size() - object.begin);
  for (std::size_t i = 0; i < members.size(); ++i) {
    const bool repeated_later = i + 1 < members.size() &&
                                members[i].name_prefix == members[i + 1].name_prefix &&
                                name_of(members[i]) == name_of(members[i + 1]);
    if (!repeated_later) sorted_.append(encoding_, members[i].begin, members[i].end - members[i].begin);
  }
  encoding_.resize(object.begin + 1);
  encoding_.append(sorted_);
}

}  // namespace idem
