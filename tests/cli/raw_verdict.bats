#!/usr/bin/env bats
# The verdict on the raw Ethernet tools, across a bridge that drops frames.
# shellcheck disable=SC2154
load frames

paced='--rate_limit 2000 --rate_units p'

# drops 'MATCH' 'RANGE': of the client's frames that match, those whose number is in the range.
drops() { switch_does "iifname near-port $1 numgen inc mod 1000000000 $2 counter drop"; }

@test "loss counts from the sender's first frame" {
  drops '' '< 500'
  both "raw_ethernet_bw $udp -D 1 $paced" 1 0
  result server '.lost == 500 and .messages_per_second < 1600'
  drops '' '< 3'
  both "raw_ethernet_bw $udp -D 0.3 $paced --require lost=0" 1 1
  result server '.lost == 3'
}

@test "and to its last, however little of the run that is" {
  drops '' '>= 330'
  serve "raw_ethernet_bw $udp -D 1 --timeout 2 --require lost<=100% --format json"
  call "raw_ethernet_bw $udp -D 1 --rate_limit 400 --rate_units p"
  expect_statuses 1 0
  result server '.partial and .stopped_at_seconds > 0.7'
  grep -q 'its traffic ends at' server/err
}

@test "a server that joins a running stream says so, and counts from there" {
  call "raw_ethernet_bw $udp -D 30 $paced"
  await_text client/out '#bytes'
  sleep 1
  serve "raw_ethernet_bw $udp -D 0.3 --format json"
  ends server 0
  result server '.lost == 0'
  grep -q 'began before this side listened' server/err
}

@test "the client's frames tell the server whether loss is a result" {
  switch_does 'numgen inc mod 10 == 3 counter drop'
  serve "raw_ethernet_bw $udp -D 0.3"
  call "raw_ethernet_bw $udp -D 0.3 $paced"
  expect_statuses 1 0
  switch_does 'numgen inc mod 10 == 3 counter drop'
  serve "raw_ethernet_bw $udp --format json"
  call "raw_ethernet_bw $udp -D 0.3 -s 1518"
  expect_statuses 0 0
  result server ".lost - .dropped_by_receiver == $(dropped)"
  grep -qE 'lost [0-9]+ of' server/err
}

@test "a flow that stops fails an overloaded stream too, and is named with the time" {
  drops 'udp sport 5002' '>= 200'
  both "raw_ethernet_bw $udp --flows 4 -D 0.5" 1 0
  result server '[.flows[] | select(.health == "dead") | .source_port] == [5002] and .flows[0].stopped_at_seconds < 0.4'
  grep -q 'from port 5002 to 6002 is dead: it stopped' server/err
  drops 'udp sport 5002' '>= 20'
  both "raw_ethernet_lat $udp --flows 4 -n 400 --require lost<=50%" 1 1
  result client '.flows[0] | .source_port == 5002 and .health == "dead" and .lost == 80'
}

@test "a server that dies under --load fails the client, which says when" {
  serve "raw_ethernet_lat $udp --load 1k -n 1500"
  call "raw_ethernet_lat $udp --load 1k -n 1500 --require lost<=100% --format json"
  sleep 0.7
  kill -KILL "$server"
  ends client 1
  result client '.partial and (.stopped_at_seconds * 1000 + .lost - 1500 | fabs) < 100'
}

@test "a server that was not told of the client's --load names it" {
  serve "raw_ethernet_lat $udp -D 0.5"
  call "raw_ethernet_lat $udp -D 0.5 --load 1k"
  ends client 0
  ends server 1
  grep -q 'if the client has --load, give it on both sides' server/err
}

@test "flows that were never probed fail the run, which says how long it must be" {
  both "raw_ethernet_lat $udp --flows 500 -D 0.3 --latency_gap 2000" 1 1
  result client '[.flows[] | select(.messages == 0) | .health] | length > 300 and unique == ["untested"]'
  grep -qE 'run for at least [0-9]+ s' client/err
}

