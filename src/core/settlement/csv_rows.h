// The rows of a delimited file, through libcsv.
#pragma once

#include <csv.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace idem {

class CsvRows {
 public:
  CsvRows(std::string_view file, char delimiter);
  CsvRows(const CsvRows&) = delete;
  CsvRows& operator=(const CsvRows&) = delete;
  ~CsvRows();

  // Moves to the next row that isn't blank. False at the end, or where the quoting is broken.
  bool next();
  [[nodiscard]] bool is_broken() const { return broken_; }

  // Where the row begins, from 1.
  [[nodiscard]] std::int64_t line() const { return line_; }
  [[nodiscard]] std::size_t size() const { return ends_.size(); }
  // Without spaces around it. Empty past the end of the row.
  [[nodiscard]] std::string_view operator[](std::size_t column) const;

 private:
  bool read_row();
  static void on_cell(void* text, std::size_t size, void* self) noexcept;
  static void on_row(int terminator, void* self) noexcept;

  csv_parser parser_{};
  std::string_view rest_;
  std::string cells_;
  std::vector<std::size_t> ends_;
  std::int64_t line_ = 0;
  std::int64_t lines_read_ = 0;
  bool row_ended_ = false;
  bool broken_ = false;
};

}  // namespace idem
