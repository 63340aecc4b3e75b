#!/usr/bin/env bash
# Runs test suites inside support/sandbox.sh; `make test` builds them first.
# Usage: run.sh [SUITE[:NAME]...]    for example: run.sh unit regress:claim system:worker
set -euo pipefail
self=$(realpath "$0")
cd "$(dirname "$self")/.."

drivers=$(dirname "$("${PG_CONFIG:-pg_config}" --pgxs)")/../test

# The tests in a folder, or the one that was asked for.
names_in() {
  if [[ -n $only ]]; then echo "$only"; else basename -s "$2" -a "$1"/*"$2"; fi
}

# pg_regress looks for sql/ or specs/, and expected/, side by side. Each test gets a new database.
run_driver() {
  local driver=$1 kind=$2 folder=$3 suffix=$4 status=0
  local input=$IDEM_SANDBOX/$suite output=$PWD/.build/results/$suite
  mkdir -p "$input" "$output"
  ln -sfn "$PWD/$folder" "$input/$kind"
  ln -sfn "$PWD/expected" "$input/expected"
  # A server of their own, where no worker sweeps the keys that a test is about to count.
  test/support/cluster.sh create "$suite" idempotency.maintenance_interval=0 autovacuum=off fsync=off || return
  test/support/cluster.sh start "$suite" || return
  for name in $(names_in "$folder" "$suffix"); do
    (cd "$input" && "$drivers/$driver" --bindir= --inputdir=. --outputdir="$output" --dbname=regression \
      --host="$IDEM_SANDBOX/clusters/$suite" --load-extension=idempotency "$name" >"$output/log" 2>&1) &&
      echo "  $name: ok" && continue
    echo "  $name: FAILED"
    cat "$output/regression.diffs" 2>/dev/null || cat "$output/log"
    status=1
  done
  test/support/cluster.sh remove "$suite"
  return $status
}

run_suite() {
  case $suite in
    general)
      # Every key test again, on the path that a table with triggers or policies takes.
      local keys=(regress isolation 'system:keys_*')
      PGOPTIONS='-c idempotency.fast_path=off' "$self" "${keys[@]}"
      ;;
    unit | system) ".build/cmake/${suite}_tests" --report_level=short ${only:+"--run_test=$only"} ;;
    regress) run_driver regress/pg_regress sql sql/regress .sql ;;
    isolation) run_driver isolation/pg_isolation_regress specs test/isolation .spec ;;
    simulator | citus) "test/$suite/check.sh" ${only:+"$only"} ;;
    update | package | pg_upgrade) "test/install/$suite.sh" ${only:+"$only"} ;;
    node) node --test --test-reporter=spec test/node/"$only"*.test.js ;;
    demo) test/demo/demo.sh >"$IDEM_SANDBOX/demo.log" 2>&1 || { cat "$IDEM_SANDBOX/demo.log" && false; } ;;
    *) echo "unknown suite: $suite" >&2 && false ;;
  esac
}

(($# > 0)) || set -- unit regress isolation system general node simulator demo update package citus
passed=0
failed=0
for request in "$@"; do
  IFS=: read -r suite only <<<"$request"
  echo "== $request"
  if run_suite; then passed=$((passed + 1)); else failed=$((failed + 1)); fi
done
echo "suites: $passed passed, $failed failed"
((failed == 0))
