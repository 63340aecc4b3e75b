#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace idem {

// Minor units: cents, yen, fils.
using Money = std::int64_t;

// Fifteen digits are exact in every client's numbers, JavaScript's included.
inline constexpr Money largest_amount = 999'999'999'999'999;

// Throws unless the amount is from 1 to the largest.
Money checked_amount(Money amount);

// The same money with another number of decimals. Nothing if that is inexact or too large.
std::optional<Money> rescaled(Money amount, int from_exponent, int to_exponent);

struct Currency {
  std::string_view code;
  int exponent;  // a major unit is ten to this many minor units
};

// By its ISO 4217 code, in any letter case.
std::optional<Currency> find_currency(std::string_view code);
// The same, but it throws on any other text.
Currency currency_of(std::string_view code);

}  // namespace idem
