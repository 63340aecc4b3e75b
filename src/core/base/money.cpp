#include "core/base/money.h"

#include <array>

#include "core/base/error.h"
#include "core/base/text.h"

namespace idem {
namespace {

struct Currencies {
  int exponent;
  std::string_view codes;  // four characters each
};

// ISO 4217, with recently withdrawn codes, and without metals and others that have no minor unit.
constexpr std::array<Currencies, 4> iso_4217{{
    {0, "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF "},
    {2,
     "AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BMD BND BOB BOV BRL BSD BTN BWP BYN BZD "
     "CAD CDF CHE CHF CHW CNY COP COU CRC CUC CUP CVE CZK DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL "
     "GHS GIP GMD GTQ GYD HKD HNL HRK HTG HUF IDR ILS INR IRR JMD KES KGS KHR KPW KYD KZT LAK LBP LKR "
     "LRD LSL MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MXV MYR MZN NAD NGN NIO NOK NPR NZD PAB "
     "PEN PGK PHP PKR PLN QAR RON RSD RUB SAR SBD SCR SDG SEK SGD SHP SLE SLL SOS SRD SSP STN SVC SYP "
     "SZL THB TJS TMT TOP TRY TTD TWD TZS UAH USD USN UYU UZS VED VES WST XCD XCG YER ZAR ZMW ZWG ZWL "},
    {3, "BHD IQD JOD KWD LYD OMR TND "},
    {4, "CLF UYW "},
}};

}  // namespace

Money checked_amount(Money amount) {
  if (amount >= 1 && amount <= largest_amount) return amount;
  throw Error(sqlstate::invalid_value, concat("amount must be from 1 to ", largest_amount, ", not ", amount),
              "Amounts are in minor units: 4999 is 49.99 US dollars.");
}

std::optional<Money> rescaled(Money amount, int from_exponent, int to_exponent) {
  for (; from_exponent < to_exponent; ++from_exponent, amount *= 10) {
    if (amount > largest_amount / 10) return {};
  }
  for (; from_exponent > to_exponent; --from_exponent, amount /= 10) {
    if (amount % 10 != 0) return {};
  }
  return amount;
}

std::optional<Currency> find_currency(std::string_view code) {
  const std::string upper = in_upper_case(code.substr(0, 4));
  for (const auto& [exponent, codes] : iso_4217) {
    const std::size_t place = upper.size() == 3 ? codes.find(upper + ' ') : std::string_view::npos;
    if (place != std::string_view::npos) return Currency{codes.substr(place, 3), exponent};
  }
  return {};
}

Currency currency_of(std::string_view code) {
  if (const std::optional<Currency> found = find_currency(code)) return *found;
  throw Error(
      sqlstate::invalid_value,
      concat("currency must be a three-letter ISO 4217 code such as USD, EUR or JPY; not \"", code, "\""));
}

}  // namespace idem
