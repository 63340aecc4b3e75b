#!/usr/bin/env bash
# The README's example runs on what a clone installs, and on what its Debian package holds.
# shellcheck source=test/install/common.sh
source "$(dirname "$0")/common.sh"

as_user() {
  if ((EUID != 0)); then
    "$@"
    return
  fi
  chown -R nobody "$clone"
  HOME=$clone setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"
}

run_readme() { PATH=$1:$PATH "$checkout/.build/cmake/system_tests" --run_test=manual/the_readme_runs_as_printed; }

clone=$work/clone
snapshot "$work/origin"
git clone -q "file://$work/origin" "$clone"
borrow_objects "$checkout" "$clone"

bindir=$("$support/server.sh" copy "$work/from_source")
"$support/server.sh" install "$work/from_source" "$clone"
run_readme "$bindir" >"$work/log" 2>&1 || fail "$(cat "$work/log")"
passed "from a clone"

if [[ $("$PG_CONFIG" --bindir) != /usr/lib/postgresql/* ]]; then
  echo "  from a package: skipped, because this server is not a Debian package" && exit 0
fi
major=$(($(sql -c 'SHOW server_version_num') / 10000))
as_user make -s -C "$clone" deb >"$work/log" 2>&1 || fail "$(cat "$work/log")"
mv "$clone/.build/postgresql-$major-idempotency_$(version_in "$clone")"_*.deb "$work/package.deb"
rm -rf "$clone"

depends=$(dpkg-deb -f "$work/package.deb" Depends)
for needed in "postgresql-$major" libc6 libstdc++6 libssl libsimdjson libcsv; do
  [[ $depends == *"$needed"* ]] || fail "$needed is not among the dependencies: $depends"
done
! dpkg-deb -c "$work/package.deb" | grep -vE '^(drwxr-xr-x|-rw-r--r--) root/root' || fail "a file has the wrong owner or mode"

bindir=$("$support/server.sh" copy "$work/from_package")
dpkg-deb -x "$work/package.deb" "$work/from_package"
run_readme "$bindir" >"$work/log" 2>&1 || fail "$(cat "$work/log")"
passed "from a package"
