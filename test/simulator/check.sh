#!/usr/bin/env bash
# The simulator's short seeded runs, inside support/sandbox.sh.
# Usage: check.sh [chaos | naive | breaker | overload | approvals | drill]
set -euo pipefail
log=$IDEM_SANDBOX/simulator.log

# Usage: expect STATUS OPTION...
expect() {
  local status=0
  timeout --foreground 600 .build/cmake/simulator --seed 1 "${@:2}" >"$log" 2>&1 || status=$?
  ((status == $1))
}

# Each must be in the report, with a count above zero.
counted() {
  local line
  for line in "$@"; do grep -Eq "^ *[1-9][0-9]*  $line" "$log" || return; done
}

# All that belongs to somebody else, and the server's identity.
neighbours() {
  psql -XAt -d staging -c "SELECT pg_postmaster_start_time()" \
    -c "SELECT * FROM idempotency.call_queue WHERE scope = 'shop'" \
    -c "SELECT * FROM idempotency.attempts WHERE scope = 'shop' OR acquirer = 'theirs'" \
    -c "SELECT * FROM idempotency.acquirers WHERE enabled" \
    -c "SELECT * FROM idempotency.webhook_endpoints" \
    -c "SELECT * FROM idempotency.unmatched_events" \
    -c "SELECT * FROM idempotency.discrepancies"
}

drill() {
  createdb staging && psql -Xq -o /dev/null -v ON_ERROR_STOP=1 -d staging <<'SQL' || return
CREATE EXTENSION idempotency;
INSERT INTO idempotency.acquirers (name, priority) VALUES ('theirs', 0);
INSERT INTO idempotency.webhook_endpoints (name, scheme, acquirer) VALUES ('theirs', 'adyen', 'theirs');
SELECT idem_charge_create('shop', 'order-1', 100, 'USD');
SELECT idem_charge_transition('shop', 'order-1', 'authorize', 'pay');
UPDATE idempotency.call_queue SET due_at = now();
SQL
  local before
  before=$(neighbours)
  expect 0 --payments 200 --drill "host=$PGHOST dbname=staging" && diff <(echo "$before") <(neighbours) && dropdb staging
}

check() {
  case $1 in
    chaos)
      expect 0 --payments 1500 && counted refund void 'server killed' 'timed out, processed later' 'request lost' \
        'answer lost' 'before the commit' 'before the call' 'after the call' \
        'webhook dropped' 'webhook delayed' 'webhook duplicated' 'webhook altered' 'webhook signed with another' \
        applied duplicate unverified missing_at_acquirer authorized_never_settled missing_internally \
        refund_missing_internally chargeback_missing_internally amount_mismatch currency_mismatch \
        duplicate_settlement unknown_type
      ;;
    naive) expect 1 --scenario naive --payments 400 && counted 'double charge' 'double refund' ;;
    breaker | overload | approvals) expect 0 --scenario "$1" --payments 100 ;;
    drill) drill ;;
    *) echo "unknown check: $1" >"$log" && false ;;
  esac
}

(($# > 0)) || set -- chaos naive breaker overload approvals drill
status=0
for name in "$@"; do
  check "$name" && echo "  $name: ok" && continue
  echo "  $name: FAILED"
  cat "$log"
  status=1
done
exit $status
