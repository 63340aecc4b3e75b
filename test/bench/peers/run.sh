#!/usr/bin/env bash
# Runs one of this folder's scripts beside a throwaway Redis that is as durable as PostgreSQL, on a private socket.
set -euo pipefail

folder=$(mktemp -d "${IDEM_SANDBOX:?run this through make bench}/redis.XXXXXX")
export REDIS_SOCKET=$folder/socket
redis-server --port 0 --unixsocket "$REDIS_SOCKET" --dir "$folder" --save '' --appendonly yes --appendfsync always \
  >"$folder/log" &
redis=$!
trap 'kill "$redis"; wait "$redis"; rm -rf "$folder"' EXIT
for _ in {1..100}; do [[ -S $REDIS_SOCKET ]] || sleep 0.05; done

node "$(dirname "$0")/$1" "${@:2}"
