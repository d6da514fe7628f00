#!/bin/sh
# Makes ./configure from a checkout.
set -eu
cd "$(dirname "$0")"
mkdir -p m4
exec autoreconf --install
