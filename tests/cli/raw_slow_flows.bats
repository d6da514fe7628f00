#!/usr/bin/env bats
# One flow that a shaper delays.
# Runs alone: on a busy machine the other flows are slow too.
# shellcheck disable=SC2154
load frames

# throttle_flow PORT RATE
throttle_flow() {
  "${inside[@]}" tc -batch - <<END
qdisc add dev near root handle 1: htb
class add dev near parent 1: classid 1:1 htb rate $2 burst 1 cburst 1 quantum 1500
filter add dev near parent 1: u32 match ip sport $1 0xffff flowid 1:1
END
}

@test "a slow flow is named, and put first" {
  # Each of its pings waits until 34 ms after the last.
  throttle_flow 5005 15kbit
  both "raw_ethernet_lat $udp --flows 8 -n 160"
  result client '.messages == 160 and .flows[0].source_port == 5005 and [.flows[].health] == ["slow"] + [range(7) | "good"]'
  result server '.messages == 160 and .lost == 0'
  holds client/out '[.findings[].kind] | index("slow_flow")'
  grep -q 'from port 5005 to 6005 is slow' client/err
}

@test "with no room for a tag, it takes twenty samples of a flow" {
  throttle_flow 5002 15kbit
  both "raw_ethernet_lat $udp --tcp --flows 4 -n 100"
  result client '[.flows[] | select(.health == "slow") | .source_port] == [5002]'
  both "raw_ethernet_lat $udp --tcp --flows 4 -n 16"
  result client 'all(.flows[]; .health == "good")'
}

@test "a slow flow is named under --load too, by count or by time, and the probes are no part of the figures" {
  # Its requests come every 20 ms, and each waits for the shaper longer than the last.
  throttle_flow 5002 24kbit
  for end in '-n 80' '-D 0.4'; do
    both "raw_ethernet_lat $udp --flows 4 --load 240 $end"
    result client '[.flows[] | select(.health != "good") | [.source_port, .health]] == [[5002, "slow"]]'
    result client '.lost == 0 and .messages_per_second > 170 and .messages_per_second < 250'
  done
}

@test "a dead flow is waited for once, and its neighbours are not called slow" {
  switch_does 'udp sport 5003 drop'
  SECONDS=0
  both "raw_ethernet_lat $udp --flows 8 -n 2400" 1 1
  ((SECONDS < 10))
  result client '.lost == 300 and [.flows[].health] == ["dead"] + [range(7) | "good"]'
}

@test "a flow that loses its first ping is waited for again, and loses no more" {
  switch_does 'udp sport 5003 numgen inc mod 1000000 == 0 drop'
  both "raw_ethernet_lat $udp --flows 8 -n 800 --require lost=1"
}

@test "a flow that answers too late is told from one that does not answer" {
  # A fifth of a second for each frame.
  throttle_flow 5001 2500bit
  serve "raw_ethernet_lat $udp --flows 2"
  call "raw_ethernet_lat $udp --flows 2 -n 50"
  ends client 1
  grep -q 'from port 5001 .* answered too late' client/err
}
