#!/usr/bin/env bash
# pg_upgrade to the sandbox's server, with the library preloaded, keeps everything.
# Usage: pg_upgrade.sh [OLD_MAJOR]
# shellcheck source=test/install/common.sh
source "$(dirname "$0")/common.sh"

from=${1:-15}
to=$(($(sql -c 'SHOW server_version_num') / 10000))
if ((from >= to)); then echo "  skipped: $to is not later than $from" && exit 77; fi

# From one packager: Debian's 15.20 gives every column an option that conda-forge's 18.6 refuses to restore.
old_config=$("$support/server.sh" sibling "$from")
old_bindir=$(PG_CONFIG=$old_config "$support/server.sh" copy "$work/old")
PG_CONFIG=$old_config "$support/server.sh" install "$work/old" "$checkout"
with_old() { PATH=$old_bindir:$PATH "$@"; }

# At this level the log names each background worker.
settings=(shared_preload_libraries=idempotency log_min_messages=debug1)
old=$IDEM_SANDBOX/clusters/before
new=$IDEM_SANDBOX/clusters/after
set_interval() { echo "idempotency.maintenance_interval = $2" >>"$1/data/postgresql.conf"; }

with_old new_cluster before "${settings[@]}"
with_old "$support/cluster.sh" start before
sql -c 'SET client_min_messages = error' -c 'CREATE EXTENSION idempotency' -f "$support/everything.sql" \
  -c "SELECT idem_once('queue', 'expired', '1 microsecond')" >/dev/null
sql -f "$support/contents.sql" >"$work/contents.sql"
sql -f "$work/contents.sql" >"$work/contents"
! grep 'is empty' "$work/contents" || fail "everything.sql leaves a table empty"
with_old "$support/cluster.sh" stop before

# A worker that ran during the upgrade would sweep the expired key at once.
new_cluster after "${settings[@]}"
set_interval "$old" 10
set_interval "$new" 10
"$support/cluster.sh" upgrade after before "$old_bindir"
logs=$(find "$new" -name pg_upgrade_server.log -exec cat {} +)
[[ $logs == *'loaded library "idempotency"'* ]] || fail "the upgrade did not preload the library"
[[ $logs != *'idempotency launcher'* ]] || fail "the worker ran during the upgrade"

set_interval "$new" 0
"$support/cluster.sh" start after
same "the upgrade changed something" "$work/contents" <(sql -f "$work/contents.sql")

createdb restored
pg_dump postgres | sql -d restored >/dev/null
same "a dump loses something after the upgrade" "$work/contents" <(sql -d restored -f "$work/contents.sql")

set_interval "$new" 10
sql -c 'SELECT pg_reload_conf()' >/dev/null
for ((tries = 600; tries > 0; tries--)); do
  [[ -n $(sql -c "SELECT 1 FROM idempotency.keys WHERE key = 'expired'") ]] || break
  sleep 0.1
done
((tries > 0)) || fail "the worker did not run after the upgrade"
sql -f "$checkout/test/install/flows.sql"
passed "$from to $to"
