#!/usr/bin/env bash
# Shows the problem solved, on the throwaway server of support/sandbox.sh. Each claim it makes is checked.
set -euo pipefail

clicks=20
folder=$IDEM_SANDBOX/demo
mkdir -p "$folder"
createdb demo
export PGDATABASE=demo

sql() { psql -XqAt -F ' ' -v ON_ERROR_STOP=1 "$@"; }
step() { printf '\n%s\n' "$1"; }

# show LABEL EXPECTED ACTUAL
show() {
  printf '   %-58s %s\n' "$1" "$3"
  [[ $3 == "$2" ]] || { echo "The demo expected: $2" >&2 && exit 1; }
}

# Runs one statement on many connections at once, and counts the different answers.
click_many_times() {
  local start pids=()
  start=$(sql -c "SELECT now() + '1 second'")
  for ((click = 0; click < clicks; click++)); do
    sql -c "DO \$\$ BEGIN PERFORM pg_sleep_until('$start'); END \$\$" -c "$1" >"$folder/click$click" &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do wait "$pid"; done
  sort "$folder"/click* | uniq -c | sed 's/^ *//'
}

sql -f "$(dirname "$0")/shop.sql"

step "1. Without a key: $clicks connections press Pay at once."
click_many_times "SELECT charge_card(4999)" >/dev/null
show "times the customer was charged:" "$clicks" "$(sql -c 'SELECT count(*) FROM payments')"
sql -c 'TRUNCATE payments RESTART IDENTITY'

step "2. With a key: the same $clicks clicks."
answers=$(click_many_times "SELECT * FROM pay('order-1', 4999)")
receipt='{"amount": 4999, "payment": 1}'
show "did the work:" "1 claimed $receipt" "$(grep claimed <<<"$answers")"
show "got its response:" "$((clicks - 1)) replay $receipt" "$(grep replay <<<"$answers")"
show "times the customer was charged:" 1 "$(sql -c 'SELECT count(*) FROM payments')"

step "3. The same key with a changed amount is refused."
show "order-1 for 9999:" mismatch "$(sql -c "SELECT outcome FROM pay('order-1', 9999)")"

step "4. A worker claims a key for 2 seconds, records its progress, and dies."
claim="idem_claim('alice', 'order-2', '{\"amount\": 1500}', lease => '2 seconds'"
dead_token=$(sql -c "SELECT token FROM $claim)")
sql -c "SELECT idem_checkpoint('alice', 'order-2', '$dead_token', '{\"step\": \"card charged\"}')" >/dev/null
show "a retry while its lease lasts:" in_progress "$(sql -c "SELECT outcome FROM $claim)")"
show "a retry that waits the lease out:" 'taken_over {"step": "card charged"}' \
  "$(sql -c "SELECT outcome, checkpoint FROM $claim, wait => '10 seconds')")"
show "the old worker wakes and tries to complete:" "ERROR:  ID001" \
  "$(sql -v VERBOSITY=sqlstate -c "SELECT idem_complete('alice', 'order-2', '$dead_token', 'late')" 2>&1 || true)"

step "5. A key expires."
once="SELECT idem_once('alice', 'reminder', ttl => '2 seconds')::text"
show "first time?" true "$(sql -c "$once")"
show "first time, asked again?" false "$(sql -c "$once")"
sleep 2.1
show "first time, after its 2 seconds?" true "$(sql -c "$once")"

step "6. A charge of 49.99 goes from hold to refund."
sql -c "SELECT idem_charge_create('shop', 'order-3', 4999, 'USD')" >/dev/null
# event LABEL EXPECTED EVENT REF [AMOUNT]
event() {
  show "$1" "$2" "$(sql -c "SELECT outcome, state FROM idem_charge_transition('shop', 'order-3', '$3', '$4', ${5:-NULL})")"
}
event "we ask for a hold:" "applied authorization_pending" authorize hold
event "the acquirer approves:" "applied authorized" authorized hold
event "we ship, and capture:" "applied capture_pending" capture shipment
event "the acquirer confirms:" "applied captured" captured shipment
event "its webhook says so again:" "duplicate captured" captured shipment
event "an agent refunds 30.00:" "applied refund_pending" refund return-1 3000
event "another agent refunds 30.00 too:" "rejected refund_pending" refund return-2 3000
event "the acquirer confirms the first:" "applied partially_refunded" refunded return-1

step "All as expected. The throwaway server is now removed."
