#!/usr/bin/env bash
# Runs pg_regress or its isolation tester on the server that libpq's environment names, which has the extension.
# Usage: installcheck.sh regress | isolation [NAME...]
set -euo pipefail
cd "$(dirname "$0")/../.."

suite=$1
shift
case $suite in
  regress) driver=regress/pg_regress kind=sql folder=sql/regress suffix=.sql ;;
  isolation) driver=isolation/pg_isolation_regress kind=specs folder=test/isolation suffix=.spec ;;
  *) echo "unknown suite: $suite" >&2 && exit 2 ;;
esac
pg_config=${PG_CONFIG:-pg_config}
driver=$(dirname "$("$pg_config" --pgxs)")/../test/$driver
bindir=$("$pg_config" --bindir)
database=contrib_regression

sql() { "$bindir/psql" -Xq -v ON_ERROR_STOP=1 -d postgres -c 'SET client_min_messages = warning' "$@"; }

drop_database() {
  sql -c "SELECT format('ALTER DATABASE %I IS_TEMPLATE false', datname) FROM pg_database WHERE datname = '$database'" -At | sql -f -
  sql -c "DROP DATABASE IF EXISTS $database"
}

# A template, because the worker leaves those alone, and would sweep the keys that a test is about to count.
create_database() {
  drop_database
  sql -c "CREATE DATABASE $database TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C' IS_TEMPLATE true" \
    -c "ALTER DATABASE $database SET lc_messages = 'C'" -c "\\connect $database" -c 'CREATE EXTENSION idempotency'
}

# The drivers look for sql/ or specs/, and expected/, side by side.
output=$PWD/.build/results/$suite
mkdir -p "$output/input"
ln -sfn "$PWD/$folder" "$output/input/$kind"
ln -sfn "$PWD/expected" "$output/input/expected"

names=("$@")
((${#names[@]} > 0)) || mapfile -t names < <(basename -s "$suffix" -a "$folder"/*"$suffix")
trap drop_database EXIT
status=0
for name in "${names[@]}"; do
  create_database
  (cd "$output/input" && "$driver" --bindir="$bindir" --inputdir=. --outputdir="$output" --use-existing \
    --dbname=$database "$name" >"$output/log" 2>&1) && echo "  $name: ok" && continue
  echo "  $name: FAILED"
  cat "$output/regression.diffs" 2>/dev/null || cat "$output/log"
  status=1
done
exit $status
