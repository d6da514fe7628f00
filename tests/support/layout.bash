# shellcheck shell=bash
# For comparing our output with the captures of perftest 6.29's in tests/samples.

# section FILE 'server stdout': without perftest's notices. One about inline data is on stderr, but
# puts a rule on stdout.
section() {
  awk -v wanted="=== $2" '
    /^=== / { name = $1 " " $2 " " $3; next }
    name == wanted && !/^(Disabling dynamic polling| WARNING: BW peak)/ { lines[++count] = $0 }
    /^Device not recognized/ && wanted ~ /stdout/ { first = 2 }
    END { for (i = first ? first : 1; i <= count; i++) print lines[i] }' "$1"
}

# layout ['LINE']
layout() { awk -v timed="$([[ ${1:-} == *' -D '* ]] && echo 1 || echo 0)" -f "$(dirname "${BASH_SOURCE[0]}")/layout.awk"; }
