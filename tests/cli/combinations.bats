#!/usr/bin/env bats
# Features work together.
# shellcheck disable=SC2154,SC2016
load adapter
load ../support/combinations.bash

# It replaces the one in adapter.bash, since most of these need no adapter.
setup() { enter_folders; }

# words_on DEVICE 'LINE': sets $words, for both ends on soft0 or on a fake adapter.
words_on() {
  read -ra words <<<"$2 --loopback --format json"
  echo "$*"
  if [[ $1 == soft0 ]]; then words+=(-d soft0); else words=("$launcher" "$1" "${words[@]}"); fi
}

# delivers DEVICE 'LINE' [JQ-CONDITION]
delivers() {
  words_on "$1" "$2 -n 40"
  timeout 60 "${words[@]}" >client/out 2>client/err
  holds client/out '.plan.workload.qps as $qps | .status == "complete" and (.results | length) > 0 and
    all(.results[]; .messages == 40 * $qps and .lost == 0)'
  holds client/out "${3:-true}"
}

has_periods() { (($(grep -c '"results":\[{' client/out) >= 2)); }

# runs_until_stopped DEVICE 'LINE'
runs_until_stopped() {
  words_on "$1" "$2 --run_infinitely -D 0.1"
  launch_client env --default-signal=INT "${words[@]}"
  await has_periods
  kill -INT "$client"
  finish "$client"
  grep '^{' client/out | jq -es 'all(.[].results[]; .messages > 0)' >/dev/null
}

@test "checks and loads combine with events, large buffers, lists of receives and pacing" {
  for line in "${counted_combinations[@]}"; do delivers soft0 "$line"; done
}

@test "they do so on an adapter too, and with its timestamps" {
  needs_fixture
  for line in "${counted_combinations[@]}"; do delivers roce "$line"; done
  for line in "${timestamp_combinations[@]}"; do
    delivers roce "$line" '.results[0].timestamps_ns.to_completion.mean > 0'
  done
}

@test "a soak test runs until it is stopped" {
  for line in "${endless_combinations[@]}"; do runs_until_stopped soft0 "$line"; done
  runs_until_stopped soft0 'raw_ethernet_bw --threads 2 --rate_limit 5000 --rate_units p'
  needs_fixture
  for line in "${endless_combinations[@]}" 'ib_send_lat --timestamps adapter'; do runs_until_stopped roce "$line"; done
}

