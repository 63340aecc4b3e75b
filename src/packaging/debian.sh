#!/usr/bin/env bash
# Packs the built extension as .build/postgresql-NN-idempotency_VERSION_ARCH.deb. `make deb` runs it.
# DEBFULLNAME and DEBEMAIL name the maintainer.
set -euo pipefail
cd "$(dirname "$0")/../.."
umask 022

bindir=$("${PG_CONFIG:-pg_config}" --bindir)
if [[ ! $bindir =~ ^/usr/lib/postgresql/([0-9]+)/bin$ ]]; then
  echo "A package needs a server from Debian, Ubuntu or PGDG, not the one in $bindir. Set PG_CONFIG." >&2
  exit 1
fi
major=${BASH_REMATCH[1]}
name=postgresql-$major-idempotency
setting() { sed -n "s/^$1 = '\(.*\)'/\1/p" idempotency.control; }

# dpkg-shlibdeps expects a source package's layout.
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root=$stage/debian/$name
mkdir -p "$root/DEBIAN"
touch "$stage/debian/control"

make -s --no-print-directory install DESTDIR="$root" >/dev/null
library=$root/usr/lib/postgresql/$major/lib/idempotency.so
strip --strip-unneeded "$library"
chmod 644 "$library"
libraries=$(cd "$stage" && dpkg-shlibdeps --warnings=0 -O "$library")

cat >"$root/DEBIAN/control" <<CONTROL
Package: $name
Version: $(setting default_version)
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-Local build} <${DEBEMAIL:-root@localhost}>
Section: database
Priority: optional
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: postgresql-$major, ${libraries#shlibs:Depends=}
Description: idempotency keys and payment state for PostgreSQL $major
 Makes retries safe: claim a key, do the work once, and every repeat gets the
 first response. On the keys it builds charge state, failover, webhooks,
 reconciliation and tracing.
CONTROL
dpkg-deb --root-owner-group --build "$root" .build
