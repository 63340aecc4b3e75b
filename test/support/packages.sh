#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that the named groups need and that are missing, and says which.
# Usage: packages.sh GROUP...    Groups: build, server, test, bench, node, examples, deb, lint.
set -euo pipefail

pg_config=${PG_CONFIG:-pg_config}
groups=("$@")

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian or Ubuntu, so no packages are installed for you. See the README for what is needed."
  exit 0
fi

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    echo "Packages are missing, and there is no sudo. As root, run: $0 ${groups[*]}" >&2
    exit 1
  fi
}

updated=false
update_lists() {
  $updated || as_root apt-get update -qq >&2
  updated=true
}

# The version that pg_config names, or else the distribution's own.
if ! major=$("$pg_config" --version 2>/dev/null | grep -oE '[0-9]+' | head -n 1); then
  update_lists
  major=$(apt-cache depends postgresql | grep -oE 'postgresql-[0-9]+' | head -n 1 | cut -d- -f2)
fi

# A server from anywhere else brings its own programs and headers.
bindir=$("$pg_config" --bindir 2>/dev/null || true)
if_debian_server() {
  if [[ -z $bindir || $bindir == /usr/lib/postgresql/* ]]; then echo "$@"; fi
}

packages_of() {
  case $1 in
    build) echo g++ make libssl-dev libsimdjson-dev libcsv-dev "$(if_debian_server "postgresql-server-dev-$major")" ;;
    server) if_debian_server "postgresql-$major" ;;
    test) echo cmake git libboost-test-dev libpq-dev "$(if_debian_server "postgresql-$major-cron")" ;;
    bench) echo redis-server wrk ;;
    node) command -v npm >/dev/null || echo npm ;;
    examples)
      echo python3-psycopg libpostgresql-jdbc-java
      command -v javac >/dev/null || echo default-jdk-headless
      command -v "${CHROMIUM:-chromium}" >/dev/null || echo chromium
      ;;
    deb) echo dpkg-dev ;;
    lint) echo clang-format clang-tidy shellcheck git python3-flake8 python3-mypy checkstyle ;;
    *) echo "unknown package group: $1" >&2 && return 1 ;;
  esac
}

install_missing() {
  local package missing=()
  for package in "$@"; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing missing packages: ${missing[*]}"
  update_lists
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends --no-upgrade \
    "${missing[@]}" >/dev/null
}

tools=$(cd "$(dirname "$0")/../.." && pwd)/.build/tools

# unpack PACKAGE PROGRAM, for a package whose installation would start a service.
unpack() {
  local name=${2##*/} download libraries
  if PATH=$PATH:$tools command -v "$name" >/dev/null; then return; fi
  echo "Unpacking $name into $tools"
  download=$(mktemp -d)
  (
    trap 'rm -rf "$download"' EXIT
    cd "$download"
    apt-get download -qq "$1" || { update_lists && apt-get download -qq "$1"; }
    read -ra libraries <<<"$(dpkg-deb -f ./*.deb Depends | tr , '\n' | awk '$1 ~ /^lib/ && $1 !~ /^libjs/ { printf "%s ", $1 }')"
    install_missing "${libraries[@]}"
    dpkg-deb -x ./*.deb .
    install -D "$2" "$tools/$name"
  )
}

wanted=()
for group in "${groups[@]}"; do
  packages=$(packages_of "$group")
  for package in $packages; do wanted+=("$package"); done
done
install_missing "${wanted[@]}"

if [[ " ${groups[*]} " == *" test "* ]]; then
  unpack prometheus usr/bin/promtool
  unpack pgbouncer usr/sbin/pgbouncer
fi
