#include "keys/key_path.h"

namespace idem::keys {
namespace {

using TransactionColumn = pg::Opaque<XIDOID>;
using PlaceColumn = pg::Opaque<TIDOID>;

#define KEY_COLUMNS                                                                                       \
  "created_at, expires_at, sweep_at, completed_at, lease_until, lease_microseconds, ttl_microseconds, "   \
  "token, downstream_key, attempt, status, scope, key, fingerprint, trace_id, response, response_bytes, " \
  "headers, checkpoint"

pg::Statement select_key{"SELECT " KEY_COLUMNS
                         ", xmin, ctid FROM idempotency.keys WHERE scope = $1 AND key = $2"};

// With a conflict target, this raises a unique violation during REINDEX CONCURRENTLY.
pg::Statement insert_key{
    "INSERT INTO idempotency.keys (" KEY_COLUMNS
    ") VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, "
    "$18, $19) ON CONFLICT DO NOTHING"};

pg::Statement update_key{R"(
  UPDATE idempotency.keys
  SET created_at = $1, expires_at = $2, sweep_at = $3, completed_at = $4, lease_until = $5,
      lease_microseconds = $6, ttl_microseconds = $7, token = $8, downstream_key = $9, attempt = $10,
      status = $11, fingerprint = $14, trace_id = $15, response = $16, response_bytes = $17, headers = $18,
      checkpoint = $19
  WHERE scope = $12 AND key = $13 AND xmin = $20)"};

pg::Statement delete_key{"DELETE FROM idempotency.keys WHERE scope = $12 AND key = $13 AND xmin = $20"};

// A row's columns, then its xmin, then its ctid.
constexpr std::size_t writer_column = column::count;
constexpr std::size_t place_column = column::count + 1;
using WideRow = pg::Values<column::count + 2>;
constexpr auto wide_types = [] {
  std::array<Oid, column::count + 2> types{};
  std::ranges::copy(column::types, types.begin());
  types[writer_column] = XIDOID;
  types[place_column] = TIDOID;
  return types;
}();

KeyVersion version_of(const pg::Rows& rows, std::size_t index) {
  WideRow wide;
  rows.read(index, wide_types, wide.datums.data(), wide.nulls.data());
  KeyVersion version;
  std::copy_n(wide.datums.begin(), column::count, version.row.datums.begin());
  std::copy_n(wide.nulls.begin(), column::count, version.row.nulls.begin());
  version.writer = DatumGetTransactionId(wide.get<TransactionColumn>(writer_column).datum);
  version.place = *reinterpret_cast<ItemPointer>(DatumGetPointer(wide.get<PlaceColumn>(place_column).datum));
  return version;
}

// Under READ COMMITTED a statement's own snapshot is the latest.
Snapshot latest_snapshot() {
  return IsolationUsesXactSnapshot() ? pg::guarded(GetLatestSnapshot) : InvalidSnapshot;
}

}  // namespace

std::optional<KeyVersion> GeneralPath::select(const KeyId& id, Snapshot snapshot) {
  const auto values = pg::values_of(id.scope, id.key);
  const pg::Rows rows = session_.execute(
      select_key, {pg::types_of<pg::Text, pg::Text>, values.datums.data(), values.nulls.data()}, snapshot);
  // An old snapshot can show a version that has since been replaced, beside the transaction's own.
  std::optional<KeyVersion> found;
  for (std::size_t i = 0; i < rows.size() && !(found && found->is_own()); ++i) found = version_of(rows, i);
  return found;
}

std::optional<KeyVersion> GeneralPath::read(const KeyId& id) { return select(id, InvalidSnapshot); }

std::optional<KeyVersion> GeneralPath::read_latest(const KeyId& id, const KeyVersion& /*probed*/) {
  return select(id, latest_snapshot());
}

bool GeneralPath::write(pg::Statement& statement, const KeyRow& row, TransactionId old_writer) {
  WideRow wide;
  std::ranges::copy(row.datums, wide.datums.begin());
  std::ranges::copy(row.nulls, wide.nulls.begin());
  wide.set(writer_column, TransactionColumn{TransactionIdGetDatum(old_writer)});
  const pg::Arguments arguments{std::span(wide_types).first(place_column), wide.datums.data(),
                                wide.nulls.data()};
  const bool written = !session_.execute(statement, arguments, latest_snapshot()).empty();
  pg::guarded(CommandCounterIncrement);
  return written;
}

bool GeneralPath::insert(const KeyRow& row) { return write(insert_key, row, InvalidTransactionId); }

bool GeneralPath::update(const KeyVersion& old, const KeyRow& row) {
  return write(update_key, row, old.writer);
}

bool GeneralPath::remove(const KeyVersion& old) { return write(delete_key, old.row, old.writer); }

}  // namespace idem::keys
