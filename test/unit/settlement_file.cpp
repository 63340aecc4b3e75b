#include "core/settlement/settlement_file.h"

#include <boost/test/unit_test.hpp>
#include <random>

#include "core/base/error.h"

using namespace idem;

namespace {

const std::string header = "reference,type,amount,currency,date,note\n";

SettlementFormat generic() {
  SettlementFormat format;
  format.reference = {"reference"};
  format.type = {"type"};
  format.amount = {"amount"};
  format.currency = {"currency"};
  format.date = {"date"};
  format.kinds = {{"capture", LineKind::capture}, {"fee", LineKind::fee}};
  return format;
}

// The kinds and amounts, or the error.
std::string lines_of(const std::string& file) {
  std::string result;
  const FileReader reader{
      [](const std::string&) { return Time{}; }, [](std::string_view text) { return text; },
      [&](const SettlementLine& line) { result += concat(name_of(line.kind), " ", line.amount, ";"); },
      [] {}};
  try {
    read_settlement_file(file, generic(), reader);
  } catch (const Error& error) {
    BOOST_TEST_REQUIRE(error.state().code == sqlstate::bad_file.code);
    return error.what();
  }
  return result;
}

std::string line_with(std::string_view amount, std::string_view currency) {
  return lines_of(concat(header, "a,capture,\"", amount, "\",", currency, ",2027-01-04"));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(settlement_file)

BOOST_AUTO_TEST_CASE(amounts_are_exact_however_they_are_spelled) {
  const std::vector<std::tuple<const char*, const char*, Money>> cases{
      {"18.600", "KWD", 18600},
      {"18.6", "KWD", 18600},
      {"0,125", "JOD", 125},
      {"1,234.567", "KWD", 1234567},
      {"80", "JPY", 80},
      {"80.00", "JPY", 80},
      {"12,000", "JPY", 12000},
      {"1.234.567", "JPY", 1234567},
      {"1,234.50", "USD", 123450},
      {"1.234,50", "EUR", 123450},
      {"1\u202f234,50 \u20ac", "EUR", 123450},
      {"CHF 1'234.50", "CHF", 123450},
      {"1,23,456.78", "INR", 12345678},
      {"(12.00)", "USD", -1200},
      {"-$12", "USD", -1200},
      {"12.00-", "USD", -1200},
      {"\u22120.29", "USD", -29},
      {".5", "USD", 50},
      {"0.00", "USD", 0},
      {"1.24999E+03", "USD", 124999},
      {"-3.5E-01", "USD", -35},
      {"12EUR", "EUR", 1200},
      {"1,8600e+01", "KWD", 18600},
      {"9999999999999.99", "USD", largest_amount}};
  for (const auto& [text, currency, amount] : cases)
    BOOST_TEST(line_with(text, currency) == concat("capture ", amount, ";"));
}

BOOST_AUTO_TEST_CASE(a_doubtful_amount_is_an_error) {
  for (const char* text : {"1.234", "1.2345", "1,2,3", "1.2.3", "--1", "(-1)", "12 34", "1e3", "1.25E+03",
                           "NaN", "12 EUR", "-", "10000000000000.00"})
    BOOST_TEST(line_with(text, "USD").starts_with(concat("line 2, column \"amount\": \"", text, "\" ")),
               text);
}

BOOST_AUTO_TEST_CASE(any_row_can_show_the_decimal_mark) {
  const std::string file = "reference;type;amount;currency;date\na;capture;49,990;USD;2027-01-04\n";
  BOOST_TEST(lines_of(file).find("ambiguous") != std::string::npos);
  BOOST_TEST(lines_of(file + "b;fee;0,5;USD;2027-01-04") == "capture 4999;fee 50;");
  BOOST_TEST(lines_of(file + "b;fee;0.5;USD;2027-01-04") == "capture 4999000;fee 50;");
}

BOOST_AUTO_TEST_CASE(a_quote_can_hold_a_line_break_but_not_swallow_rows) {
  const std::string last = "b,capture,2,USD,2027-01-04,\"two\"\n";
  BOOST_TEST(lines_of(header + "a,capture,1,USD,2027-01-04,\"one\n\"\"more\"\"\"\n" + last) ==
             "capture 100;capture 200;");
  BOOST_TEST(lines_of(header + "a,capture,1,USD,2027-01-04,5\" disk\n" + last) == "capture 100;capture 200;");
  BOOST_TEST(lines_of(header + "a,capture,1,USD,2027-01-04,\"one\n" + last).starts_with("line 2: a quote"));
}

BOOST_AUTO_TEST_CASE(a_reference_that_was_saved_as_a_number_is_an_error) {
  const auto with = [](const char* reference) {
    return lines_of(concat(header, "\"", reference, "\",capture,1,USD,2027-01-04"));
  };
  for (const char* text : {"4,5E+15", "4.5e+15", "4555568860022701.0", "4,555,568,860,022,700"})
    BOOST_TEST(with(text).ends_with("rounded by a spreadsheet"), text);
  for (const char* text : {"4555568860022701", "1234.0", "12E45"}) BOOST_TEST(with(text) == "capture 100;");
}

BOOST_AUTO_TEST_CASE(a_damaged_file_is_read_or_names_a_line) {
  const std::string whole = "Title\n" + header +
                            "a,capture,\"1,249.99\",USD,01/25/27 10:00 GMT+1,\"x\ny\"\n"
                            "b,fee,(1.8600E+01),KWD,2027-01-04,\u00a0\nTotal,,1,,\n";
  BOOST_TEST_REQUIRE(lines_of(whole) == "capture 124999;fee -18600;");
  constexpr std::string_view letters{"\",;.\n\r\t -+E(09\xc2\xa0\0", 17};
  std::seed_seq seed{1};
  std::mt19937 random(seed);
  int refused = 0;
  constexpr int files = 20000;
  for (int round = 0; round < files; ++round) {
    std::string file = whole;
    for (int cut = 0; cut <= round % 4; ++cut) {
      const std::size_t place = random() % file.size();
      const std::size_t removed = random() % 4;
      file.replace(place, removed, letters.substr(random() % letters.size(), round % 3));
    }
    refused += lines_of(file).starts_with("line ") ? 1 : 0;
  }
  BOOST_TEST((refused > 0 && refused < files));
}

BOOST_AUTO_TEST_SUITE_END()
