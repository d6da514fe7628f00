#!/usr/bin/env bats
# Our output against captures of perftest 6.29's, in tests/samples.
load support
load ../support/layout.bash

matches() {
  local sample=$BATS_TEST_DIRNAME/../samples/$1.txt line side
  line=$(sed -nE '1s/^server: (.*) -d rxe0(.*) \|.*/\1\2/p' "$sample")
  pair "$line" "$line"
  expect_statuses 0 0
  for side in server client; do
    [[ ! -s $side/err ]]
    diff <(section "$sample" "$side stdout" | layout "$line") <(layout "$line" <"$side/out")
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
@test "send_bw_bidirectional" { matches send_bw_bidirectional; }
@test "send_lat_duration" { matches send_lat_duration; }
@test "write_bw_duration_gbits" { matches write_bw_duration_gbits; }
