#!/bin/sh
# Makes ./configure from a checkout.
set -eu
cd "$(dirname "$0")"
mkdir -p m4
# Otherwise aclocal.m4 is written twice, and Automake may use its cached reading of the first.
libtoolize --copy --quiet
exec autoreconf --install
