#include "core/settlement/csv_rows.h"

#include "core/base/names.h"
#include "core/base/text.h"

namespace idem {
namespace {

// Bounds the memory of a row, and what an unclosed quote can swallow.
constexpr std::size_t longest_row = std::size_t{1024} * 1024;

// Pasting leaves no-break and zero-width spaces, and joining files leaves byte order marks.
std::string_view without_padding(std::string_view cell) {
  const auto is_ascii = [](char letter) { return static_cast<unsigned char>(letter) < 0x80; };
  for (std::size_t before = 0; cell.size() != before;) {
    cell = trimmed(cell);
    before = cell.size();
    if (cell.empty() || (is_ascii(cell.front()) && is_ascii(cell.back()))) break;
    for (const std::string_view space : words("\u00a0", "\u200b", "\ufeff")) {
      if (cell.starts_with(space)) cell.remove_prefix(space.size());
      if (cell.ends_with(space)) cell.remove_suffix(space.size());
    }
  }
  return cell;
}

}  // namespace

CsvRows::CsvRows(std::string_view file, char delimiter) : rest_(file) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (rest_.starts_with(byte_order_mark)) rest_.remove_prefix(byte_order_mark.size());
  // Not strict about a quote inside a bare cell, which people type; but one that never closes is broken.
  csv_init(&parser_, CSV_REPALL_NL);
  csv_set_delim(&parser_, delimiter);
  csv_set_blk_size(&parser_, 4096);
}

CsvRows::~CsvRows() { csv_free(&parser_); }

// An exception must not cross libcsv's frames.
void CsvRows::on_cell(void* text, std::size_t size, void* self) noexcept {
  auto& rows = *static_cast<CsvRows*>(self);
  try {
    rows.cells_.append(without_padding({static_cast<const char*>(text), size}));
    rows.ends_.push_back(rows.cells_.size());
  } catch (const std::bad_alloc&) {
    rows.broken_ = true;
  }
}

void CsvRows::on_row(int /*terminator*/, void* self) noexcept {
  static_cast<CsvRows*>(self)->row_ended_ = true;
}

// One line at a time, which is what gives rows their line numbers.
bool CsvRows::read_row() {
  cells_.clear();
  ends_.clear();
  row_ended_ = false;
  line_ = lines_read_ + 1;
  if (rest_.empty()) return false;
  for (std::size_t taken = 0; !row_ended_ && !broken_;) {
    const auto* end =
        std::ranges::find_if(rest_, [](char letter) { return letter == '\n' || letter == '\r'; });
    const auto size = static_cast<std::size_t>(end - rest_.begin());
    // Past a row's first line, a quote out of place means that a stray one has swallowed other rows.
    csv_set_opts(&parser_, taken == 0 ? CSV_REPALL_NL : CSV_REPALL_NL | CSV_STRICT);
    taken += size + 1;
    broken_ = rest_.empty() || taken > longest_row ||
              csv_parse(&parser_, rest_.data(), size, on_cell, on_row, this) != size ||
              csv_parse(&parser_, "\n", 1, on_cell, on_row, this) != 1 || broken_;
    rest_.remove_prefix(size);
    rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, rest_.size()));
    ++lines_read_;
  }
  return !broken_;
}

bool CsvRows::next() {
  while (read_row()) {
    if (!cells_.empty()) return true;
  }
  return false;
}

std::string_view CsvRows::operator[](std::size_t column) const {
  if (column >= ends_.size()) return {};
  const std::size_t begin = column == 0 ? 0 : ends_[column - 1];
  return {cells_.data() + begin, ends_[column] - begin};
}

}  // namespace idem
