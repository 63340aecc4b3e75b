# shellcheck shell=bash
# What the tests of installing and updating share. They run inside support/sandbox.sh.
set -euo pipefail

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
support=$checkout/test/support
work=$(mktemp -d "${IDEM_SANDBOX:?run this inside sandbox.sh}/work.XXXX")
chmod a+rx "$work"
clusters=()

clean_up() {
  for name in "${clusters[@]}"; do "$support/cluster.sh" remove "$name"; done
  rm -rf "$work"
}
trap clean_up EXIT

fail() { echo "  FAILED: $*" >&2 && exit 1; }
passed() { echo "  $*: ok"; }

sql() { psql -XqAt -v ON_ERROR_STOP=1 "$@"; }

# same WHAT FILE FILE
same() { diff -u "$2" "$3" >&2 || fail "$1"; }

# new_cluster NAME [SETTING...] makes one with the first server on PATH, and points psql at it.
new_cluster() {
  clusters+=("$1")
  "$support/cluster.sh" create "$@" fsync=off autovacuum=off idempotency.maintenance_interval=0
  export PGHOST=$IDEM_SANDBOX/clusters/$1
}

version_in() { sed -n "s/^default_version = '\(.*\)'/\1/p" "$1/idempotency.control"; }

commit_all() {
  git -C "$1" add -A
  git -C "$1" -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -q --no-verify -m "$2"
}

# Makes a repository whose one commit holds the checkout as it is now, committed or not.
snapshot() {
  git init -q "$1"
  tar -C "$checkout" --exclude=node_modules -cf - .gitignore Makefile idempotency.control src sql test |
    tar -C "$1" --no-same-owner -xf -
  commit_all "$1" snapshot
}

# borrow_objects FROM TO lets make rebuild, in TO, only what depends on a file that differs.
borrow_objects() {
  local file
  mkdir -p "$2/.build"
  cp -a "$1"/.build/core "$1"/.build/pg-* "$2/.build"
  while read -r file; do
    if cmp -s "$1/$file" "$2/$file"; then touch -r "$1/$file" "$2/$file"; else touch "$2/$file"; fi
  done < <(cd "$2" && find Makefile idempotency.control src -type f)
}
