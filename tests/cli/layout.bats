#!/usr/bin/env bats
# Our output against captures of perftest 6.29's, in tests/samples.
load support

# section FILE 'server stdout': without perftest's notices. One about inline data is on stderr, but
# puts a rule on stdout.
section() {
  awk -v wanted="=== $2" '
    /^=== / { name = $1 " " $2 " " $3; next }
    name == wanted && !/^Disabling dynamic polling/ { lines[++count] = $0 }
    /^Device not recognized/ && wanted ~ /stdout/ { first = 2 }
    END { for (i = first ? first : 1; i <= count; i++) print lines[i] }' "$1"
}

layout() { awk -f "$BATS_TEST_DIRNAME/layout.awk"; }

matches() {
  local sample=$BATS_TEST_DIRNAME/../samples/$1.txt line side
  line=$(sed -nE '1s/^server: (.*) -d rxe0(.*) \|.*/\1\2/p' "$sample")
  pair "$line" "$line"
  expect_statuses 0 0
  for side in server client; do
    [[ ! -s $side/err ]]
    diff <(section "$sample" "$side stdout" | layout) <(layout <"$side/out")
    [[ $line == *--out_json* ]] || continue
    diff <(section "$sample" "$side perftest_out.json" | layout) <(layout <"$side/perftest_out.json")
    holds "$side/perftest_out.json" '.results.MsgSize > 0'
  done
}

@test "atomic_bw" { matches atomic_bw; }
@test "atomic_lat" { matches atomic_lat; }
@test "read_bw_q2" { matches read_bw_q2; }
@test "read_lat_all" { matches read_lat_all; }
@test "send_lat" { matches send_lat; }
@test "send_lat_ud_histogram" { matches send_lat_ud_histogram; }
@test "write_bw" { matches write_bw; }
@test "write_bw_all" { matches write_bw_all; }
@test "write_bw_output_bandwidth" { matches write_bw_output_bandwidth; }
