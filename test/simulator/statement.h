// An acquirer's settlement files, with planted errors, and the discrepancies that they should cause.
#pragma once

#include "simulator/book.h"
#include "simulator/profile.h"

namespace simulator {

struct Discrepancy {
  std::string kind;
  std::string reference;
  std::int64_t amount = 0;  // the line's, or ours if there is no line
  std::string charge_id;    // empty if the line is about no order

  // NOLINTNEXTLINE(modernize-use-nullptr): it misreads the generated comparison with 0
  auto operator<=>(const Discrepancy&) const = default;
};

struct Statement {
  std::string format;
  // They overlap, and the last repeats the first.
  std::vector<std::string> files{};
  std::vector<Discrepancy> expected{};
};

Statement write_statement(Dialect dialect, const Book& book, std::uint64_t seed);

}  // namespace simulator
