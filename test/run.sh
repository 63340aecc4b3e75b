#!/usr/bin/env bash
# Runs test suites inside support/sandbox.sh; `make test` builds them first.
# Usage: run.sh [SUITE[:NAME]...]    for example: run.sh unit regress:claim system:worker
set -euo pipefail
cd "$(dirname "$0")/.."

# What a suite exits with when it can't run here, as in Automake.
skipped_status=77

# Usage: run_suite SUITE [NAME]
run_suite() {
  case $1 in
    general)
      # The rows' tests again, on the path that a table with triggers or policies takes.
      local -x PGOPTIONS='-c idempotency.fast_path=off'
      run_suite regress && run_suite isolation && run_suite system 'keys_*'
      ;;
    unit | system) ".build/cmake/$1_tests" --report_level=short ${2:+"--run_test=$2"} ;;
    regress | isolation) on_a_quiet_server test/support/installcheck.sh "$@" ;;
    simulator | citus) "test/$1/check.sh" "${@:2}" ;;
    update | releases | package | pg_upgrade) "test/install/$1.sh" "${@:2}" ;;
    node) node --test --test-reporter=spec test/node/"${2:-}"*.test.js ;;
    demo) test/demo/demo.sh >"$IDEM_SANDBOX/demo.log" 2>&1 || { cat "$IDEM_SANDBOX/demo.log" && false; } ;;
    *) echo "unknown suite: $1" >&2 && false ;;
  esac
}

on_a_quiet_server() {
  local status=0
  test/support/cluster.sh create quiet autovacuum=off fsync=off || return
  test/support/cluster.sh start quiet || return
  PGHOST=$IDEM_SANDBOX/clusters/quiet "$@" || status=$?
  test/support/cluster.sh remove quiet
  return $status
}

(($# > 0)) || set -- unit regress isolation system general node simulator demo update package citus
passed=0
failed=0
skipped=0
times=()
for request in "$@"; do
  IFS=: read -r suite only <<<"$request"
  echo "== $request"
  began=$SECONDS
  status=0
  run_suite "$suite" ${only:+"$only"} || status=$?
  case $status in
    0) result=passed passed=$((passed + 1)) ;;
    "$skipped_status") result=skipped skipped=$((skipped + 1)) ;;
    *) result=FAILED failed=$((failed + 1)) ;;
  esac
  times+=("$(printf '%5d s  %-7s  %s' $((SECONDS - began)) "$result" "$request")")
done
printf '%s\n' "${times[@]}"
echo "suites: $passed passed, $failed failed, $skipped skipped"
((failed == 0))
