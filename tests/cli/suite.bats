#!/usr/bin/env bats
# perftest suite.
# shellcheck disable=SC2154,SC2016
load support
load saved

here=(-d soft0 --loopback)

@test "the quick suite passes against a server, and its files are read by others" {
  start_server perftest serve -d soft0
  perftest suite -d soft0 -p "$port" 127.0.0.1 --save result --junit junit.xml >client/out
  grep -q '^Pass: 16 passed, 0 failed and 0 not run' client/out
  holds result '.status == "complete" and ([.runs[] | select(.plan.workload.verify).tool] | unique | length) == 8'
  fits_schema result
  junit_has junit.xml '16 0 0'
}

@test "the full suite has Notrun for what soft0 lacks, and no Fail" {
  perftest suite "${here[@]}" --suite full --exclude ' -a ' --exclude '_lat -D' --exclude '_bw -D' --save result >client/out
  holds result '[.cases[] | select(.outcome != "Pass").line] | length >= 4 and all(test("XRC|DC|SRD|odp|timestamps"))'
  [[ $(perftest suite --suite full --list --only 'read*-a' | wc -l) == 3 ]]
}

@test "a file as people keep it runs to its end, past a failure" {
  printf '\xef\xbb\xbf# Acceptance\r\n\r\n$ /usr/bin/ib_read_lat\t-n 200 \\\r\n  --require "p50 < 0.001ns"  # <&>\r\nib_send_lat -c XRC\r\nib_write_bw -n 5' >mine
  run -1 perftest suite "${here[@]}" --suite mine --save result --junit junit.xml
  holds result '.status == "failed" and [.cases[].outcome] == ["Fail", "Notrun", "Pass"] and (.cases[0].reason | test("is not met"))'
  fits_schema result
  junit_has junit.xml '3 1 1'
}

@test "a lack at the server is Notrun, a dead peer or device is Fail, and nothing run fails" {
  echo 'ib_write_bw -n 5' >mine
  run -1 perftest suite --suite mine -d soft0 -p "$port" --timeout 0.2 127.0.0.1
  [[ $output == *'Fail    ib_write_bw'*'cannot reach'* ]]
  run -1 perftest suite --suite mine -d absent --loopback
  [[ $output == *'Fail    ib_write_bw'*"'absent'"* ]]
  echo 'ib_write_bw -n 5 -c XRC' >mine
  start_server perftest serve -d soft0
  run -1 env "LD_PRELOAD=${NULLVERBS%/*}/featureverbs.so:$NULLVERBS" perftest suite --suite mine -p "$port" 127.0.0.1 --junit junit.xml
  [[ $output == *'Notrun'*'soft0 has only RC'*'Fail: 0 passed, 0 failed and 1 not run'* ]]
  junit_has junit.xml '2 1 1'
}

@test "a bad line is named before anything runs, and no shell sees it" {
  for line in 'touch made' 'ib_send_lat; touch made' 'ib_send_lat $(touch made)' "ib_send_lat --require 'p99" 'ib_send_lat --save made' 'ib_send_lat -s 0'; do
    printf 'ib_write_bw\n%s\n' "$line" >mine
    run -1 perftest suite "${here[@]}" --suite mine
    [[ ${lines[0]} == 'perftest: cannot use the suite mine: at line 2: '* && ! -e made ]]
  done
}

@test "a case that a server cannot answer is named before anything runs" {
  for line in 'ib_send_lat -R' 'ib_send_lat -z'; do
    printf 'ib_write_bw\n%s\n' "$line" >mine
    run -1 perftest suite --suite mine -p "$(free_port)" 127.0.0.1
    [[ ${lines[0]} == *'at line 2: '*'needs --loopback'* ]]
  done
}

@test "an interrupted suite keeps what it finished, and is no baseline" {
  printf 'ib_write_bw -n 5\nib_read_lat -D 100\nib_send_bw\n' >mine
  launch_client env --default-signal=INT perftest suite "${here[@]}" --suite ../mine --save result
  await_text client/out Pass
  kill -INT "$client"
  status=0
  finish "$client" || status=$?
  ((status == 130))
  holds client/result '.status == "interrupted" and .cases[0].outcome == "Pass" and (.cases | length) < 3'
  run -1 perftest compare client/result client/result
}
