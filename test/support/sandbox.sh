#!/usr/bin/env bash
# Runs a command beside a throwaway PostgreSQL that has the built extension, then removes it all.
# Usage: sandbox.sh COMMAND...
#
# The server is a private copy of the one that PG_CONFIG names, so nothing is installed into the system. It
# listens only on a socket in a private folder. The command finds it through PGHOST, and can start more
# servers with cluster.sh.
set -euo pipefail

support=$(cd "$(dirname "$0")" && pwd)
pg_config=${PG_CONFIG:-pg_config}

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
for kind in bindir pkglibdir sharedir; do
  folder=$("$pg_config" "--$kind")
  mkdir -p "$server$folder"
  tar -C "$folder" --exclude=bitcode --exclude='idempotency*' -cf - . | tar -C "$server$folder" -xf -
done
make -s --no-print-directory -C "$support/../.." install DESTDIR="$server" PG_CONFIG="$pg_config" >/dev/null
chmod -R a+rX "$server"

mkdir "$IDEM_SANDBOX/clusters"
if ((EUID == 0)); then chown nobody "$IDEM_SANDBOX" "$IDEM_SANDBOX/clusters"; fi

PATH=$server$("$pg_config" --bindir):$PATH
export PATH PGHOST=$IDEM_SANDBOX/clusters/main PGUSER=postgres PGDATABASE=postgres PSQLRC=/dev/null
"$support/cluster.sh" create main
"$support/cluster.sh" start main
"$@"
