#!/usr/bin/env bash
# Starts the shop and the support console on the throwaway server of `make shop`, until one ends or Ctrl-C.
set -euo pipefail
cd "$(dirname "$0")"
: "${IDEM_SANDBOX:?run this through make shop}"

export PGDATABASE=shop
psql -Xq -v ON_ERROR_STOP=1 -o /dev/null -d postgres <<'SQL'
SET client_min_messages = error;
CREATE DATABASE shop;
\connect shop
CREATE EXTENSION idempotency;
CREATE ROLE shop LOGIN;
CREATE ROLE support LOGIN;
SELECT idem_grant('shop', 'app'), idem_grant('support', 'support');
INSERT INTO idempotency.acquirers (name) VALUES ('bank');
SQL

PGUSER=shop node dist/server.js &
servers=($!)
PGUSER=support HOST=127.0.0.1 PORT=${CONSOLE_PORT:-3001} node ../console/dist/server.js &
servers+=($!)
trap 'kill "${servers[@]}" 2>/dev/null' EXIT
trap 'exit 0' INT TERM
wait -n
