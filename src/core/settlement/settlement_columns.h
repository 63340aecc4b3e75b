// Finds a settlement file's delimiter and header, and where the format's columns are.
#pragma once

#include "core/settlement/csv_rows.h"
#include "core/settlement/settlement_file.h"

namespace idem {

inline constexpr std::size_t no_column = -1;
using Places = std::vector<std::size_t>;

struct AmountPlace {
  std::size_t amount, debit, currency;
};

struct Layout {
  char delimiter = ',';
  std::int64_t header_line = 0;
  std::vector<std::string> headers;
  Places type, reference, payment_reference, provider_key, line_id, date, time_zone;
  std::vector<AmountPlace> amounts, net_amounts;
};

// Throws an error that names the columns that are missing.
Layout find_layout(std::string_view file, const SettlementFormat& format);

// The same words, whatever their letter case, and whether spaces, hyphens or underscores join them.
bool same_label(std::string_view one, std::string_view other);

}  // namespace idem
