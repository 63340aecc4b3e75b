#include "simulator/statement.h"

#include <ctime>
#include <map>
#include <set>
#include <span>

#include "simulator/text.h"

namespace simulator {
namespace {

struct Line {
  std::string type;
  Entry entry;
};
// The lines about one operation, which stay in one file.
using Lines = std::vector<Line>;

std::string major_units(const Request& request) {
  const auto amount = static_cast<double>(request.amount);
  if (request.currency == "JPY") return decimal(amount, 0);
  return request.currency == "KWD" ? decimal(amount / 1000, 3) : decimal(amount / 100);
}

std::string booking_time(const Entry& entry) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(entry.booked_at);
  std::tm parts{};
  std::ostringstream text;
  text << std::put_time(gmtime_r(&seconds, &parts), "%F %T");
  return text.str();
}

std::string generic_row(const Line& line) {
  const auto& [type, entry] = line;
  return entry.reference + "," + type + "," + major_units(entry.request) + "," + entry.request.currency +
         "," + booking_time(entry) + "\n";
}

std::string adyen_row(const Line& line) {
  static const std::map<std::string, std::string> types{
      {"capture", "Settled"}, {"refund", "Refunded"}, {"chargeback", "Chargeback"}, {"fee", "Fee"}};
  const auto& [type, entry] = line;
  const Request& request = entry.request;
  const std::string money =
      request.currency + (type == "capture" || !types.contains(type) ? ",," + major_units(request)
                                                                     : "," + major_units(request) + ",");
  return (request.payment_ref.empty() ? entry.reference : request.payment_ref) + "," + request.provider_key +
         "," + booking_time(entry) + ",UTC," + (types.contains(type) ? types.at(type) : type) + "," +
         entry.reference + "," + money + "," + money + "\r\n";
}

std::string file_of(Dialect dialect, std::span<const Lines> operations) {
  const bool adyen = dialect == Dialect::adyen;
  std::string file =
      adyen ? "Psp Reference,Merchant Reference,Creation Date,TimeZone,Type,Modification Reference,"
              "Gross Currency,Gross Debit (GC),Gross Credit (GC),"
              "Net Currency,Net Debit (NC),Net Credit (NC)\r\n"
            : "reference,type,amount,currency,date\n";
  for (const Lines& lines : operations)
    for (const Line& line : lines) file += adyen ? adyen_row(line) : generic_row(line);
  return file;
}

Discrepancy about(const std::string& kind, const Entry& entry) {
  return {kind, entry.reference, entry.request.amount, entry.request.charge_id};
}

Line stray_line(const std::string& type, Entry entry) {
  entry.reference += "_stray";
  entry.request = {.amount = entry.request.amount, .currency = entry.request.currency};
  return {type, entry};
}

// Each error strikes one operation in 50.
Lines lines_for(const Entry& entry, Dice dice, std::vector<Discrepancy>& expected) {
  Line line{entry.takes_money() ? "capture" : "refund", entry};
  const auto planted = [&](const char* kind, const Lines& lines) {
    expected.push_back(about(kind, lines.empty() ? entry : lines.back().entry));
    return lines;
  };
  switch (dice.below(50)) {
    case 0:
      return planted("missing_at_acquirer", {});
    case 1:
      return planted("missing_internally", {line, stray_line("capture", entry)});
    case 2:
      return planted("refund_missing_internally", {line, stray_line("refund", entry)});
    case 3:
      return planted("chargeback_missing_internally", {line, stray_line("chargeback", entry)});
    case 4:
      return planted("unknown_type", {line, stray_line("Mystery", entry)});
    case 5:
      return planted("duplicate_settlement", {line, line});
    case 6:
      line.entry.request.amount += dice.chance(0.5) ? 1 : -1;
      return planted("amount_mismatch", {line});
    case 7:
      line.entry.request.currency = "GBP";
      return planted("currency_mismatch", {line});
    case 8:
      return {line, stray_line("fee", entry)};
    default:
      return {line};
  }
}

// These need no planting: a refused capture or void leaves one.
void expect_open_holds(const Book& book, std::vector<Discrepancy>& expected) {
  std::set<std::string> ended;
  for (const Entry& entry : book)
    if (entry.approved() && entry.request.changes_a_hold()) ended.insert(entry.request.payment_ref);
  for (const Entry& entry : book)
    if (entry.approved() && entry.request.kind == "authorization" && !entry.takes_money() &&
        !ended.contains(entry.reference))
      expected.push_back(about("authorized_never_settled", entry));
}

}  // namespace

Statement write_statement(Dialect dialect, const Book& book, std::uint64_t seed) {
  Statement statement{.format = dialect == Dialect::adyen ? "adyen" : "generic"};
  std::vector<Lines> operations;
  for (const Entry& entry : book)
    if (entry.takes_money() || (entry.approved() && entry.request.kind == "refund"))
      operations.push_back(
          lines_for(entry, Dice(seed, "line " + entry.request.subject()), statement.expected));
  expect_open_holds(book, statement.expected);
  const std::span all(operations);
  const std::size_t third = all.size() / 3;
  for (const auto part : {all.subspan(third), all.first(2 * third), all.subspan(third)})
    statement.files.push_back(file_of(dialect, part));
  return statement;
}

}  // namespace simulator
