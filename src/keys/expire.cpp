// The sweeper. It only reclaims space: whether a key has expired is decided when it is read.
#include <unordered_map>

#include "maintenance/launcher.h"
#include "maintenance/shared_state.h"
#include "pg/call.h"
#include "pg/distribution.h"
#include "pg/session.h"
#include "pg/transaction.h"

namespace idem::keys {
namespace {

constexpr std::int64_t batch_size = 10000;

// A row that is due but has not expired gets a later sweep time, unless it expires within the same second.
// Rows in use are skipped, so the sweeper never waits.
constexpr const char* sweep_due = R"(
  WITH due AS MATERIALIZED (
    SELECT ctid AS place, expires_at <= $1 AS expired
    FROM %1$s
    WHERE sweep_at <= $1 AND (expires_at <= $1 OR expires_at >= sweep_at + interval '1 second')
    ORDER BY sweep_at LIMIT $2
    FOR UPDATE SKIP LOCKED
  ), deleted AS (
    DELETE FROM %1$s WHERE ctid = ANY (ARRAY(SELECT place FROM due WHERE expired)) RETURNING 1
  ), postponed AS (
    UPDATE %1$s SET sweep_at = date_trunc('second', expires_at, 'UTC')
    WHERE ctid = ANY (ARRAY(SELECT place FROM due WHERE NOT expired))
  )
  SELECT (SELECT count(*) FROM due), (SELECT count(*) FROM deleted))";

pg::Statement& sweep_statement(const std::string& table) {
  static std::unordered_map<std::string, std::pair<std::string, pg::Statement>> kept;
  auto& [sql, statement] = kept[table];
  if (sql.empty()) sql = pg::guarded([&] { return psprintf(sweep_due, table.c_str()); });
  statement.sql = sql.c_str();
  return statement;
}

// Citus can neither lock nor skip rows across shards, so each node sweeps its own shards directly.
std::vector<std::string> local_tables(pg::Session& session) {
  static pg::Statement list_shards{R"(
    SELECT ARRAY(SELECT shard_name(logicalrelid, shardid) FROM pg_dist_shard JOIN pg_dist_placement USING (shardid)
                 JOIN pg_dist_local_group USING (groupid) WHERE logicalrelid = 'idempotency.keys'::regclass))"};
  if (!pg::is_distributed()) return {"idempotency.keys"};
  return session.run(list_shards).scalar<std::vector<std::string>>();
}

struct Sweep {
  std::int64_t deleted = 0;
  bool more_due = true;
};

// Survivors don't count towards max_keys, but have a bound of their own.
Sweep sweep_this_node(std::int64_t max_keys) {
  pg::Session session;
  const pg::PinnedSettings pinned = pg::in_index_order();
  const std::vector<std::string> tables = local_tables(session);
  const Time now = pg::now();
  Sweep result;
  auto table = tables.begin();
  for (std::int64_t spared = 0; table != tables.end() && result.deleted < max_keys && spared < batch_size;) {
    const std::int64_t limit = std::min(max_keys - result.deleted, batch_size);
    std::int64_t due = 0;
    std::int64_t deleted = 0;
    session.run(sweep_statement(*table), now, limit).read_into(0, due, deleted);
    result.deleted += deleted;
    spared += due - deleted;
    if (due < limit) ++table;
  }
  result.more_due = table != tables.end();
  maintenance::count(maintenance::Counter::expired, result.deleted);
  return result;
}

Sweep sweep(std::int64_t max_keys) {
  static pg::Statement ask_nodes{R"(
    SELECT sum((node -> 'deleted')::bigint)::bigint, bool_or((node -> 'more_due')::boolean)
    FROM idempotency.on_every_node(format('idempotency.sweep_node_keys(%s)', $1)) node)"};
  if (!pg::is_distributed() || pg::is_worker_node()) return sweep_this_node(max_keys);
  Sweep result;
  pg::Session().run(ask_nodes, max_keys).read_into(0, result.deleted, result.more_due);
  return result;
}

Datum sweep_node(pg::Call& call) {
  const Sweep result = sweep_this_node(call.positive_count(0, "max_keys"));
  return call.row(result.deleted, result.more_due);
}

Datum expire(pg::Call& call) {
  maintenance::begin_write("idem_expire()");
  return call.value(sweep(call.positive_count(0, "max_keys")).deleted);
}

// Maintenance is not use: it must not keep an idle database's visits coming.
Datum sweep_batch(pg::Call& call) { return call.value(sweep(call.positive_count(0, "batch_size")).more_due); }

}  // namespace
}  // namespace idem::keys

IDEM_FUNCTION(idem_expire, idem::keys::expire)
IDEM_FUNCTION(idem_sweep_node_keys, idem::keys::sweep_node)
IDEM_FUNCTION(idem_sweep_keys, idem::keys::sweep_batch)
