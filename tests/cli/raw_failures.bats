#!/usr/bin/env bats
# The raw Ethernet tools on bad links, among strays, and with bad input.
# shellcheck disable=SC2154
load frames

# names_alone SIDE PORT
names_alone() {
  result "$1" "[.flows[] | select(.health == \"dead\" or .health == \"lossy\" or .lost > 0) | .source_port] == [$2] and
    .flows[0].source_port == $2 and .flows[0].health == \"dead\" and .lost == .flows[0].lost"
  [[ $(grep -c 'the flow from' "$1/err") == 1 ]]
  grep -q "the flow from port $2 to $(($2 + 1000)) is dead" "$1/err"
}

@test "a dead flow is named alone by both ends of a ping-pong, be it the first or the last" {
  for port in 5000 5002 5003; do
    switch_does "udp sport $port drop"
    both "raw_ethernet_lat $udp --flows 4 -n 12" 1 1
    names_alone client "$port"
    names_alone server "$port"
    result client '.messages == 12 and .latency_ns.max < 1e8'
  done
}

@test "so is one that is dead only on the way back, or whose frames have no room for a tag" {
  switch_does 'udp dport 5000 drop'
  both "raw_ethernet_lat $udp --flows 4 -n 12" 0 1
  names_alone client 5000
  switch_does 'tcp sport 5000 drop'
  both "raw_ethernet_lat $udp --tcp --flows 4 -n 12 --timeout 2" 1 1
  names_alone client 5000
}

@test "so is one among a thousand, in a stream and in bursts" {
  switch_does 'udp sport 5777 drop'
  both "raw_ethernet_bw $udp --flows 1000 -n 5000" 1 0
  names_alone server 5777
  both "raw_ethernet_bw $udp --flows 1000 -D 0.5 --rate_limit 0.2" 1 0
  names_alone server 5777
  both "raw_ethernet_burst_lat $udp --flows 1000 -n 3000" 1 1
  names_alone client 5777
}

@test "loss is counted exactly, and fails a counted run" {
  switch_does 'udp sport 5000 numgen inc mod 10 == 3 drop'
  both "raw_ethernet_bw $udp -n 1000" 1 0
  result server '.messages == 900 and .lost == 100 and .partial == false'
  grep -q '100 messages were lost' server/err
}

@test "frames that come twice are counted once" {
  "${inside[@]}" nft -f - <<END
table netdev faults {
  chain in { type filter hook ingress device near-port priority 0; udp sport 5001 dup to far-port; }
}
END
  both "raw_ethernet_bw $udp --flows 2 -n 100"
  result server '.messages == 100 and .lost == 0 and .flows[0].source_port == 5001 and .flows[0].duplicated >= 49'
}

@test "a latency client waits for its server" {
  for tool in lat burst_lat; do
    call "raw_ethernet_$tool $udp --flows 3 -n 30 --format json"
    sleep 0.5
    words_for server far "$far_mac" "$near_mac" "raw_ethernet_$tool $udp --flows 3 -n 30"
    launch_server "${words[@]}"
    expect_statuses 0 0
    result client '.messages == 30 and .lost == 0 and all(.flows[]; .messages == 10)'
  done
}

@test "a side that gets no more frames ends at the timeout, with what it has" {
  for tool in lat bw; do
    serve "raw_ethernet_$tool $udp -D 100 --timeout 0.5 --format json"
    call "raw_ethernet_$tool $udp -D 100 --timeout 0.5 --format json"
    sleep 1
    switch_does drop
    ends server 1
    holds server/out '.status == "failed" and .results[0].partial and .results[0].messages > 0'
    grep -q 'no more frames came for 0.5 s' server/err
    [[ $tool == lat ]] || kill -INT "$client"
    ends client "$([[ $tool == lat ]] && echo 1 || echo 130)"
    switch_does accept
  done
}

@test "foreign, short and oversized frames are counted apart" {
  headers="$far_mac $near_mac 0800 4500006e 00000000 4011 0000 c0000201 c0000202 1388 1770"
  for tool in raw_ethernet_lat raw_ethernet_bw 'adapter raw_ethernet_bw'; do
    serve "$tool $udp -s 128 -n 50 --format json"
    inject 2 60 "$headers"
    inject 3 8000 "$headers"
    inject 4 124 "$headers"
    inject 1 14 "$far_mac $near_mac 0800"
    call "${tool#adapter } $udp -s 128 -n 50"
    expect_statuses 0 0
    result server '.messages == 50 and .lost == 0 and (.strays | .short == 2 and .oversized == 3 and .foreign == 4)'
  done
}

@test "what the kernel dropped from the ring is reported apart, and is no fault of the path's" {
  serve 'raw_ethernet_bw -s 9000 -n 3000 --timeout 1 --format json'
  kill -STOP "$server"
  call 'raw_ethernet_bw -s 9000 -n 3000'
  ends client 0
  kill -CONT "$server"
  ends server 0
  grep -q 'our own receiver dropped' server/err
  result server '.lost > 0 and .lost == .dropped_by_receiver and .lost == .strays.dropped_from_ring and .lost + .messages == 3000'
}

