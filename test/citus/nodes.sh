# shellcheck shell=bash
# A Citus coordinator and two workers inside support/sandbox.sh, each on a private socket. Source this.

nodes=(coordinator worker1 worker2)
home_of() { echo "$IDEM_SANDBOX/clusters/$1"; }

# Usage: on NODE PSQL_OPTION...
on() { psql -XAtq -v ON_ERROR_STOP=1 -h "$(home_of "$1")" "${@:2}"; }

start_nodes() {
  local node
  for node in "${nodes[@]}"; do
    test/support/cluster.sh create "$node" "shared_preload_libraries='citus, idempotency'" wal_level=logical \
      "citus.local_hostname='$(home_of "$node")'" citus.enable_statistics_collection=off citus.shard_count=4 \
      "citus.node_conninfo='sslmode=disable'" max_connections=300 idempotency.maintenance_interval=0 fsync=off
    test/support/cluster.sh start "$node"
  done
}

# They preload the library, so only this makes them see another.
restart_nodes() {
  local node
  for node in "${nodes[@]}"; do
    test/support/cluster.sh stop "$node"
    test/support/cluster.sh start "$node"
  done
}

stop_nodes() {
  local node
  for node in "${nodes[@]}"; do test/support/cluster.sh remove "$node"; done
}

# A new database on every node, with both extensions, and nothing distributed yet.
create_database() {
  local node
  for node in "${nodes[@]}"; do
    PGOPTIONS='-c client_min_messages=error' on "$node" -d postgres -c "DROP DATABASE IF EXISTS $1 WITH (FORCE)" \
      -c "CREATE DATABASE $1" -c "\\c $1" -c 'CREATE EXTENSION citus'
  done
  on coordinator -d "$1" -o /dev/null <<SQL
SELECT citus_set_coordinator_host('$(home_of coordinator)', 5432);
SELECT citus_add_node('$(home_of worker1)', 5432), citus_add_node('$(home_of worker2)', 5432);
CREATE EXTENSION idempotency;
SQL
}
