// idem_settlement_import.
//
// A line's identity is what it says, plus how many equal lines came before it in its file. So files that
// overlap count each line once, and a line that one file repeats is still seen twice. Only files whose dates
// overlap are compared, which spares the lines a large random index.
#include <cstring>
#include <unordered_set>

#include "core/base/text.h"
#include "maintenance/launcher.h"
#include "pg/columns.h"
#include "pg/payload.h"
#include "pg/transaction.h"
#include "pg/versions.h"
#include "settlement/formats.h"
#include "settlement/messages.h"

namespace idem::settlement {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t largest_file = std::size_t{512} * 1024 * 1024;
constexpr std::size_t batch_size = 5000;

// Imports for one acquirer take turns. An update, not a lock, so that an older snapshot fails.
pg::Statement lock_acquirer{
    "UPDATE idempotency.acquirers SET enabled = enabled WHERE name = $1 RETURNING settlement_format"};

pg::Statement default_format{
    "SELECT coalesce((SELECT name FROM idempotency.all_settlement_formats WHERE name = $1), 'generic')"};

pg::Statement find_twin{
    "SELECT file_id, lines FROM idempotency.settlement_files WHERE acquirer = $1 AND digest = $2"};

pg::Statement read_overlap{R"(
  SELECT ARRAY(SELECT identity FROM idempotency.settlement_lines l WHERE l.file_id = f.file_id AND at BETWEEN $2 AND $3)
  FROM idempotency.settlement_files f WHERE acquirer = $1 AND last_at >= $2 AND first_at <= $3)"};

pg::Statement insert_file{R"(
  INSERT INTO idempotency.settlement_files (acquirer, digest, name, format, lines, new_lines, first_at, last_at, imported_at)
  VALUES ($1, $2, $3, $4, $5, $6, $7, $8, clock_timestamp()) RETURNING file_id)"};

pg::Statement insert_lines{R"(
  INSERT INTO idempotency.settlement_lines (file_id, line, at, amount, identity, provider_key, kind, type, currency,
                                            reference, payment_reference)
  SELECT $1, unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7), unnest($8), unnest($9),
         unnest($10), unnest($11))"};

// The server's own reading of a date, in UTC unless it names a zone. Words such as "today" are no dates here.
std::optional<Time> parse_date(const std::string& text) {
  if (std::ranges::count_if(text, [](char letter) { return letter >= '0' && letter <= '9'; }) < 3) return {};
  const std::optional<TimestampTz> parsed = pg::guarded([&] { return pg::parse_timestamp(text.c_str()); });
  const Time time = pg::server_epoch + Duration{parsed.value_or(0)};
  using std::chrono::sys_days, std::chrono::year;
  if (!parsed || time < sys_days{year{1990} / 1 / 1} || time >= sys_days{year{2200} / 1 / 1}) return {};
  return time;
}

std::optional<std::string_view> to_text(std::string_view bytes) {
  const int size = static_cast<int>(bytes.size());
  if (!pg::guarded([&] { return pg_verify_mbstr(PG_UTF8, bytes.data(), size, true); })) return {};
  return bytes;
}

struct Hash {
  std::size_t operator()(const Uuid& identity) const {
    std::size_t bits = 0;
    std::memcpy(&bits, identity.bytes.data(), sizeof bits);
    return bits;
  }
};

// The lines of one file, packed, until it is known which of them are new.
class File {
 public:
  struct Line {
    Uuid identity;
    Time at;
    Money amount;
    std::optional<Uuid> provider_key;
    std::size_t text;  // where its type, reference and payment reference are, each ended by a NUL
    std::string_view currency;
    std::int32_t number;
    LineKind kind;
  };

  void add(const SettlementLine& line) {
    // To the minute, because a spreadsheet drops seconds.
    const Time minute = std::chrono::floor<std::chrono::minutes>(line.at);
    std::string type(line.kind <= LineKind::chargeback ? name_of(line.kind) : line.type);
    std::ranges::transform(type, type.begin(), lower_case);
    const std::string numbers = concat(line.amount, " ", minute.time_since_epoch().count() / 60000000);
    const Digest digest = sha256({type, "\0"sv, line.reference, "\0"sv, line.payment_reference, "\0"sv,
                                  line.line_id, "\0"sv, line.currency, numbers});
    Uuid identity;
    std::memcpy(identity.bytes.data(), digest.data(), identity.bytes.size());
    lines.push_back({identity, line.at, line.amount, line.provider_key, text_.size(), line.currency,
                     static_cast<std::int32_t>(line.number), line.kind});
    for (const std::string_view part : {line.type, line.reference, line.payment_reference})
      text_.append(part).push_back('\0');
    first_at = std::min(first_at, minute);
    last_at = std::max(last_at, minute + std::chrono::minutes{1});
    if (std::ssize(lines) % lines_between_reports == 0) pg::notice(concat("read ", lines.size(), " lines"));
  }