@test "with -b, frames that come all at once are in the client's sum, and a server says that it has none" {
  serve 'raw_ethernet_bw -b -s 9000 -n 20 --format json'
  kill -STOP "$server"
  call 'raw_ethernet_bw -b -s 9000 -n 20 --format json'
  await has_received far $((20 * 8996))
  kill -STOP "$client"
  kill -CONT "$server"
  ends server 0
  sleep 0.2
  kill -CONT "$client"
  ends client 0
  result client '.direction == "both" and .seconds > 0.2 and (.messages_per_second * .seconds | round) == 40'
  is_quiet client/err 'counts what it sent'
  result server '.direction == "one-way"'
  grep -q "this side's direction alone" server/err
}

@test "with -b, a client's sum leaves out the warm-up" {
  both 'raw_ethernet_bw -b -s 64 -n 20 --warm-up 2000 --rate_limit 1000 --rate_units p --burst_size 20'
  result client '.direction == "both" and .seconds < 1'
}

@test "a sender fails if its frames cannot leave" {
  "${inside[@]}" ip link set near-port mtu 1500
  call 'raw_ethernet_bw -s 4000'
  ends client 1
  grep -q "sender's kernel dropped 1000" client/err
  call 'raw_ethernet_bw -D 1'
  await_text client/out '#bytes'
  "${inside[@]}" ip link set near-port down
  ends client 1
  grep -q 'link went down' client/err
}

@test "a server says how its client's line differs" {
  differs() {
    serve "raw_ethernet_bw $udp $1"
    call "raw_ethernet_bw $udp $2"
    expect_statuses 1 0
    grep -q "$3" server/err
  }
  differs '' '-s 100' 'frames of 100 bytes, not 1518'
  differs '--flows 2' '--flows 3' 'sends on 3 flows'
  differs '-n 60' '-n 50' 'sent 50 frames, not 60'
}

@test "an interface that cannot be used is refused with the cause" {
  refused() {
    run -1 "${inside[@]}" "${@:2}" --server
    [[ $output == *"$1"* ]]
  }
  refused "no device or interface 'absent'" raw_ethernet_bw -d absent
  refused 'MTU of 9000' raw_ethernet_bw -d far -s 9019
  refused 'lacks CAP_NET_RAW' setpriv --bounding-set -net_raw raw_ethernet_bw -d far
  [[ $output == *setcap* ]]
  "${inside[@]}" ip link set far-port down
  refused 'far is down: it has no carrier' raw_ethernet_bw -d far
  refused 'ip link set far-port up' raw_ethernet_bw -d far-port
}

@test "a flow is named though the run's whole end was on it, and its loss is not called 0" {
  switch_does 'udp sport 5003 drop'
  both "raw_ethernet_bw $udp --flows 4 --flows_burst 250 --timeout 0.5" 1 0
  result server '.lost == null and (.flows[0] | .source_port == 5003 and .health == "dead" and .lost == null)'
}

@test "without tags, no flow is blamed by guessing, and no loss is counted against a default -n" {
  switch_does 'tcp sport 5002 drop'
  both "raw_ethernet_burst_lat $udp --tcp --flows 4 -n 40 --timeout 0.5" 1 1
  result client '(.flows // []) == [] and .latency_ns == null'
  switch_does accept
  serve "raw_ethernet_lat $udp --tcp --timeout 0.5 --format json"
  call "raw_ethernet_lat $udp --tcp -n 20"
  expect_statuses 1 0
  result server '.lost == null'
}

@test "a server without tags takes no sample of its client's pause after a loss" {
  switch_does 'tcp sport 5002 drop'
  both "raw_ethernet_lat $udp --tcp --flows 8 -n 160 --timeout 1" 1 1
  result server '.latency_ns.p90 < 2e7'
}

@test "a timed side whose peer ends early gives the rate of all that came, and never a sum" {
  serve "raw_ethernet_bw $udp -D 4 -f 1 --format json"
  call "raw_ethernet_bw $udp -D 1 --rate_limit 2000 --rate_units p"
  expect_statuses 0 0
  result server '.messages > 100 and .seconds > 0.5'
  serve "raw_ethernet_bw $udp -b -s 64"
  call "raw_ethernet_bw $udp -b -s 64 -D 1 --rate_limit 0.01"
  ends client 1
  grep -q 'same --duration' client/err
}

@test "a server fails if a later size never arrives" {
  "${inside[@]}" ip link set far-port mtu 600
  for tool in raw_ethernet_{bw,lat}; do
    serve "$tool $udp --sizes 100,1500 -n 20 --timeout 0.3"
    call "$tool $udp --sizes 100,1500 -n 20 --timeout 0.3"
    finish "$client" || true
    status=0
    finish "$server" || status=$?
    [[ $status == 1 && $(rows server/out) -ge 1 ]]
  done
}
