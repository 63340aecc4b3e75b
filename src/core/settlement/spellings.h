// Amounts and dates as people and spreadsheets write them.
#pragma once

#include <optional>
#include <string>

#include "core/base/money.h"

namespace idem {

struct SpelledAmount {
  bool negative = false;
  std::string number;  // digits, points and commas

  // The decimal mark, if the number itself shows it. "1,234" doesn't.
  [[nodiscard]] std::optional<char> evident_mark() const;
  // Whether the choice of mark changes what it means.
  [[nodiscard]] bool has_mark() const { return number.find_first_of(".,") != std::string::npos; }
};

// Takes off the sign, brackets, currency symbol or code, and spaces or apostrophes between thousands.
std::optional<SpelledAmount> spelled_amount(std::string_view text, std::string_view currency);

struct ExactAmount {
  Money minor_units = 0;  // rounded, if it isn't exact
  bool exact = true;
};

// Nothing if the marks are out of place, or the amount is too large.
std::optional<ExactAmount> amount_in_minor_units(const SpelledAmount& amount, char decimal_mark,
                                                 int exponent);

enum class DateOrder { dmy, mdy };

// A date that begins with two small numbers, such as 01/02/2024.
struct NumericDate {
  int first = 0, second = 0, year = 0;
  char separator = '/';
  std::string_view rest;

  [[nodiscard]] std::optional<DateOrder> evident_order() const;
  [[nodiscard]] std::string iso(DateOrder order) const;
};

std::optional<NumericDate> numeric_date(std::string_view text);

// Turns GMT+1 into +1. PostgreSQL would follow POSIX, where it lies west of Greenwich.
std::string with_plain_offset(std::string time);

// 27-01-04 and 270104 are written both ways round.
bool has_unplaced_year(std::string_view date);

}  // namespace idem