  // Tells equal lines apart, and gives a digest that ignores how the file was sorted or saved.
  Digest finish() {
    std::vector<std::pair<std::array<std::uint64_t, 2>, std::size_t>> order(lines.size());
    for (std::size_t index = 0; index < lines.size(); ++index) {
      std::memcpy(order[index].first.data(), lines[index].identity.bytes.data(), sizeof(Uuid));
      order[index].second = index;
    }
    std::ranges::sort(order, [](const auto& left, const auto& right) {
      pg::check_cancel();
      return left < right;
    });
    std::string all;
    all.reserve(order.size() * sizeof(Uuid));
    for (std::size_t index = 0, repeats = 0; index < order.size(); ++index) {
      repeats = index > 0 && order[index].first == order[index - 1].first ? repeats + 1 : 0;
      const std::array<std::uint64_t, 2> identity{order[index].first[0] + repeats, order[index].first[1]};
      if (repeats > 0)
        std::memcpy(lines[order[index].second].identity.bytes.data(), identity.data(), sizeof identity);
      all.append(reinterpret_cast<const char*>(identity.data()), sizeof identity);
    }
    return sha256({all});
  }

  [[nodiscard]] std::array<std::string_view, 3> texts_of(const Line& line) const {
    std::string_view rest = std::string_view(text_).substr(line.text);
    return {take_until(rest, '\0'), take_until(rest, '\0'), take_until(rest, '\0')};
  }

  std::vector<Line> lines;
  Time first_at = Time::max();
  Time last_at = Time::min();

 private:
  std::string text_;
};

void drop_known_lines(pg::Session& session, std::string_view acquirer, File& file) {
  const pg::Rows overlap = session.run(read_overlap, acquirer, file.first_at, file.last_at);
  std::unordered_set<Uuid, Hash> known;
  for (std::size_t row = 0; row < overlap.size(); ++row) {
    std::vector<Uuid> identities;
    overlap.read_into(row, identities);
    known.insert(identities.begin(), identities.end());
    pg::check_cancel();
  }
  if (!known.empty())
    std::erase_if(file.lines, [&](const File::Line& line) { return known.contains(line.identity); });
}

void store(pg::Session& session, std::int64_t file_id, const File& file, std::span<const File::Line> lines) {
  const pg::ScratchMemory memory;
  const auto column = [&](auto field) { return pg::column_of(lines, field); };
  const auto text = [&](std::size_t part) {
    return column([&](const File::Line& line) { return pg::null_if_empty(file.texts_of(line).at(part)); });
  };
  using Line = File::Line;
  session.run(insert_lines, file_id, column(&Line::number), column(&Line::at), column(&Line::amount),
              column(&Line::identity), column(&Line::provider_key), column(&Line::kind), text(0),
              column([](const Line& line) { return pg::null_if_empty(line.currency); }), text(1), text(2));
}

Datum import_file(pg::Call& call) {
  maintenance::begin_coordinator_write("idem_settlement_import()");
  const std::string_view acquirer = call.name(0, "acquirer");
  const pg::Payload payload(call.type_of(1), call.argument(1), "file", largest_file);
  if (payload.kind() == pg::Payload::Kind::null) throw pg::null_argument("file");
  if (payload.kind() == pg::Payload::Kind::jsonb)
    throw Error(sqlstate::wrong_type, "file must be text or bytea, not jsonb");
  const pg::NullableText name = call.optional_name(3, "name");

  pg::make_durable();
  pg::Session session;
  const pg::Rows settings = session.run(lock_acquirer, acquirer);
  if (settings.empty()) throw no_such_acquirer(acquirer);
  pg::NullableText chosen = call.optional_name(2, "format");
  if (!chosen) chosen = settings.scalar<pg::NullableText>();
  const std::string_view format =
      chosen ? *chosen : session.run(default_format, acquirer).scalar<std::string_view>();
  File file;
  {
    const pg::PinnedSettings dates(
        {{"TimeZone", "UTC"}, {"DateStyle", "ISO, DMY"}, {"timezone_abbreviations", "Default"}});
    read_settlement_file(
        payload.bytes(), read_format(session, format),
        {parse_date, to_text, [&](const SettlementLine& line) { file.add(line); }, pg::check_cancel});
  }
  const std::int64_t count = std::ssize(file.lines);
  // Each day's file with no lines is news, though they are all alike.
  const Digest digest = count > 0 ? file.finish() : sha256({name.value_or("")});
  if (count == 0) file.first_at = file.last_at = pg::now();
  if (const pg::Rows twin = session.run(find_twin, acquirer, digest); !twin.empty()) {
    std::int64_t file_id = 0;
    std::int64_t lines = 0;
    twin.read_into(0, file_id, lines);
    return call.row("duplicate"sv, file_id, lines, std::int64_t{0});
  }

  drop_known_lines(session, acquirer, file);
  const std::int64_t new_lines = std::ssize(file.lines);
  const auto file_id =
      session.run(insert_file, acquirer, digest, name, format, count, new_lines, file.first_at, file.last_at)
          .scalar<std::int64_t>();
  for (std::size_t done = 0; done < file.lines.size(); done += batch_size) {
    if (done > 0 && done % lines_between_reports == 0)
      pg::notice(concat("stored ", done, " of ", new_lines, " lines"));
    store(session, file_id, file,
          std::span(file.lines).subspan(done, std::min(batch_size, file.lines.size() - done)));
  }
  return call.row("imported"sv, file_id, count, new_lines);
}

}  // namespace
}  // namespace idem::settlement

IDEM_FUNCTION(idem_settlement_import, idem::settlement::import_file)
