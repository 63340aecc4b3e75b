#include "core/settlement/settlement_columns.h"

#include "core/base/text.h"

namespace idem {
namespace {

constexpr int most_rows_above_header = 50;

class Header {
 public:
  explicit Header(const CsvRows& row) : row_(row) {}

  [[nodiscard]] std::size_t place_of(std::string_view name) {
    std::size_t found = no_column;
    for (std::size_t column = 0; column < row_.size() && !name.empty(); ++column) {
      if (!same_label(row_[column], name)) continue;
      if (found != no_column) repeated = name;
      found = column;
    }
    return found;
  }

  Places places_of(const Columns& columns) {
    Places places;
    for (const std::string_view name : columns) places.push_back(place_of(name));
    std::erase(places, no_column);
    return places;
  }

  std::vector<AmountPlace> amounts_of(const Columns& amounts, const Columns& debits,
                                      const Columns& currencies) {
    std::vector<AmountPlace> places;
    for (std::size_t index = 0; index < std::min(amounts.size(), currencies.size()); ++index) {
      const std::string_view debit = index < debits.size() ? debits[index] : "";
      const AmountPlace place{place_of(amounts[index]), place_of(debit), place_of(currencies[index])};
      if (place.amount != no_column && place.currency != no_column &&
          (debit.empty() || place.debit != no_column))
        places.push_back(place);
    }
    return places;
  }

  std::string_view repeated;

 private:
  const CsvRows& row_;
};

std::string quoted_list(std::initializer_list<const Columns*> lists) {
  std::string text;
  for (const Columns* columns : lists) {
    for (const std::string_view name : *columns) text += concat(text.empty() ? "\"" : ", \"", name, "\"");
  }
  return text;
}

std::vector<std::string> missing_from(const Layout& layout, const SettlementFormat& format) {
  std::vector<std::string> missing;
  if (layout.type.empty()) missing.push_back(concat("a type (", quoted_list({&format.type}), ")"));
  if (layout.date.empty()) missing.push_back(concat("a date (", quoted_list({&format.date}), ")"));
  if (layout.reference.empty() && layout.payment_reference.empty()) {
    missing.push_back(
        concat("a reference (", quoted_list({&format.reference, &format.payment_reference}), ")"));
  }
  if (layout.amounts.empty()) {
    missing.push_back(concat("an amount with its currency (",
                             quoted_list({&format.amount, &format.debit, &format.currency}), ")"));
  }
  return missing;
}

Layout layout_of(const CsvRows& row, char delimiter, const SettlementFormat& format) {
  Header header(row);
  Layout layout{delimiter,
                row.line(),
                {},
                header.places_of(format.type),
                header.places_of(format.reference),
                header.places_of(format.payment_reference),
                header.places_of(format.provider_key),
                header.places_of(format.line_id),
                header.places_of(format.date),
                header.places_of(format.time_zone),
                header.amounts_of(format.amount, format.debit, format.currency),
                header.amounts_of(format.net_amount, format.net_debit, format.net_currency)};
  if (!header.repeated.empty() && missing_from(layout, format).empty()) {
    throw Error(sqlstate::bad_file,
                concat("line ", row.line(), ": there are two columns called \"", header.repeated, "\""));
  }
  for (std::size_t column = 0; column < row.size(); ++column) layout.headers.emplace_back(row[column]);
  return layout;
}

}  // namespace

bool same_label(std::string_view one, std::string_view other) {
  const auto next = [](std::string_view& text) {
    while (!text.empty() && (text.front() == ' ' || text.front() == '_' || text.front() == '-'))
      text.remove_prefix(1);
    if (text.empty()) return -1;
    const int letter = static_cast<unsigned char>(lower_case(text.front()));
    text.remove_prefix(1);
    return letter;
  };
  for (int letter = 0; letter != -1;) {
    letter = next(one);
    if (letter != next(other)) return false;
  }
  return true;
}

Layout find_layout(std::string_view file, const SettlementFormat& format) {
  std::vector<std::string> fewest = missing_from({}, format);
  std::int64_t closest_line = 1;
  for (const char delimiter : {',', ';', '\t', '|'}) {
    CsvRows rows(file, delimiter);
    for (int count = 0; count < most_rows_above_header && rows.next(); ++count) {
      Layout layout = layout_of(rows, delimiter, format);
      std::vector<std::string> missing = missing_from(layout, format);
      if (missing.empty()) return layout;
      if (missing.size() >= fewest.size()) continue;
      fewest = std::move(missing);
      closest_line = rows.line();
    }
  }
  std::string list;
  for (const std::string& item : fewest) list += concat(list.empty() ? "" : ", and ", item);
  throw Error(sqlstate::bad_file, concat("line ", closest_line, ": the header has no column for ", list),
              "Check that the format is the right one, and that the file is CSV in UTF-8.");
}

}  // namespace idem
