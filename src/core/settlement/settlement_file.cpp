#include "core/settlement/settlement_file.h"

#include "core/base/text.h"
#include "core/settlement/settlement_columns.h"
#include "core/webhooks/reported_fact.h"

namespace idem {
namespace {

constexpr std::size_t longest_cell = 255;

bool is_matched(LineKind kind) { return kind <= LineKind::chargeback; }

bool is_nothing(std::string_view amount) { return amount.find_first_not_of("0.,") == std::string_view::npos; }

// A spreadsheet took a long reference for a number, which keeps only fifteen digits.
bool is_mangled(std::string_view reference) {
  const std::size_t end = reference.find_first_not_of("0123456789.,");
  if (end != std::string_view::npos) return end > 0 && same_ignoring_case(reference.substr(end, 2), "e+");
  return reference.size() > 16 && (reference.ends_with(".0") || std::ranges::count(reference, ',') > 4 ||
                                   std::ranges::count(reference, '.') > 4);
}

class Parser {
 public:
  Parser(std::string_view file, const SettlementFormat& format, const FileReader& reader)
      : file_(file),
        format_(format),
        reader_(reader),
        layout_(find_layout(file, format)),
        rows_(file, layout_.delimiter),
        mark_(format.decimal_mark),
        order_(format.date_order) {}

  void read() {
    while (rows_.next()) {
      reader_.check_cancel();
      if (is_body(rows_) && !is_header_or_totals()) reader_.take(line());
    }
    if (rows_.is_broken()) {
      throw Error(sqlstate::bad_file, concat("line ", rows_.line(),
                                             ": a quote is never closed, or the row is longer than 1 MiB"));
    }
  }

 private:
  [[nodiscard]] Error bad(std::size_t column, std::string_view problem, std::string hint = {}) const {
    const auto shown = [&](std::string_view text) {
      return reader_.to_text(text.substr(0, longest_cell)).value_or("(text that is not UTF-8)");
    };
    const std::string name = column < layout_.headers.size()
                                 ? concat("\"", shown(layout_.headers[column]), "\"")
                                 : concat(column + 1);
    return {sqlstate::bad_file,
            concat("line ", rows_.line(), ", column ", name, ": \"", shown(rows_[column]), "\" ", problem),
            std::move(hint)};
  }

  static std::size_t first_filled(const CsvRows& row, const Places& places) {
    const auto found = std::ranges::find_if(places, [&](std::size_t column) { return !row[column].empty(); });
    return found != places.end() ? *found : places.empty() ? no_column : places.front();
  }

  [[nodiscard]] LineKind kind_of(std::string_view type) const {
    const auto kind =
        std::ranges::find_if(format_.kinds, [&](const auto& known) { return same_label(known.first, type); });
    return kind != format_.kinds.end() ? kind->second : LineKind::unknown;
  }

  // Not the header or a title. Sorting a file can leave lines above its header.
  [[nodiscard]] bool is_body(const CsvRows& row) const {
    if (row.line() >= layout_.header_line) return row.line() > layout_.header_line;
    const std::string_view type = row[first_filled(row, layout_.type)];
    if (type.empty() || row[first_filled(row, layout_.date)].empty()) return false;
    return kind_of(type) != LineKind::unknown || find_currency(row[layout_.amounts.back().currency]);
  }

  // A header that repeats where files were joined, or a row of totals.
  [[nodiscard]] bool is_header_or_totals() const {
    const std::size_t type = first_filled(rows_, layout_.type);
    if (same_label(rows_[type], layout_.headers.at(type))) return true;
    if (!rows_[first_filled(rows_, layout_.date)].empty()) return false;
    std::size_t first = 0;
    while (rows_[first].empty()) ++first;
    return std::ranges::any_of(words("total", "totals", "total:", "grand total", "sum"),
                               [&](std::string_view label) { return same_label(rows_[first], label); });
  }

  [[nodiscard]] std::string_view name(const Places& places) const {
    const std::size_t column = first_filled(rows_, places);
    const std::string_view cell = rows_[column];
    if (cell.size() > longest_cell) throw bad(column, "is longer than 255 bytes");
    if (is_mangled(cell))
      throw bad(column, "was rounded by a spreadsheet", "Import the acquirer's own file.");
    const std::optional<std::string_view> text = is_plain_name(cell) ? cell : reader_.to_text(cell);
    if (!text) throw bad(column, "can't be read", "Save the file as UTF-8.");
    return *text;
  }

  // What any row shows of the file's habits. Only a file with an ambiguous value is read this second time.
  void survey() {
    if (std::exchange(surveyed_, true)) return;
    for (CsvRows rows(file_, layout_.delimiter); !(mark_ && order_) && rows.next();) {
      reader_.check_cancel();
      if (!is_body(rows)) continue;
      const auto date = numeric_date(rows[first_filled(rows, layout_.date)]);
      if (date && !order_) order_ = date->evident_order();
      for (const auto* places : {&layout_.amounts, &layout_.net_amounts}) {
        for (const AmountPlace& place : *places) {
          for (const std::size_t column : {place.amount, place.debit}) {
            const auto amount = mark_ ? std::nullopt : spelled_amount(rows[column], rows[place.currency]);
            if (amount) mark_ = amount->evident_mark();
          }
        }
      }
    }
  }

