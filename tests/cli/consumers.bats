#!/usr/bin/env bats
# What the programs that drive perftest rely on, each read as they read it.
# shellcheck disable=SC2154
load support

here() { "$@" -d soft0 --loopback >client/out 2>client/err && [[ ! -s client/err ]]; }
row() { grep -A 1 '#bytes' client/out | tail -n 1; }
decimal='[0-9]+\.[0-9]+'

@test "a bandwidth row has five plain numbers, padded, straight after its heading" {
  here ib_write_bw -q 2
  [[ $(grep -A 1 'BW average' client/out | tail -n 1) == "$(row)" ]]
  [[ $(row) =~ ^\ 65536\ {6}10000[[:space:]]+($decimal)[[:space:]]+${decimal}[[:space:]]+${decimal}[[:space:]]*$ ]]
  [[ ${BASH_REMATCH[1]} != 0.00 ]]
}

@test "it is the first line with the size, with numbers in fields 1 and 4, or with five in a row" {
  here ib_write_bw -s 8388608 -n 5
  [[ $(grep -m 1 8388608 client/out) == "$(row)" ]]
  [[ $(awk '$1 ~ /^[0-9.]+$/ && $4 ~ /^[0-9.]+$/ { print; exit }' client/out) == "$(row)" ]]
  [[ $(grep -m 1 -E '([0-9.]+[[:space:]]+){4}[0-9.]+' client/out) == "$(row)" ]]
}

@test "its unit is 2^20 bytes or 10^9 bits a second, and with -b it is the sum" {
  in_unit() { row | awk -v unit="$1" '{ ratio = $4 * unit / ($1 * $5 * 1e6); exit !(ratio > 0.99 && ratio < 1.01) }'; }
  here ib_write_bw
  in_unit 1048576
  here ib_write_bw --report_gbits -b --save result
  in_unit 125000000
  holds result '.results[0] | (.messages_per_second * .seconds / 10000 - 1 | fabs) < 0.001'
}

@test "a latency row has nine numbers in order, or four with -D, and no run says BW" {
  here ib_write_lat -s 8 --save result
  [[ $(row) =~ ^\ 8\ +1000\ +$decimal\ +${decimal}([[:space:]]+$decimal){5}[[:space:]]*$ ]]
  jq -e --argjson row "[$(row | xargs | tr ' ' ,)]" '.results[0].latency_ns |
    [.min, .max, .p50, .mean, .stdev, .p99, .p99_9] | to_entries | all((.value / 1000 - $row[.key + 2] | fabs) < 0.0051)' result
  run -1 grep BW client/out
  here ib_read_lat -D 0.2 --save result
  [[ $(row | wc -w) == 4 ]]
  holds result "(.results[0].latency_ns.mean / 1000 - $(row | awk '{ print $3 }') | fabs) < 0.0051"
  run -1 grep BW client/out
}

@test "the table is the last piece but one between hyphens, with its columns by name" {
  table() { tr '\n' '~' <client/out | awk -F '-+' '{ print $(NF - 1) }'; }
  here ib_write_bw --report_gbits
  [[ $(table) == '~ #bytes'*'BW average[Gb/sec]'*"$(row)"* ]]
  here ib_write_lat
  [[ $(table) == '~ #bytes'*'99% percentile[usec]'*"$(row)"* ]]
}

@test "the settings block has its title, its pairs and its rule, and a good run no word of failure" {
  here ib_write_bw --details
  grep -q 'RDMA_Write BW Test' client/out
  sed -n '/Link type *: \(Ethernet\|IB\)$/,$p' client/out | grep -qxE -- '-{87}'
  grep -qE '^ Number of qps +: 1[[:space:]]{2,}Transport type : IB$' client/out
  run -1 grep -iE 'error|fail' client/out
}

@test "--output gives one number on each side, and nothing else" {
  pair 'ib_send_bw --output bandwidth' 'ib_send_bw --output=bandwidth -D 0.2'
  expect_statuses 0 0
  for side in server client; do [[ $(xargs <"$side/out") =~ ^$decimal$ ]]; done
}

@test "--out_json is one object on each side, with a line for each key" {
  pair 'ib_write_bw --out_json --cpu_util' 'ib_write_bw -D 0.3 --cpu_util --out_json --out_json_file report.json'
  expect_statuses 0 0
  for file in server/perftest_out.json client/report.json; do
    jq -es 'length == 1 and (.[0] | (.test_info | [.test, .Device] | all(type == "string")) and
      (.results | [.MsgSize, .BW_peak, .BW_average, .MsgRate, .CPU_util] | all(type == "number")))' "$file"
    [[ $(grep -c BW_average "$file") == 1 ]]
    run -1 grep '":.*":' "$file"
  done
  here ib_send_lat --out_json
  holds perftest_out.json '.results.t_avg > 0'
  [[ $(grep -c t_avg perftest_out.json) == 1 ]]
}

@test "--help lists the transports, and no option that the build lacks" {
  for case in 'send RC/XRC/UC/UD(/DC)?(/SRD)?' 'write RC/XRC/UC(/DC)?(/SRD)?' 'read RC/XRC(/DC)?(/SRD)?' 'atomic RC/XRC(/DC)?'; do
    "ib_${case% *}_bw" --help >client/out
    grep -qE -- "--connection=<${case#* }>" client/out
  done
  run -1 grep -E 'gpu_touch|use_neuron' client/out
}

@test "upstream's looser spellings work, and an option that has no effect says so" {
  ib_write_bw far -w 100M --source_ip 192.0.2.1 --dry-run >client/out 2>client/err
  holds client/out '.output.limit_bw == 100 and .control.source == "192.0.2.1"'
  [[ ! -s client/err ]]
  ib_write_bw -w 100M --report_gbits --dry-run 2>&1 >/dev/null | grep 'is 100 Gbit/s'
  ib_write_bw --all --run_infinitely --dry-run 2>&1 >/dev/null | grep -e '--all (-a) has no effect'
}

@test "options may be abbreviated or bundled, and the two sides may differ in their own" {
  ib_write_bw far -zR --report_gbit --iters=7 --size 8 --dry-run >client/out
  pair 'ib_write_bw -x 0 --output bandwidth' 'ib_write_bw -l 10 --out_json'
  expect_statuses 0 0
}

@test "a server says that it waits, shows under its name, and exits after one client" {
  start_server ib_write_bw -d soft0
  await_text server/out 'Waiting for client to connect'
  [[ $(cat "/proc/$server/comm") =~ ^(lt-)?ib_write_bw$ ]]
  start_client ib_write_bw -d soft0
  expect_statuses 0 0
}

@test "it takes a port that is bound but not listening" {
  # shellcheck disable=SC2016  # the dollars are Perl's
  perl -MIO::Socket -e '$| = 1; $s = IO::Socket::INET->new(LocalPort => $ARGV[0], ReuseAddr => 1) or die; print "bound"; sleep 60' \
    "$port" >bound 3>&- &
  helpers+=($!)
  await_text bound bound
  pair ib_write_bw ib_write_bw
  expect_statuses 0 0
}

@test "a mask from taskset stays" {
  core=$(awk '/Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
  start_server taskset -c "$core" ib_write_bw -d soft0
  start_client ib_write_bw -d soft0 -D 1
  await_text client/out '#bytes'
  [[ $(awk '/Cpus_allowed_list/ { print $2 }' "/proc/$server"/task/*/status | sort -u) == "$core" ]]
  expect_statuses 0 0
}