@test "a sender with no server passes as a generator, but meets no limit" {
  call "raw_ethernet_bw $udp --flows 2 --format json"
  ends client 0
  result client '.lost == null and .confirmed == false and all(.flows[]; .health == "unconfirmed")'
  grep -q 'counts what it sent' client/err
  call "raw_ethernet_bw $udp --require bandwidth>1Mbit/s"
  ends client 1
}

@test "each repeat has its own strays" {
  serve "raw_ethernet_lat $udp -s 128 -n 20 --repeat 2 --format json"
  inject 2 60 "$far_mac $near_mac 0800 4500006e 00000000 4011 0000 c0000201 c0000202 1388 1770"
  call "raw_ethernet_lat $udp -s 128 -n 20 --repeat 2"
  expect_statuses 0 0
  holds server/out '[.results[].strays.short] == [2, 0]'
}

@test "a counted -b run has every frame in its sum, and its directions add up" {
  both "raw_ethernet_bw $udp -b -n 50"
  result client '(.messages_per_second * .seconds | round) == 100 and ((.directions | add) / .bits_per_second - 1 | fabs) < 1e-9'
}

@test "a thousand flows show one set of headers, and TCP under --load has room for its tag" {
  raw_ethernet_lat -d soft0 --loopback --flows 1000 >client/out
  (($(wc -l <client/out) < 80))
  grep -q 'first of 1000 flows' client/out
  loopback 'raw_ethernet_lat --tcp --load 1k -n 50' '.results[0] | .size_bytes == 72 and .lost == 0'
}

@test "a flow that stops near the end is not taken for chance loss" {
  drops 'udp sport 5002' '>= 3'
  both "raw_ethernet_lat $udp --flows 20 -n 240 --require lost<=5%" 1 1
  result client '.flows[0] | .source_port == 5002 and .health == "dead" and .lost == 9'
}

@test "first pings count as lost if their server was listening" {
  for way in near far; do
    switch_does "iifname $way-port numgen inc mod 1000000000 < 3 counter drop"
    serve "raw_ethernet_lat $udp -n 50"
    sleep 0.1
    call "raw_ethernet_lat $udp -n 50 --format json"
    expect_statuses 0 1
    result client '.lost == 3'
  done
  call "raw_ethernet_lat $udp -n 50 --format json"
  sleep 0.5
  serve "raw_ethernet_lat $udp -n 50"
  expect_statuses 0 0
  result client '.lost == 0'
}

@test "an endless server judges the period that its interrupt cuts short" {
  for fault in 'counter drop' 'numgen inc mod 50 == 0 counter drop' 'counter'; do
    rm -f server/last
    switch_does counter
    serve "raw_ethernet_bw $udp --flows 3 --run_infinitely -D 2 --save last"
    call "raw_ethernet_bw $udp --flows 3 --run_infinitely $paced"
    await_text server/last '"complete"'
    switch_does "$fault"
    sleep 1.2
    kill -INT "$server" "$client"
    expect_statuses "$([[ $fault == counter ]] && echo 0 || echo 1)" 0
  done
}

@test "a server refuses a client whose threads or flows are not its own" {
  for other in '--flows 4 --threads 2' '--flows 2' '--flows 5'; do
    serve "raw_ethernet_bw $udp --flows 4"
    call "raw_ethernet_bw $udp $other"
    expect_statuses 1 0
    grep -q 'give the same --threads and --flows' server/err
  done
}

@test "a server says what it cannot know, and that frames came twice" {
  both "raw_ethernet_bw $udp --tcp -s 64 -D 0.2 $paced"
  grep -q 'no sequence numbers' server/err
  "${inside[@]}" nft -f - <<END
table netdev copies { chain in { type filter hook ingress device near-port priority 0; dup to far-port; }; }
END
  both "raw_ethernet_bw $udp -n 100 $paced"
  grep -qE '(99|100) frames came twice' server/err
}
