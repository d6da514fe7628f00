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
  # jq may write 0.0 as 0, which is no change of a setting.
  sed -E 's/": ?([0-9]+)\.0([,}]|$)/":\1\2/g' old >whole
  run -1 cmp -s old whole
  run -0 perftest compare old whole
  [[ $output != *margin_seconds* ]]
  jq '.results[0].bits_per_second = -1' steady >negative
  run perftest compare steady negative
  [[ $status != 0 && $output == *'a rate or a latency is negative'* ]]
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
  [[ $output == *'t_max, t_stdev'*'0 of 25 figures'* ]]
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

# reads_as LOG 'TOOL GBITS'...: each row of the log, in any order.
reads_as() {
  perftest compare "$1"{,} --format json >client/out
  diff <(jq -r '.changes[] | "\(.row | split(" ")[0]) \(.old / 1e8 | round / 10)"' client/out | sort) <(printf '%s\n' "${@:2}" | sort)
}

@test "logs are read as people keep them, and a row that cannot be good is not" {
  for name in tty-progress-bar-before-row loopback-script-both-headings-first no-break-spaces; do
    reads_as "$samples/logs/$name.txt" 'ib_write_bw 97.5'
  done
  two=$samples/logs/two-hosts-prefixed-interleaved.txt
  for prefix in 'node0\1: ' '\1: ' '[1,\1]<stdout>:' '[pod\/p\1\/main] ' '12:00:01 h\1 | ' '[12:00:01] 10.0.0.\1: '; do
    sed -E "s/^node0(.): /$prefix/" "$two" >named
    reads_as named 'ib_write_bw 97.5' 'ib_read_bw 41'
  done
  sed 's/^node0.: //' "$two" >unnamed
  run -1 perftest report unnamed
  [[ $output == *'were written at once'* ]]
  run -1 perftest compare "$samples"/logs/zero-row.txt{,}
  run -1 perftest report "$samples/logs/negative-row.txt"
  [[ $output == *'negative figure -12.50'* ]]
}

@test "the log of our own script is one good run, whichever tool it ran" {
  for tool in ib_write_bw ib_send_lat ib_read_lat; do
    cpu=$(sed -nE 's/^Cpus_allowed_list:\s*([0-9]+).*/\1/p' /proc/self/status)
    "$loopback_script" "$cpu" "$cpu" "$tool" -d soft0 -n 100 -p "$port" >both 2>&1
    perftest compare both both --format json >client/out
    holds client/out '([.changes[].row] | unique | length) == 1 and all(.changes[]; .ratio_interval == null)'
  done
}

@test "the log of a failed run is never good" {
  ib_write_bw -d soft0 --loopback -w 9999999 >failed 2>&1 || true
  run -1 perftest compare failed failed
  for message in 'Error: BW result is below bw limit' ' Failed to exchange data between server and clients' \
    'Failed to complete run_iter_bw function successfully' "ethernet_read_keys: Couldn't read remote address" \
    ' Failed to close connection between server and client' 'ib_write_bw: the run failed'; do
    { cat "$samples/write_bw.txt" && echo "$message"; } >failed
    run -1 perftest compare "$samples/write_bw.txt" failed
    [[ $output != *Missing* ]]
  done
  ib_send_bw -d soft0 --loopback -c UD -r 2 -D 0.2 >lossy 2>&1
  grep -q ': lost ' lossy
  perftest compare lossy lossy
  perftest report lossy -o page
  grep -q 'lost [0-9]* of [0-9]* messages' page
  { cat lossy && ib_write_bw -d absent --loopback 2>&1; } >failed || true
  run -1 perftest compare lossy failed
}

@test "compare sees loss in a log, and takes nothing unconfirmed for what arrived" {
  ib_send_bw -d soft0 --loopback -c UD -n 50 >whole 2>&1
  { cat whole && echo 'ib_send_bw: lost 50 of 100 messages (50%)'; } >lossy
  run -1 perftest compare whole lossy --format json
  holds <(echo "$output") '.changes[] | select(.figure == "lost_share") | .new == 0.5'
  save confirmed ib_send_bw -c UD -n 50
  jq '.results[0] += {confirmed: false, lost: null}' confirmed >sent
  run -1 perftest compare confirmed sent
  perftest compare sent sent
}

@test "runs that differ in a setting are no repeats, and a row that missed a limit is still there" {
  save plain ib_write_bw -n 50
  for change in '.plan.memory.file = "bar"' '.plan.path.gid_index = 3' '.plan.placement.numa_node = 1' '.results[0].offered_rate = 5'; do
    jq -c "., ($change)" plain >two
    perftest compare two two --format json >client/out
    holds client/out '.changes | length == 2'
  done
  save missed ib_write_bw -n 50 --require 'rate>1e6Mpps' || true
  run -1 perftest compare plain missed --format json
  holds <(echo "$output") '.missing == [] and (.changes | length) == 1 and (.failures[0] | test("is not met"))'
}

@test "repeats have one figure in the suite, in compare and in the report" {
  echo 'ib_write_bw -n 50 --repeat 3' >cases
  perftest suite -d soft0 --loopback --suite cases --save result >client/out
  figure=$(grep -oE '[0-9.]+ [MGT]bit/s' client/out)
  perftest compare result result | grep -F "$figure"
  perftest compare result result --format json >client/out
  holds client/out ".changes[0].old / $(jq '[.runs[0].results[].bits_per_second] | add / 3' result) - 1 | fabs < 1e-9"
  perftest report result
  grep -qF "<td>$figure" report.html
  holds result '[.started_at, .runs[0].started_at] | all(now - fromdate | fabs < 600)'
}

@test "the report judges a saved result anew, and names loss and dead flows in its verdict" {
  verdict() { jq "$2" "$1" >changed && perftest report changed && grep '<div id=verdict' report.html; }
  old=$samples/saved/1-flows.json
  [[ $(verdict "$old" .) == *'class=good'*'The run completed'* ]]
  [[ $(verdict "$old" '.results[0] |= (.lost = .messages)') == *'class=bad'*'messages were lost'* ]]
  [[ $(verdict "$old" '.status = "failed" | .reason = "why" | .results[0].flows[1].health = "dead"') == *'why'*'is dead'* ]]
  save overload ib_send_bw -c UD -D 0.1
  [[ $(verdict overload '.results[0] |= (.lost = 500 | .offered_messages = 1000)') == *'class=good'*'caution'*'(50%)'* ]]
}
