#!/usr/bin/env bash
# Runs a command beside a throwaway PostgreSQL that has the built extension, then removes it all.
# Usage: sandbox.sh COMMAND...
#
# The server is a private copy of the one that PG_CONFIG names, so nothing is installed into the system. It
# listens only on a socket in a private folder. The command finds it through PGHOST, and can start more
# servers with cluster.sh.
set -euo pipefail

support=$(cd "$(dirname "$0")" && pwd)
# A whole path, because the copy's own pg_config is about to come first.
PG_CONFIG=$(command -v "${PG_CONFIG:-pg_config}")
export PG_CONFIG

# Whatever points at the user's own servers must not reach the command.
for variable in $(compgen -e | grep '^PG[A-Z]'); do unset "$variable"; done

# Not TMPDIR: a socket's path must be short, and another user may have to reach it.
IDEM_SANDBOX=$(mktemp -d /tmp/idempotency.XXXXXX)
export IDEM_SANDBOX

clean_up() {
  for data in "$IDEM_SANDBOX"/clusters/*/data; do
    if [[ -f $data/postmaster.pid ]]; then "$support/cluster.sh" halt "$(basename "$(dirname "$data")")" || true; fi
  done
  rm -rf "$IDEM_SANDBOX"
}
trap clean_up EXIT
trap 'exit 130' INT TERM HUP

server=$IDEM_SANDBOX/server
bindir=$("$support/server.sh" copy "$server")
"$support/server.sh" install "$server" "$support/../.."
# Here the server's user can run it, wherever the checkout is.
if pooler=$(PATH=$PATH:$support/../../.build/tools command -v pgbouncer); then cp "$pooler" "$bindir"; fi

mkdir "$IDEM_SANDBOX/clusters"
if ((EUID == 0)); then chown nobody "$IDEM_SANDBOX" "$IDEM_SANDBOX/clusters"; fi

PATH=$bindir:$PATH
export PATH PGHOST=$IDEM_SANDBOX/clusters/main PGUSER=postgres PGDATABASE=postgres PSQLRC=/dev/null
"$support/cluster.sh" create main
"$support/cluster.sh" start main
"$@"
