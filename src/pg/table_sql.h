// The statements that read and write a table's single rows, made from its layout.
#pragma once

#include "pg/table.h"

namespace idem::pg {

enum class Query { select, select_latest, lock, try_lock, insert, insert_if_absent, update, remove };

std::vector<RowVersion> read_rows(Layout& layout, Query query, UntypedTable::Key key);

// False if no row was written.
bool write_row(Layout& layout, Query query, const Datum* datums, const bool* nulls,
               const RowVersion& old = {});

// Call guarded. Room for this many columns.
RowVersion blank_version(std::size_t width);

}  // namespace idem::pg
