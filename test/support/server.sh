#!/usr/bin/env bash
# PostgreSQL installations for the tests.
# Usage: server.sh find MAJOR           prints that version's pg_config: Debian's, or else conda-forge's
#        server.sh sibling MAJOR        the same, but conda-forge's if PG_CONFIG's server is
#        server.sh copy ROOT            copies PG_CONFIG's server, less this extension, and prints the copy's bindir
#        server.sh install ROOT SOURCE  builds the extension in SOURCE, and installs it into that copy
# IDEM_SERVERS names the folder for conda-forge's servers, which are kept for the next run.
set -euo pipefail

pg_config=${PG_CONFIG:-pg_config}

fail() { echo "$*" >&2 && exit 1; }

is_conda() { [[ -d $("$pg_config" --bindir)/../conda-meta ]]; }

find_server() {
  [[ $1 =~ ^[0-9]+$ ]] || fail "not a major version of PostgreSQL: $1"
  local prefix=/usr/lib/postgresql/$1
  if [[ ! -x $prefix/bin/postgres || ! -x $prefix/bin/pg_config ]] || { [[ $2 == sibling ]] && is_conda; }; then
    prefix=$(realpath -m "${IDEM_SERVERS:-$(dirname "$0")/../../.build/servers}/pg$1")
  fi
  if [[ ! -x $prefix/bin/postgres ]]; then
    command -v micromamba >/dev/null ||
      fail "PostgreSQL $1 is missing. Install postgresql-$1 and postgresql-server-dev-$1, or micromamba to get it from conda-forge."
    echo "Installing conda-forge's PostgreSQL $1 into $prefix" >&2
    micromamba create -q -y -p "$prefix" -c conda-forge "postgresql=$1" >&2
  fi
  echo "$prefix/bin/pg_config"
}

# Other servers find their folders from where they run. Conda writes whole paths into the programs, and pads
# each with enough zero bytes for a longer one.
move_conda_paths() {
  # shellcheck disable=SC2016 # Perl's variables
  grep -rlZF "$2" "$1$2/bin" | ROOT=$1 PREFIX=$2 xargs -0 perl -0777 -pi -e '
    my $room = length $ENV{ROOT};
    s/(?<=\0)(\Q$ENV{PREFIX}\E[^\0]*)\0{$room}(?=\0)/$ENV{ROOT}$1/g'
}

copy_server() {
  local root=$1 kind folder bindir
  for kind in bindir pkglibdir sharedir; do
    folder=$("$pg_config" "--$kind")
    mkdir -p "$root$folder"
    tar -C "$folder" --exclude=bitcode --exclude='idempotency*' -cf - . | tar -C "$root$folder" -xf -
  done
  bindir=$("$pg_config" --bindir)
  if is_conda; then move_conda_paths "$root" "${bindir%/bin}"; fi
  chmod -R a+rX "$root"
  [[ $("$root$bindir/pg_config" --sharedir) == "$root"/* ]] || fail "The server in $bindir can't run from a copy."
  echo "$root$bindir"
}

install_extension() {
  make -s --no-print-directory -j"$(nproc)" -C "$2" install DESTDIR="$1" PG_CONFIG="$pg_config" >/dev/null
  chmod -R a+rX "$1"
}

case $1 in
  find | sibling) find_server "$2" "$1" ;;
  copy) copy_server "$2" ;;
  install) install_extension "$2" "$3" ;;
  *) fail "unknown action: $1" ;;
esac
