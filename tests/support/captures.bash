# shellcheck shell=bash
# The captured control connections of tests/samples.

# Each entry as "C HEX" or "S HEX". A "*" repeats the row above it up to the next offset.
entries() {
  awk 'function flush() { if (side) print side, bytes[number] }
    /^#[0-9]/ { flush(); number = $1; side = substr($2, 1, 1); if ($5 == "=") bytes[number] = bytes[$6] }
    /^  [0-9a-f][0-9a-f][0-9a-f][0-9a-f]  / {
      while (sprintf("%04x", length(bytes[number]) / 2) != $1) bytes[number] = bytes[number] row
      row = substr($0, 9, 47)
      gsub(/ /, "", row)
      bytes[number] = bytes[number] row
    }
    END { flush() }' "$1"
}
