#!/bin/sh
# Installs the programs that the tests start, where Debian's packages can be had without a password.
set -eu

has() { command -v "$1" >/dev/null 2>&1; }

missing=""
has initdb || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || [ -n "${TEST_DATABASE_URL:-}" ] ||
    missing="$missing postgresql"
has redis-server || missing="$missing redis-server"
has curl || missing="$missing curl"
has chromium || has chromium-browser || has google-chrome || missing="$missing chromium"
has sqlite3 || missing="$missing sqlite3"
has pgbouncer || [ -x /usr/sbin/pgbouncer ] || missing="$missing pgbouncer"
has npm || missing="$missing npm"
[ -n "$missing" ] || exit 0

as_root=""
[ "$(id -u)" = 0 ] || as_root="sudo -n"
if has apt-get && $as_root true 2>/dev/null; then
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends $missing
else
    echo "Not installed:$missing. Tests that need a missing program are skipped, or fail if CI is set." >&2
fi
