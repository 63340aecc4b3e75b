// A settlement file as lines with exact amounts. A format says which columns hold what.
#pragma once

#include <functional>
#include <vector>

#include "core/base/names.h"
#include "core/base/types.h"
#include "core/settlement/spellings.h"

namespace idem {

// Only the first three are matched.
enum class LineKind { capture, refund, chargeback, fee, other, unknown };
template <>
inline constexpr auto names<LineKind> = words("capture", "refund", "chargeback", "fee", "other", "unknown");

// Of several columns, a row's first that isn't empty counts.
using Columns = std::vector<std::string_view>;

struct SettlementFormat {
  Columns type, reference, payment_reference, provider_key, line_id, date, time_zone;
  // Side by side: a row's first amount or debit that isn't zero, with the currency in the same place.
  Columns amount, debit, currency;
  // The same, for fees and payouts that have no other amount.
  Columns net_amount, net_debit, net_currency;
  std::vector<std::pair<std::string_view, LineKind>> kinds;
  std::optional<char> decimal_mark;
  std::optional<DateOrder> date_order;
};

// Its text lasts until the next line.
struct SettlementLine {
  std::int64_t number = 0;
  LineKind kind = LineKind::unknown;
  std::string_view type{}, reference{}, payment_reference{}, line_id{}, currency{};
  std::optional<Uuid> provider_key{};
  Money amount = 0;  // a refund's or chargeback's is positive; any other has the file's sign
  Time at{};
};

struct FileReader {
  // Reads a date with the year first or the month in words, and any zone after it.
  std::function<std::optional<Time>(const std::string&)> parse_date;
  // Text that can be stored, from the file's bytes. Nothing if they aren't UTF-8.
  std::function<std::optional<std::string_view>(std::string_view)> to_text;
  std::function<void(const SettlementLine&)> take;
  CancelCheck check_cancel;
};

// Throws an error that names the line, the column and the value.
void read_settlement_file(std::string_view file, const SettlementFormat& format, const FileReader& reader);

}  // namespace idem