  char decimal_mark(std::size_t column, const SpelledAmount& amount, int exponent) {
    const std::optional<char> evident = amount.evident_mark();
    if (!mark_) mark_ = evident;
    if (evident && evident != mark_)
      throw bad(column, "has another decimal mark than the format or the rest of the file");
    if (!mark_ && amount.has_mark()) survey();
    if (mark_ || !amount.has_mark()) return mark_.value_or('.');
    // 18.600 is how dinars are written, and 1,234 how dollars are. The other way round, nobody can tell.
    const bool has_point = amount.number.find('.') != std::string::npos;
    // A file with another delimiter may have decimal commas and three places throughout, as in 49,990.
    const bool may_be_padded = !has_point && layout_.delimiter != ',' && amount.number.ends_with('0');
    if (has_point == (exponent >= 3) && !may_be_padded) return '.';
    throw bad(column, "is ambiguous: its mark could separate thousands or decimals",
              "Declare decimal_mark in the format.");
  }

  Money amount(std::size_t column, Currency currency, LineKind kind) {
    if (rows_[column].empty()) return 0;
    const std::optional<SpelledAmount> spelled = spelled_amount(rows_[column], currency.code);
    const auto exact =
        spelled ? amount_in_minor_units(*spelled, decimal_mark(column, *spelled, currency.exponent),
                                        currency.exponent)
                : std::nullopt;
    if (!exact) throw bad(column, "is not an amount, or is too large");
    // Fees can have fractions of a cent, and are matched with nothing.
    if (!exact->exact && is_matched(kind))
      throw bad(column,
                concat("has more decimals than ", currency.code, " has, which is ", currency.exponent));
    return exact->minor_units;
  }

  Currency currency(std::size_t column) {
    if (!same_ignoring_case(rows_[column], last_currency_.code) || last_currency_.code.empty()) {
      const std::optional<Currency> found = find_currency(rows_[column]);
      if (!found) throw bad(column, "is not an ISO 4217 currency code");
      last_currency_ = *found;
    }
    return last_currency_;
  }

  // False if every such column is empty.
  bool read_money(const std::vector<AmountPlace>& places, SettlementLine& line) {
    bool found = false;
    for (const AmountPlace& place : places) {
      if (line.amount != 0 || (rows_[place.amount].empty() && rows_[place.debit].empty())) continue;
      found = true;
      if (rows_[place.currency].empty() && is_nothing(rows_[place.amount]) && is_nothing(rows_[place.debit]))
        continue;
      const Currency unit = currency(place.currency);
      line.currency = unit.code;
      line.amount = amount(place.amount, unit, line.kind) - amount(place.debit, unit, line.kind);
    }
    return found;
  }

  std::string with_year_first(std::size_t column) {
    const std::optional<NumericDate> date = numeric_date(rows_[column]);
    if (has_unplaced_year(rows_[column]) && !(date && format_.date_order))
      throw bad(column, "is ambiguous: the year could be first or last", "Write the year with four digits.");
    if (!date) return std::string(rows_[column]);
    if (!order_) order_ = date->evident_order();
    if (!order_ && date->first != date->second) survey();
    if (!order_ && date->first != date->second) {
      throw bad(column, "is ambiguous: the day or the month could be first",
                "Declare date_order in the format.");
    }
    return date->iso(order_.value_or(DateOrder::dmy));
  }

  Time date() {
    const std::size_t column = first_filled(rows_, layout_.date);
    std::string text = with_year_first(column);
    const std::size_t zone = first_filled(rows_, layout_.time_zone);
    if (!rows_[zone].empty()) text.append(" ").append(rows_[zone]);
    text = with_plain_offset(std::move(text));
    if (text == last_date_text_ && !text.empty()) return last_date_;
    const std::optional<Time> time =
        is_plain_name(text) && !rows_[column].empty() ? reader_.parse_date(text) : std::nullopt;
    if (!time && !rows_[zone].empty() && reader_.parse_date(with_year_first(column)))
      throw bad(zone, "is not a time zone");
    if (!time) throw bad(column, "is not a date", "Write dates as 2027-01-31, with any time after that.");
    last_date_text_ = std::move(text);
    return last_date_ = *time;
  }

  SettlementLine line() {
    for (std::size_t column = layout_.headers.size(); column < rows_.size(); ++column) {
      if (!rows_[column].empty())
        throw bad(column, "is past the last column", "A value that holds the delimiter needs quotes.");
    }
    SettlementLine line;
    line.number = rows_.line();
    line.type = name(layout_.type);
    if (line.type.empty()) throw bad(layout_.type.front(), "is empty");
    line.kind = kind_of(line.type);

    if (!read_money(layout_.amounts, line) && is_matched(line.kind))
      throw bad(layout_.amounts.front().amount, "is empty");
    // A payment row for nothing only carries its fees.
    if (line.amount == 0 && is_matched(line.kind) && !layout_.net_amounts.empty()) line.kind = LineKind::fee;
    read_money(layout_.net_amounts, line);
    if (line.kind == LineKind::refund || line.kind == LineKind::chargeback)
      line.amount = std::abs(line.amount);

    line.at = date();
    line.reference = name(layout_.reference);
    line.payment_reference = name(layout_.payment_reference);
    line.line_id = name(layout_.line_id);
    line.provider_key = parse_uuid(rows_[first_filled(rows_, layout_.provider_key)]);
    if (is_matched(line.kind) && line.reference.empty() && line.payment_reference.empty()) {
      throw bad(layout_.reference.empty() ? layout_.payment_reference.front() : layout_.reference.front(),
                "is empty");
    }
    return line;
  }

  std::string_view file_;
  const SettlementFormat& format_;
  const FileReader& reader_;
  Layout layout_;
  CsvRows rows_;
  std::optional<char> mark_;
  std::optional<DateOrder> order_;
  bool surveyed_ = false;
  Currency last_currency_{};
  std::string last_date_text_;
  Time last_date_;
};

}  // namespace

void read_settlement_file(std::string_view file, const SettlementFormat& format, const FileReader& reader) {
  Parser(file, format, reader).read();
}

}  // namespace idem
