#!/usr/bin/env bash
# Runs releases.sh on the real releases. Then it rehearses the next one in a copy of the checkout, which shows
# that a right update passes and that wrong ones fail.
# shellcheck source=test/install/common.sh
source "$(dirname "$0")/common.sh"

if grep -q '^[^#]' "$checkout/sql/updates/released.txt"; then "$checkout/test/install/releases.sh"; fi

next=$work/next
snapshot "$next"
borrow_objects "$checkout" "$next"
cd "$next"
old=$(version_in .)
echo "$old $(git rev-parse HEAD)" >sql/updates/released.txt

# refused WHAT MESSAGE
refused() {
  if test/install/releases.sh >"$work/log" 2>&1; then fail "$1 went unnoticed"; fi
  grep -q "FAILED: $2" "$work/log" || fail "$1: $(cat "$work/log")"
  passed "$1 is refused"
}

# release VERSION [SED_SCRIPT] writes the right update script, or spoils it.
release() {
  rm -f sql/updates/idempotency--"$old"--*
  sed -i "s/^default_version.*/default_version = '$1'/" idempotency.control
  { cat "$work/additions.sql" && sed -n '/^CREATE VIEW idempotency.app_access/,/;$/p' sql/access.sql; } |
    sed -e 's/^CREATE VIEW/CREATE OR REPLACE VIEW/' -e "${2:-}" >"sql/updates/idempotency--$old--$1.sql"
}

tee "$work/additions.sql" >>sql/monitoring.sql <<'SQL'
CREATE TABLE idempotency.rehearsals (id int PRIMARY KEY);
SELECT pg_extension_config_dump('idempotency.rehearsals', '');
CREATE FUNCTION @extschema@.idem_rehearse() RETURNS int LANGUAGE sql RETURN 1;
ALTER TABLE idempotency.feed_consumers ADD rehearsed boolean DEFAULT true;
SQL
sed -i "s/unnest('{app_access,/& idem_rehearse,/" sql/access.sql
refused "a change to a released script" "a released script has changed"

IFS=. read -r major minor patch <<<"$old"
release "$major.$minor.$((patch + 1))"
test/install/releases.sh

new=$major.$((minor + 1)).0
release "$new"
test/install/releases.sh

release "$new" '/^CREATE FUNCTION/d'
refused "an update that forgets a function" "the catalog differs"
release "$new" '1i DELETE FROM idempotency.waiting_facts;'
refused "an update that loses rows" "the update changed stored rows"
release "$new" '/ADD rehearsed/a UPDATE idempotency.feed_consumers SET rehearsed = false;'
refused "an update that fills a column wrongly" "rows or grants differ"
