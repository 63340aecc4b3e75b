#!/usr/bin/env bash
# The extension on a Citus coordinator with two workers. It needs a server that already has Citus.
# Usage, inside support/sandbox.sh: check.sh [CHECK...], where the checks are those in the list near the end.
# shellcheck disable=SC2317 # the checks are called by name
set -euo pipefail
# shellcheck source=test/citus/nodes.sh
source "$(dirname "$0")/nodes.sh"

if [[ ! -f $(pg_config --sharedir)/extension/citus.control ]]; then
  echo "  skipped: this server has no Citus. Name one that has with PG_CONFIG." && exit 77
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

# The provider key that each node gives to one command, whether it runs the call itself or delegates it.
keys_by_node() {
  local node scope
  for node in "${nodes[@]}"; do
    for scope in "'keyed'" "(SELECT 'keyed')"; do
      on "$node" -d regression <<SQL
BEGIN;
SELECT FROM idem_charge_create($scope, 'c', 100, 'USD') \gset
SELECT FROM idem_charge_transition($scope, 'c', 'authorize', 'a') \gset
SELECT provider_key FROM idem_charge_operations($scope, 'c');
ROLLBACK;
SQL
    done
  done
}

nodes_agree_on_keys() {
  keys_by_node >"$work/keys"
  cat "$work/keys"
  [[ $(grep -c . "$work/keys") == 6 && $(sort -u "$work/keys" | wc -l) == 1 ]]
}

# Each node draws a seed of its own, and must take the coordinator's. Distributing changes no key.
same_keys() {
  local key
  create_database regression
  key=$(sql -c BEGIN -c "SELECT FROM idem_charge_create('keyed', 'c', 100, 'USD'), idem_charge_transition('keyed', 'c', 'authorize', 'a')" \
    -c "SELECT provider_key FROM idem_charge_operations('keyed', 'c')" -c ROLLBACK | tail -n 1)
  distribute
  nodes_agree_on_keys
  distribute
  nodes_agree_on_keys
  grep -qx "$key" "$work/keys"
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

# A node that joins later gets the functions, the grants, the acquirers and the seed.
new_node() {
  create_database regression
  sql -c "SELECT citus_remove_node('$(home_of worker2)', 5432)" -f test/support/everything.sql -c 'ALTER ROLE shop_app LOGIN'
  on worker2 -d regression -c 'SET citus.enable_ddl_propagation = off' -c 'DROP EXTENSION idempotency'
  distribute
  sql -c "SELECT citus_add_node('$(home_of worker2)', 5432)"
  distribute
  move_shards block_writes
  [[ $(sql -U shop_app -c "SELECT state FROM idem_attempt_finish('shop', 'c', 'a', 1, 'approved')") == authorized ]]
  nodes_agree_on_keys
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

install_checkout() {
  test/support/server.sh install "$IDEM_SANDBOX/server" .
  restart_nodes
}

# Every node's objects, shards and grants, and what Citus has recorded of them. Object numbers differ, and a check
# that is added to a shard later gets the shard's number.
catalogs() {
  local node
  for node in "${nodes[@]}"; do
    PGOPTIONS='-c citus.override_table_visibility=off -c citus.enable_manual_changes_to_shards=on' \
      pg_dump -h "$(home_of "$node")" --binary-upgrade --schema-only -n idempotency -n public "$1" |
      grep -vE '^(--|$|\\(un)?restrict|SET relfrozenxid|WHERE oid = )|binary_upgrade_'
    on "$node" -d "$1" -c 'SELECT pg_describe_object(classid, objid, objsubid), distribution_argument_index, force_delegation
                           FROM pg_dist_object ORDER BY 1'
  done | sed -E "/^database $1/d; s/(CONSTRAINT \w+)_[0-9]{6} CHECK/\1 CHECK/"
}

# Two databases that 0.1.0 filled and distributed: one ends as a new installation, and the other has the hard cases.
update() {
  local old name
  trap install_checkout EXIT
  old=$(test/install/install_release.sh "$IDEM_SANDBOX/server" 0.1.0)
  restart_nodes
  create_database regression
  sql -f "$old/test/support/everything.sql" -c 'SELECT idem_distribute()' >/dev/null
  sql -f test/support/contents.sql | grep string_agg >"$work/rows.sql"
  sql -f "$work/rows.sql" >"$work/before"
  create_database cases
  on coordinator -d cases -v histories=0 -f test/install/0.1.0/before.sql -c 'SELECT idem_distribute()' >/dev/null

  install_checkout
  trap - EXIT
  for name in regression cases; do
    on coordinator -d "$name" -c 'ALTER EXTENSION idempotency UPDATE' -c 'SELECT idem_distribute()'
  done
  on coordinator -d cases -f test/install/0.1.0/after.sql >/dev/null
  diff "$work/before" <(sql -f "$work/rows.sql")
  create_database fresh
  on coordinator -d fresh -f "$old/test/support/everything.sql" -c 'SELECT idem_distribute()' >/dev/null
  catalogs fresh >"$work/fresh"
  catalogs regression | diff -u "$work/fresh" -
  nodes_agree_on_keys
  sql -c 'ALTER ROLE shop_app LOGIN' -c 'ALTER ROLE shop_admin LOGIN' -f test/install/flows.sql
}

mkdir -p "$work/results/citus"
ln -sfn "$PWD/sql/regress" "$work/sql"
ln -sfn "$PWD/expected" "$work/expected"
start_nodes
trap stop_nodes EXIT

(($# > 0)) || set -- same_answers differences stored_data same_keys workers standby new_node shard_moves update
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
