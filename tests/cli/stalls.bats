#!/usr/bin/env bats
# Time that we lose ourselves: both ends are stopped for a while.
# Runs alone: the figures are held against the clock.
# shellcheck disable=SC2154
load support

# stalled AT LENGTH 'LINE' STATUS
stalled() {
  pair "${3%% *} --format json" "$3 --save result"
  await_text client/out '#bytes'
  sleep "$1"
  kill -STOP "$server" "$client"
  sleep "$2"
  # The client wakes first, as it may after a pause of the whole machine.
  kill -CONT "$client"
  sleep 0.02
  kill -CONT "$server"
  expect_statuses "$4" "$4"
}

@test "a stall lowers a timed figure and never moves its window, and the limit stays a ceiling" {
  for tool in ib_write_bw 'ib_send_bw -c UD'; do
    stalled 0.2 0.8 "$tool -s 4K -D 2 -f 0.5 --rate_limit 10000 --rate_units p" 0
    holds client/result '.results[0] | .lost == 0 and (.seconds - 1 | fabs) < 0.01 and .messages_per_second > 2000 and .messages_per_second < 5500'
    # A bin has 100 messages, and at most a burst of 10 that is caught up and one at its edge.
    holds client/result '.results[0].series.messages | max <= 130'
    holds server/out '.results[0].messages_per_second < 5500'
    grep -q 'the rate limit offered .* and the run achieved' client/err
  done
}

@test "requests that never left fail the run, its rate and its latency" {
  stalled 0.2 2 'ib_read_lat -D 1 --load 10k' 1
  holds client/result '.results[0] | .lost > 6000 and .lost == .load.unsent and .messages_per_second < 4000'
  grep -q 'never left' client/err
  pair ib_read_lat 'ib_read_lat -D 0.1 --load 10k,1000M --require p50<10s'
  expect_statuses 0 1
  grep -q ' overloaded' client/out
  grep -q 'p50 is unbounded' client/err
}

@test "an empty period of an endless run fails both ends" {
  pair ib_send_bw 'ib_send_bw --run_infinitely -D 0.2 -s 64'
  await_text client/out '#bytes'
  kill -STOP "$server"
  await_text client/err 'was measured'
  kill -CONT "$server"
  sleep 0.3
  kill -INT "$client"
  expect_statuses 1 1
}

@test "a pause of both ends loses no ping" {
  stalled 0.2 0.5 'ib_send_lat -c UD -D 1' 0
  stalled 0.2 0.5 'ib_send_lat -c UD -D 1 --load 1k' 0
}

@test "a timed run ends at its time, however low the rate, and never reads above its limit" {
  SECONDS=0
  loopback 'ib_send_bw -D 0.3 -s 8M --rate_limit 0.005' '.results[0].bits_per_second / 5e6 - 1 | fabs < 1e-3'
  ((SECONDS < 5))
  run -124 timeout -s INT 0.5 ib_write_bw -d soft0 --loopback -D 100 -s 8M --rate_limit 0.01 --save result
  holds result '.results[0] | .partial and .bits_per_second <= 1.001e7'
}
