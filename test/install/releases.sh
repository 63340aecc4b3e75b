#!/usr/bin/env bash
# Checks this checkout against each version in sql/updates/released.txt: its scripts are unchanged, and a
# database that it made updates to just what a new installation is. A folder named for the version may add
# a before.sql for that version to run, and an after.sql that checks what the update made of it.
# shellcheck source=test/install/common.sh
source "$(dirname "$0")/common.sh"

current=$(version_in "$checkout")
server=$work/server

check_frozen() {
  local script=idempotency--$version.sql
  for update in "$old"/sql/updates/idempotency--*.sql; do
    [[ ! -f $update ]] || same "a released script has changed" "$update" "$checkout/${update#"$old"/}"
  done
  [[ $version == "$current" ]] || return 0
  same "a released script has changed: raise default_version" "$old/.build/$script" "$checkout/.build/$script"
}

# populate DATABASE stores what the old version's own tests stored.
populate() {
  createdb "$1"
  sql -d "$1" -c 'SET client_min_messages = error' -c 'CREATE EXTENSION idempotency' \
    -f "$old/test/support/everything.sql" >/dev/null
}

# Only a dump for pg_upgrade spells out an extension's objects. Its object numbers differ, and grants are
# compared with the contents.
catalog_of() {
  pg_dump --binary-upgrade --schema-only "$1" |
    grep -vE '^(--|$|\\(un)?restrict|GRANT .* TO shop_|SET relfrozenxid|WHERE oid = )|binary_upgrade_(set_next|set_record|create_empty)'
  sql -d "$1" -c "SELECT t::regclass::text, condition FROM pg_extension, unnest(extconfig, extcondition) u (t, condition) ORDER BY 1"
}

contents_of() { sql -d "$1" "${@:2}" -f "$support/contents.sql" | sql -d "$1"; }

# Two databases that were given the same calls differ only in times, and in what is drawn at random.
repeatable_contents_of() { contents_of "$1" -v repeatable=true; }

check_before_update() {
  if [[ ${version%.*} == "${current%.*}" ]]; then
    sql -d updated -c BEGIN -c "SELECT idem_once('before', 'update')" -c ROLLBACK >/dev/null
  elif sql -d updated -v VERBOSITY=verbose -c "SELECT idem_lookup('alice', 'k')" 2>"$work/error" ||
    ! grep -qz '55000.*ALTER EXTENSION idempotency UPDATE' "$work/error"; then
    fail "the new library did not say what to run"
  fi
}

check_update() {
  local cases=$checkout/test/install/$version
  new_cluster "release$$-$version"
  "$support/cluster.sh" start "release$$-$version"
  populate updated
  # The last query is for the grants, which an update may add to.
  sql -d updated -f "$support/contents.sql" | grep string_agg >"$work/rows.sql"
  sql -d updated -f "$work/rows.sql" >"$work/rows"
  if [[ -d $cases ]]; then
    createdb cases
    sql -d cases -c 'SET client_min_messages = error' -c 'CREATE EXTENSION idempotency' -f "$cases/before.sql" >/dev/null
  fi

  "$support/server.sh" install "$server" "$checkout"
  check_before_update
  sql -d updated -c 'ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO shop_app' \
    -c 'ALTER EXTENSION idempotency UPDATE' -c 'ALTER DEFAULT PRIVILEGES REVOKE SELECT ON TABLES FROM shop_app'
  same "the update changed stored rows" "$work/rows" <(sql -d updated -f "$work/rows.sql")

  populate fresh
  same "the catalog differs from a new installation's" <(catalog_of fresh) <(catalog_of updated)
  same "rows or grants differ from a new installation's" <(repeatable_contents_of fresh) <(repeatable_contents_of updated)

  createdb restored
  pg_dump updated | sql -d restored >/dev/null
  same "a dump loses something after the update" <(contents_of updated) <(contents_of restored)
  sql -d updated -f "$checkout/test/install/flows.sql"

  [[ ! -d $cases ]] || sql -d cases -c 'ALTER EXTENSION idempotency UPDATE' -f "$cases/after.sql" >/dev/null ||
    fail "the update got a stored case wrong"
}

PATH=$("$support/server.sh" copy "$server"):$PATH
"$support/server.sh" install "$server" "$checkout"
while read -r version _ <&3; do
  old=$("$checkout/test/install/install_release.sh" "$server" "$version")
  check_frozen
  [[ $version == "$current" ]] || check_update
  passed "$version to $current"
done 3< <(grep '^[^#]' "$checkout/sql/updates/released.txt")
