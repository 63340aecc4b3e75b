#include "keys/key_path.h"
#include "pg/session.h"

namespace idem::keys {
namespace {

using TransactionColumn = pg::Opaque<XIDOID>;
using PlaceColumn = pg::Opaque<TIDOID>;

#define KEY_COLUMNS                                                                                       \
  "created_at, expires_at, sweep_at, completed_at, lease_until, lease_microseconds, ttl_microseconds, "   \
  "token, downstream_key, attempt, status, scope, key, fingerprint, trace_id, response, response_bytes, " \
  "headers, checkpoint"

#define SELECT_KEY "SELECT " KEY_COLUMNS ", xmin, ctid FROM idempotency.keys WHERE scope = $1 AND key = $2"
pg::Statement select_key{SELECT_KEY};
// A replay writes nothing, and the standby that it must wait for is that of the key's node.
pg::Statement select_latest{SELECT_KEY, SELECT_KEY " AND idempotency.make_durable()"};

// With a conflict target, this raises a unique violation during REINDEX CONCURRENTLY.
pg::Statement insert_key{
    "INSERT INTO idempotency.keys (" KEY_COLUMNS
    ") VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, "
    "$18, $19) ON CONFLICT DO NOTHING"};

// Found by ctid: under SERIALIZABLE, an index scan would lock its page and fail the claims of neighbouring
// keys.
pg::Statement update_key{R"(
  UPDATE idempotency.keys
  SET created_at = $1, expires_at = $2, sweep_at = $3, completed_at = $4, lease_until = $5,
      lease_microseconds = $6, ttl_microseconds = $7, token = $8, downstream_key = $9, attempt = $10,
      status = $11, fingerprint = $14, trace_id = $15, response = $16, response_bytes = $17, headers = $18,
      checkpoint = $19
  WHERE scope = $12 AND key = $13 AND xmin = $20 AND ctid = $21)"};

pg::Statement delete_key{
    "DELETE FROM idempotency.keys WHERE scope = $12 AND key = $13 AND xmin = $20 AND ctid = $21"};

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
  rows.read_copy(index, wide_types, wide.datums.data(), wide.nulls.data());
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

std::optional<KeyVersion> select(const KeyId& id, bool latest) {
  pg::Session session;
  const auto values = pg::values_of(id.scope, id.key);
  const pg::Arguments arguments{pg::types_of<pg::Text, pg::Text>, values.datums.data(), values.nulls.data()};
  const pg::Rows rows = latest ? session.execute(select_latest, arguments, latest_snapshot())
                               : session.execute(select_key, arguments);
  std::optional<KeyVersion> found;
  for (std::size_t i = 0; i < rows.size(); ++i) keep_newer(found, version_of(rows, i));
  return found;
}

bool write(pg::Statement& statement, const KeyRow& row, const KeyVersion& old) {
  WideRow wide;
  std::ranges::copy(row.datums, wide.datums.begin());
  std::ranges::copy(row.nulls, wide.nulls.begin());
  wide.set(writer_column, TransactionColumn{TransactionIdGetDatum(old.writer)});
  wide.set(place_column, PlaceColumn{PointerGetDatum(&old.place)});
  pg::Session session;
  const bool written =
      !session.execute(statement, {wide_types, wide.datums.data(), wide.nulls.data()}, latest_snapshot())
           .empty();
  pg::guarded(CommandCounterIncrement);
  return written;
}

}  // namespace

std::optional<KeyVersion> GeneralPath::read(const KeyId& id) { return select(id, false); }

std::optional<KeyVersion> GeneralPath::read_latest(const KeyId& id) { return select(id, true); }

bool GeneralPath::insert(const KeyRow& row) { return write(insert_key, row, {}); }

bool GeneralPath::update(const KeyVersion& old, const KeyRow& row) { return write(update_key, row, old); }

bool GeneralPath::remove(const KeyVersion& old) { return write(delete_key, old.row, old); }

}  // namespace idem::keys
