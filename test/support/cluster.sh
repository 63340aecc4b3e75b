#!/usr/bin/env bash
# Controls one cluster inside sandbox.sh. Its socket and log are in $IDEM_SANDBOX/clusters/NAME.
# Usage: cluster.sh create NAME [SETTING=VALUE...] | standby NAME PRIMARY | upgrade NAME OLD OLD_BINDIR
#        cluster.sh start | stop | halt | kill | promote | remove NAME
set -euo pipefail

action=$1
home=${IDEM_SANDBOX:?run this inside sandbox.sh}/clusters/$2
shift 2
cd "$IDEM_SANDBOX"

# PostgreSQL refuses to run as root.
as_server() {
  if ((EUID == 0)); then setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"; else "$@"; fi
}

control() { as_server pg_ctl --silent -D "$home/data" "$@" </dev/null; }

configure() {
  printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$home'" "$@" >>"$home/data/postgresql.conf"
}

case $action in
  create)
    template=$IDEM_SANDBOX/template-$(pg_ctl --version | cksum | cut -d' ' -f1)
    if [[ ! -d $template ]]; then
      as_server initdb -D "$template" -U postgres -A trust -E UTF8 --locale=C.UTF-8 --no-sync >/dev/null
    fi
    as_server mkdir "$home"
    as_server cp -a "$template" "$home/data"
    configure "$@"
    ;;
  standby)
    as_server mkdir "$home"
    as_server pg_basebackup -h "$IDEM_SANDBOX/clusters/$1" -D "$home/data" -R -c fast --no-sync
    configure
    ;;
  upgrade)
    # The new cluster takes the old one's checksum setting. pg_upgrade leaves its logs under the new one's folder.
    old=$IDEM_SANDBOX/clusters/$1/data
    checksums() { LC_ALL=C "$1" "$2" | grep -q 'page checksum version: *1' && echo enable || echo disable; }
    wanted=$(checksums "$2/pg_controldata" "$old")
    if [[ $(checksums pg_controldata "$home/data") != "$wanted" ]]; then
      as_server pg_checksums "--$wanted" --no-sync "$home/data" >/dev/null
    fi
    cd "$home"
    as_server pg_upgrade --retain -U postgres -b "$2" -d "$old" -D "$home/data" --socketdir "$home" >upgrade.log ||
      { tail -n 20 upgrade.log data/pg_upgrade_output.d/*/log/pg_upgrade_dump_*.log >&2; exit 1; }
    ;;
  start) control -l "$home/log" start || { tail -n 20 "$home/log" >&2 && exit 1; } ;;
  stop) control -m fast stop ;;
  halt) control -m immediate stop ;;
  promote) control promote ;;
  kill)
    # As a power cut would: no process gets to do anything more. Stopped first, the postmaster forks no others.
    postmaster=$(head -n 1 "$home/data/postmaster.pid")
    kill -STOP "$postmaster"
    while grep -qs '^State:.[^TtZ]' "/proc/$postmaster/status"; do sleep 0.01; done # it may be in mid-fork
    read -ra processes <<<"$(cat "/proc/$postmaster/task/$postmaster/children") $postmaster"
    kill -KILL "${processes[@]}" 2>/dev/null || true
    for process in "${processes[@]}"; do
      while grep -qs '^State:.[^Z]' "/proc/$process/status"; do sleep 0.02; done
    done
    # The lock files would name a process that may linger unreaped.
    rm -f "$home/data/postmaster.pid" "$home"/.s.PGSQL.*.lock
    ;;
  remove)
    if [[ -f $home/data/postmaster.pid ]]; then control -m immediate stop; fi
    rm -rf "$home"
    ;;
  *) echo "unknown action: $action" >&2 && exit 2 ;;
esac
