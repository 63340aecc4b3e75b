#!/usr/bin/env bash
# The extension on a Citus coordinator with two workers. It needs a server that already has Citus.
# Usage, inside support/sandbox.sh: check.sh [same_answers | differences | stored_data | workers | standby | new_node | shard_moves]
# shellcheck disable=SC2317 # the checks are called by name
set -euo pipefail
# shellcheck source=test/citus/nodes.sh
source "$(dirname "$0")/nodes.sh"

if [[ ! -f $(pg_config --sharedir)/extension/citus.control ]]; then
  echo "  skipped: this server has no Citus. Name one that has with PG_CONFIG." && exit 0
fi

work=$IDEM_SANDBOX/citus
log=$work/log
sql() { on coordinator -d regression "$@"; }
distribute() { sql -c 'SELECT idem_distribute()' >/dev/null; }

regress() {
  (cd "$work" && "$(dirname "$("$PG_CONFIG" --pgxs)")/../test/regress/pg_regress" --bindir= --inputdir=. \
    --outputdir=. --use-existing --dbname=regression --host="$(home_of coordinator)" "$1" >/dev/null) ||
    { cat "$work/regression.diffs" && false; }
}

# The single server's tests, less those that change settings in a session or use SQL that Citus can't plan.
same_answers() {
  local name
  for name in fencing requests responses charge_{create,feed,scenarios} attempt_{loop,breakers,scenarios} \
    webhook_{adyen,replays,schemes,secrets} settlement_{files,formats,maintain,reconcile}; do
    create_database regression
    distribute
    regress "$name"
  done
}

differences() {
  local name
  for name in delegation housekeeping; do
    create_database regression
    regress "citus/$name"
  done
}

contents() { sql -f test/support/contents.sql | sql; }

# Distributing keeps what was stored, and so does a dump of the coordinator.
stored_data() {
  create_database regression
  sql -f test/support/everything.sql >/dev/null
  contents >"$work/before"
  distribute
  diff "$work/before" <(contents)
  pg_dump -h "$(home_of coordinator)" -e idempotency regression >"$work/dump"
  create_database regression
  sql -f "$work/dump" >/dev/null
  distribute
  diff "$work/before" <(contents)
  sql -f test/install/flows.sql
}

# configure SETTING VALUE NODE...
configure() {
  local node
  for node in "${@:3}"; do
    on "$node" -c "ALTER SYSTEM SET $1 = '$2'" -c 'SELECT pg_reload_conf()'
    on "$node" -c CHECKPOINT -c CHECKPOINT # by now every process has seen it
  done
}

# becomes QUERY VALUE
becomes() {
  local tries
  for ((tries = 600; tries > 0; tries--)); do
    [[ $(sql -c "$1") != "$2" ]] || return 0
    sleep 0.1
  done
  echo "never $2: $1" && false
}

# Nobody calls anything: the coordinator's background worker sweeps every node.
workers() {
  create_database regression
  distribute
  sql -c "SELECT idem_once(shop::text, 'k', '1 microsecond') FROM generate_series(1, 40) shop" >/dev/null
  configure idempotency.maintenance_interval 50 "${nodes[@]}"
  becomes 'SELECT count(*) FROM idempotency.keys' 0
  configure idempotency.maintenance_interval 0 "${nodes[@]}"
}

# A repeat that is not delegated waits for the standby of the key's node.
standby() {
  create_database regression
  distribute
  sql -c "SELECT idem_once('s', 'k')"
  configure synchronous_standby_names absent worker1 worker2
  sql -c "SELECT idem_once(shop, 'k') FROM unnest('{s}'::text[]) shop" &
  local status=0
  becomes "SELECT count(*) FROM citus_stat_activity WHERE wait_event = 'SyncRep'" 1 || status=1
  configure synchronous_standby_names '' worker1 worker2
  wait $!
  return "$status"
}

# Moves the shards that hold the charges of one scope to the other worker, and prints 1, or 0 if there are none.
move_shards() {
  sql -c "SELECT get_shard_id_for_distribution_column('idempotency.charges', scope) FROM idempotency.charges LIMIT 1" |
    while read -r shard; do
      sql <<SQL
SELECT format('SELECT citus_move_shard_placement(%s, %s, %s, %L)', shardid, source.nodeid, target.nodeid, '$1')
FROM pg_dist_placement JOIN pg_dist_node source USING (groupid), pg_dist_node target
WHERE shardid = $shard AND target.groupid NOT IN (0, source.groupid) \gexec
SQL
    done | wc -l
}

# A node that joins later gets the functions and the grants.
new_node() {
  create_database regression
  sql -c "SELECT citus_remove_node('$(home_of worker2)', 5432)" -f test/support/everything.sql -c 'ALTER ROLE shop_app LOGIN'
  on worker2 -d regression -c 'SET citus.enable_ddl_propagation = off' -c 'DROP EXTENSION idempotency'
  distribute
  sql -c "SELECT citus_add_node('$(home_of worker2)', 5432)"
  distribute
  move_shards block_writes
  [[ $(sql -U shop_app -c "SELECT state FROM idem_attempt_finish('shop', 'c', 'a', 1, 'approved')") == authorized ]]
}

# The simulator's audit, while its shard goes back and forth in both of Citus's ways.
shard_moves() {
  local drill moved moves=0 modes=(force_logical block_writes)
  create_database regression
  distribute
  sql -c "ALTER DATABASE regression SET idempotency.lease = '2s'" \
    -c "ALTER DATABASE regression SET idempotency.routing_deadline = '10s'"
  timeout 600 .build/cmake/simulator --seed 1 --payments 600 --drill "host=$(home_of coordinator) dbname=regression" &
  drill=$!
  while ((moves < 4)) && kill -0 "$drill" 2>/dev/null; do
    # A move can lose a deadlock, and is then tried again.
    if moved=$(move_shards "${modes[moves % 2]}"); then moves=$((moves + moved)); fi
    sleep 0.5
  done
  wait "$drill"
  echo "shards moved $moves times"
  ((moves > 0))
}

mkdir -p "$work/results/citus"
ln -sfn "$PWD/sql/regress" "$work/sql"
ln -sfn "$PWD/expected" "$work/expected"
start_nodes
trap stop_nodes EXIT

(($# > 0)) || set -- same_answers differences stored_data workers standby new_node shard_moves
status=0
for name in "$@"; do
  # In the background, because a condition would turn off errexit inside it.
  "$name" >"$log" 2>&1 &
  wait $! && echo "  $name: ok" && continue
  echo "  $name: FAILED"
  cat "$log"
  status=1
done
exit $status
