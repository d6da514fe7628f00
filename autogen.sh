#!/bin/sh
# Makes ./configure from a checkout.
set -eu
cd "$(dirname "$0")"
# If autoreconf installs libtool's macros itself, Automake's cache may miss them, and then so does the tarball.
libtoolize --copy --quiet
exec autoreconf --install