@test "any two of the options that change a loop run together, or say why they cannot" {
  options=(--verify -e '--buffer-size 1M' '--threads 2' '--sizes 64,300' '--repeat 2' '--warm-up 8' '--sge 2'
    --use_old_post_send '-c UC' --reversed '--offset 8')
  tools=(ib_{send,write,read}_{bw,lat})
  turn=0 ran=0
  for ((first = 0; first < ${#options[@]}; first++)); do
    for second in "${options[@]:first+1}"; do
      line="${tools[turn++ % 6]} ${options[first]} $second"
      [[ $line == *--sizes* ]] || line+=' -s 64'
      words_on soft0 "$line -n 40"
      if ! "${words[@]}" --dry-run >/dev/null 2>client/err; then
        grep -E 'has no reads|no completion' client/err
        continue
      fi
      timeout 60 "${words[@]}" >client/out
      holds client/out '.plan.workload.qps as $qps | .status == "complete" and all(.results[]; .messages == 40 * $qps)'
      ran=$((ran + 1))
    done
  done
  ((ran >= 55))
}

@test "the raw tools verify, sweep sizes, pin, and run flows and threads both ways" {
  for line in raw_ethernet_{lat,bw,burst_lat}' --verify -s 200' 'raw_ethernet_bw --data_validation'; do
    delivers soft0 "$line" .plan.workload.verify
  done
  for tool in raw_ethernet_{lat,bw}; do
    delivers soft0 "$tool --sizes 100,1000" '[.results[].size_bytes] == [100, 1000]'
  done
  cpu=$(grep -oP 'Cpus_allowed_list:\s*\K[0-9]+' /proc/self/status)
  delivers soft0 "raw_ethernet_lat --pin_cores $cpu" ".machines.local.cpus == \"$cpu\""
  delivers soft0 'raw_ethernet_bw -b --flows 4' '.results[0] | .direction == "both" and (.flows | length) == 4'
  delivers soft0 'raw_ethernet_bw -b --threads 2' '.results[0] | .direction == "both" and (.threads | length) == 2'
}

@test "a background stream's queue pair and memory have the test's options" {
  needs_fixture
  succeeds roce 'ib_read_lat --background 4K -n 50 --disable_pcie_relaxed --flow_label 5'
  [[ $(logged client reg_mr relaxed) == '0 0' ]]
  [[ $(logged client 'modify_qp.*state=rtr' flow_label) == '5 5' ]]
}

@test "a background stream that is paused without an error fails the run" {
  needs_fixture
  line=(env FAKE_PAUSED_SL=3 "$launcher" ib ib_read_lat --loopback --background 4K -D 1 --timeout 0.5)
  "${line[@]}" --background-sl 2
  run -1 "${line[@]}" --background-sl 3
  [[ $output == *'the background stream is stalled'* ]]
  # The user stops a soak test long before the timeout.
  line=(env --default-signal=INT FAKE_PAUSED_SL=3 "$launcher" ib ib_read_lat --loopback --background 4K
    --run_infinitely -D 0.2 --format json --timeout 60)
  for level in 2 3; do
    launch_client "${line[@]}" --background-sl "$level"
    await grep -q '"results":\[{' client/out
    sleep 0.5
    kill -INT "$client"
    status=0
    finish "$client" || status=$?
    [[ $status == $((level - 2)) ]]
  done
  grep -q 'the background stream is stalled' client/err
}

soak='--run_infinitely -D 0.2 --format json'

@test "a soak test fails if its peer is frozen when it is stopped" {
  start_server ib_write_bw -d soft0
  # shellcheck disable=SC2086
  start_client env --default-signal=INT ib_write_bw -d soft0 --verify $soak
  await has_periods
  kill -STOP "$server"
  kill -INT "$client"
  finish "$client" || status=$?
  [[ $status == 1 ]]
  grep -q 'gave no verdict' client/err
  sleep 0.2
  kill -CONT "$server"
  status=0
  finish "$server" || status=$?
  [[ $status == 1 ]]
  grep -q "waited 3 s for this side's verdict" server/err
}

@test "a stall before the last, unfinished period counts against a limit on latency" {
  start_server ib_read_lat -d soft0
  start_client env --default-signal=INT ib_read_lat -d soft0 --run_infinitely -D 1 --format json --require 'max<0.8s'
  await grep -q '"results":\[{' client/out
  sleep 0.2
  kill -STOP "$server"
  sleep 2.2
  kill -CONT "$server"
  sleep 0.3
  kill -INT "$client"
  finish "$client" || status=$?
  [[ $status == 1 ]]
  grep -q "with a stall of" client/err
}

# stalled_at_end TOOL OPTION...: the server is stopped from the first row until just after SIGINT.
stalled_at_end() {
  start_server "$1" -d soft0
  start_client env --default-signal=INT "$@" -d soft0 --run_infinitely -D 2 --format json
  await grep -q '"results":\[{' client/out
  sleep 0.2
  kill -STOP "$server"
  sleep 2
  kill -INT "$client"
  sleep 0.2
  kill -CONT "$server"
  expect_statuses 0 1
}

@test "a stall that lasts until SIGINT counts against the limits" {
  stalled_at_end ib_send_lat --load 1k --require 'p90<0.5s'
  grep -q "with a stall of" client/err
  stalled_at_end ib_write_lat --require 'max<0.5s'
  grep -q "with a stall of" client/err
  stalled_at_end ib_write_bw --verify -s 1M --rate_limit 200 --rate_units p --require 'rate>140/s'
  grep -q "with a stall of" client/err
}

@test "requests that were due during a stall at SIGINT are said never to have left" {
  start_server ib_send_lat -d soft0
  start_client env --default-signal=INT ib_send_lat -d soft0 --load 10k --run_infinitely -D 1 --format json
  await grep -q '"results":\[{' client/out
  sleep 0.2
  kill -STOP "$server"
  sleep 2.3
  kill -INT "$client"
  kill -CONT "$server"
  expect_statuses 1 1
  grep -q 'requests never left' client/err
}

@test "a pause that was asked for is no stall at SIGINT" {
  start_server ib_read_lat -d soft0
  start_client env --default-signal=INT ib_read_lat -d soft0 --latency_gap 1500 --run_infinitely -D 4 \
    --format json --require 'max<0.5s'
  await grep -q '"results":\[{' client/out
  sleep 1.2
  kill -INT "$client"
  expect_statuses 0 0
}

@test "a peer that stalls between two periods lowers a row" {
  start_server ib_write_bw -d soft0
  # shellcheck disable=SC2086
  start_client env --default-signal=INT ib_write_bw -d soft0 --verify -s 64 --rate_limit 100 --rate_units p $soak
  await has_periods
  kill -STOP "$server"
  sleep 1.5
  kill -CONT "$server"
  await grep -qE '"stalled_seconds":(0\.[5-9]|[1-9])' client/out
  kill -INT "$client"
  expect_statuses 0 0
  jq -es 'any(.[].results[]; .stalled_seconds > 0.5 and .messages_per_second < 40)' client/out >/dev/null
  grep -q 'did not respond' client/err
  grep -q 'did not respond' server/err
}
