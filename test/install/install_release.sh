#!/usr/bin/env bash
# Installs a version from sql/updates/released.txt into a copy of the server, and prints the folder of its source.
# Usage, inside support/sandbox.sh: install_release.sh ROOT VERSION
# shellcheck source=test/install/common.sh
source "$(dirname "$0")/common.sh"

commit=$(awk -v version="$2" '$1 == version { print $2 }' "$checkout/sql/updates/released.txt")
[[ -n $commit ]] || fail "$2 has not been released"

# A commit never changes, so its build is kept for the next run.
source=$checkout/.build/releases/$commit
if [[ ! -d $source ]]; then
  mkdir -p "$source.part"
  git -C "$checkout" archive "$commit" | tar -C "$source.part" -xf - || fail "$2 needs commit $commit: is the clone shallow?"
  borrow_objects "$checkout" "$source.part"
  mv "$source.part" "$source"
fi
[[ $(version_in "$source") == "$2" ]] || fail "$commit is not version $2"

# It stores only a few rows, so compiling is what takes the time.
PG_CXXFLAGS='-O0 -g0 -U_FORTIFY_SOURCE' "$support/server.sh" install "$1" "$source"
echo "$source"
