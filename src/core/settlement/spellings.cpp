#include "core/settlement/spellings.h"

#include <charconv>

#include "core/base/names.h"
#include "core/base/text.h"

namespace idem {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool take(std::string_view& text, std::string_view piece) {
  if (!same_ignoring_case(text.substr(0, piece.size()), piece) || piece.empty()) return false;
  text.remove_prefix(piece.size());
  return true;
}

bool take_any(std::string_view& text, const auto& pieces) {
  return std::ranges::any_of(pieces, [&](std::string_view piece) { return take(text, piece); });
}

constexpr auto spaces = words(" ", "\u00a0", "\u202f", "\u2009");
constexpr auto apostrophes = words("'", "\u2019");
constexpr auto minus_signs = words("-", "\u2212", "\u2013");
constexpr auto symbols = words("$", "\u20ac", "\u00a3", "\u00a5", "\u20b9", "+");

// Thousands in threes, or in India's twos before the last three.
bool is_grouped(std::string_view whole, char separator) {
  if (whole.find(separator) == std::string_view::npos) return true;
  if (whole.ends_with(separator)) return false;
  const std::string_view first = take_until(whole, separator);
  bool ok = !first.empty() && first.size() <= 3 && first.front() != '0';
  while (ok && !whole.empty()) {
    const std::size_t size = take_until(whole, separator).size();
    ok = size == 3 || (size == 2 && !whole.empty());
  }
  return ok;
}

std::optional<int> take_number(std::string_view& text, std::size_t most_digits) {
  unsigned number = 0;
  const auto size = static_cast<std::size_t>(
      std::from_chars(text.data(), text.data() + text.size(), number).ptr - text.data());
  if (size == 0 || size > most_digits) return {};
  text.remove_prefix(size);
  return static_cast<int>(number);
}

// 1.24999E+03 is exact in dollars, but 1.25E+03 may have been rounded to fit its cell.
bool expand_exponent(std::string& number, std::string_view& text, std::string_view currency) {
  const bool is_small = take(text, "-");
  if (!is_small) take(text, "+");
  const std::optional<int> power = take_number(text, 2);
  const std::optional<Currency> unit = find_currency(currency);
  if (!power || !unit || number.find_first_of(".,") != 1 || number.find_last_of(".,") != 1 ||
      std::ssize(number) - 2 < (is_small ? -*power : *power) + unit->exponent)
    return false;
  const char mark = number[1];
  number.erase(1, 1).insert(0, is_small ? *power : 0, '0').insert(is_small ? 1 : 1 + *power, 1, mark);
  number += "0000";  // so that the mark can't be taken for thousands
  return true;
}

}  // namespace

std::optional<SpelledAmount> spelled_amount(std::string_view text, std::string_view currency) {
  SpelledAmount amount;
  int signs = 0;
  if (text.starts_with('(') && text.ends_with(')')) {
    text = text.substr(1, text.size() - 2);
    ++signs;
  }
  const auto take_ornaments = [&] {
    for (bool more = true; more && !text.empty() && !is_digit(text.front());) {
      const bool is_minus = take_any(text, minus_signs);
      signs += is_minus ? 1 : 0;
      more = is_minus || take_any(text, spaces) || take_any(text, symbols) || take(text, currency);
    }
  };
  take_ornaments();
  while (!text.empty()) {
    if (is_digit(text.front()) || text.front() == '.' || text.front() == ',') {
      amount.number += text.front();
      text.remove_prefix(1);
      continue;
    }
    std::string_view group = text;
    if (!take_any(group, spaces) && !take_any(group, apostrophes)) break;
    if (std::ranges::find_if_not(group, is_digit) - group.begin() != 3) break;
    text = group;
  }
  // Not the E of a currency code.
  const bool has_exponent = text.size() > 1 && (text[1] == '+' || text[1] == '-') && take(text, "e");
  if (has_exponent && !expand_exponent(amount.number, text, currency)) return {};
  take_ornaments();
  amount.negative = signs == 1;
  if (!text.empty() || signs > 1 || std::ranges::none_of(amount.number, is_digit)) return {};
  return amount;
}

std::optional<char> SpelledAmount::evident_mark() const {
  const std::size_t last = number.find_last_of(".,");
  if (last == std::string::npos) return {};
  const char mark = number[last];
  if (number.find(mark) != last) return mark == '.' ? ',' : '.';
  const bool could_be_thousands = number.find_first_of(".,") == last && is_grouped(number, mark);
  return could_be_thousands ? std::nullopt : std::optional(mark);
}

std::optional<ExactAmount> amount_in_minor_units(const SpelledAmount& amount, char decimal_mark,
                                                 int exponent) {
  std::string_view fraction = amount.number;
  const std::string_view whole = take_until(fraction, decimal_mark);
  if (!is_grouped(whole, decimal_mark == '.' ? ',' : '.') || !std::ranges::all_of(fraction, is_digit))
    return {};

  ExactAmount result;
  const auto push = [&](char digit) {
    result.minor_units = std::min(result.minor_units * 10 + (digit - '0'), largest_amount + 1);
  };
  for (const char digit : whole) {
    if (is_digit(digit)) push(digit);
  }
  for (std::size_t place = 0; place < static_cast<std::size_t>(exponent); ++place)
    push(place < fraction.size() ? fraction[place] : '0');
  fraction.remove_prefix(std::min<std::size_t>(exponent, fraction.size()));
  result.exact = fraction.find_first_not_of('0') == std::string_view::npos;
  if (!fraction.empty() && fraction.front() >= '5') ++result.minor_units;
  if (result.minor_units > largest_amount) return {};
  if (amount.negative) result.minor_units = -result.minor_units;
  return result;
}

std::optional<NumericDate> numeric_date(std::string_view text) {
  const std::optional<int> first = take_number(text, 2);
  const std::string_view separator = text.substr(0, 1);
  if (!first || separator.find_first_of("/.-") != 0 || !take(text, separator)) return {};
  const std::optional<int> second = take_number(text, 2);
  const std::optional<int> year = second && take(text, separator) ? take_number(text, 4) : std::nullopt;
  if (!second || !year) return {};
  return NumericDate{*first, *second, *year < 100 ? 2000 + *year : *year, separator.front(), text};
}

std::string with_plain_offset(std::string time) {
  const std::size_t sign = time.find_last_of("+-");
  if (sign == std::string::npos || sign < 3) return time;
  std::string_view zone = std::string_view(time).substr(sign - 3);
  if (take_any(zone, words("GMT", "UTC"))) time.erase(sign - 3, 3);
  return time;
}

bool has_unplaced_year(std::string_view date) {
  date = date.substr(0, date.find_first_not_of("0123456789-"));
  return std::ranges::count_if(date, is_digit) == 6 &&
         (date.size() == 6 || (date.size() == 8 && date[2] == '-' && date[5] == '-'));
}

std::optional<DateOrder> NumericDate::evident_order() const {
  if (second > 12) return DateOrder::mdy;
  // No common convention writes the month first with points.
  return first > 12 || separator == '.' ? std::optional(DateOrder::dmy) : std::nullopt;
}

std::string NumericDate::iso(DateOrder order) const {
  return order == DateOrder::dmy ? concat(year, "-", second, "-", first, rest)
                                 : concat(year, "-", first, "-", second, rest);
}

}  // namespace idem
