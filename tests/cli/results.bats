#!/usr/bin/env bats
# perftest compare and perftest report.
# shellcheck disable=SC2154,SC2016
load support
load saved

samples=$BATS_TEST_DIRNAME/../samples

save() { "${@:2}" -d soft0 --loopback --save "$1" >"$1.log" 2>/dev/null; }

@test "a result of each format opens, whole" {
  for file in "$samples"/saved/*.json; do
    perftest report "$file" -o page.html
    grep -q '<figure>' page.html
    fits_schema "$file"
  done
  perftest compare "$samples"/saved/1-run.json{,} --format json >client/out
  holds client/out ".changes[0].old / $(jq '.results[0].latency_ns.p50' "$samples/saved/1-run.json") - 1 | fabs < 1e-9"
}

@test "compare finds a regression and a missing row, and says what else differs" {
  save old ib_write_bw --sizes 8,64 -n 50 --repeat 3
  jq '.results |= map(.bits_per_second = 1e9 + .repeat * 1e6)' old >steady
  jq '.results[3:] |= map(.bits_per_second *= 0.9) | .machines.local.firmware = "9.9"' steady >slower
  run -1 perftest compare steady slower
  [[ $output == *'8 B '*' ok'*'64 B '*'-10.0%'*REGRESSION*'local.firmware: '*' -> 9.9'* ]]
  perftest compare steady slower --threshold 11%
  perftest compare slower steady
  jq '.results |= .[:3]' steady >shorter
  run -1 perftest compare steady shorter
  [[ $output == *'Missing from NEW:'*'64 B'* ]]
  jq '.results[0].partial = true' steady >partial
  run -1 perftest compare steady partial
}

@test "our table and our document of one run agree" {
  for line in 'ib_write_bw -a -n 5' 'ib_read_bw -b -q 2 --report_gbits -n 50 --report-both' 'ib_send_bw --threads 2 -n 50' 'ib_send_lat -c UD -e -U' 'ib_read_lat -s 1M --load 100,200 -n 9'; do
    read -ra words <<<"$line"
    save run "${words[@]}"
    perftest compare run.log run --format json >client/out
    holds client/out '.added == 0 and all(.changes[]; .new / .old - 1 | fabs < 0.02)'
  done
}

@test "each of perftest's own logs is a baseline, as people keep it" {
  for file in "$samples"/{atomic,read,send,write}_*.txt; do
    [[ $file != *.wire.txt && $file != *output_bandwidth* ]] || continue
    { printf '\xef\xbb\xbf[me@node ~]$ ./check\n' && expand "$file" && echo '{ done; }'; } | sed 's/$/\r/' >kept
    perftest compare "$file" kept --format json >client/out
    holds client/out '.added == 0 and all(.changes[]; .old == .new and .old > 0 and .ratio_interval == null)'
  done
  cat "$samples"/{write_bw_all,send_lat}.txt >both
  run -0 perftest compare both both
  [[ $output == *'t_max, t_stdev'*'0 of 24 figures'* ]]
  mebibytes=$(awk '$1 == 65536 { print $4; exit }' "$samples/write_bw.txt")
  perftest compare "$samples"/write_bw.txt{,} --format json >client/out
  holds client/out ".changes[0].old / 8388608 / $mebibytes - 1 | fabs < 1e-3"
}

@test "a file that cannot be used is named, and an earlier page stays" {
  echo earlier >report.html
  truncate -s 2G huge
  head -c 500 "$samples/saved/1-run.json" >cut.json
  for case in 'huge: it is longer than 1 GiB' 'cut.json: at line 1: the JSON' 'absent: No such file' 'client: Is a directory'; do
    run -1 perftest report "${case%%:*}"
    [[ $output == "perftest: cannot read $case"* && $(<report.html) == earlier ]]
  done
}

@test "a browser finds the plots and their values, and nothing to fetch or run" {
  save sweep ib_write_bw -a -n 5 --threads 2
  save load ib_send_lat --load 2000,4000 -D 0.2
  jq '.machines.local.host = "<img src=http://localhost/x>" | .line_bits_per_second = 4e11 | .results[0].bits_per_second = 1.25e6' sweep >'<b>.json'
  perftest report '<b>.json' load "$samples"/{read_lat_all.txt,saved/1-flows.json,saved/1-cluster.json}
  browse report.html
  for title in Cluster Bandwidth Latency{,' distribution',' under load',' of each flow'} 'Over time' 'Messages of each thread' Machines 'Command lines'; do
    grep -q "<h2>$title</h2>" dom
  done
  grep -q '^2 B[a-z]*: 1.25 Mbit/s</title>' dom
  grep -q '<td>1.25 Mbit/s' dom
  grep -q 'line rate, 400 Gbit/s' dom
  grep -q '<td>&lt;img src=http://localhost/x&gt;' dom
  run -1 grep -E '<(img|script)|nan' dom
}
