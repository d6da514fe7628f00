#!/usr/bin/env bats
# The raw Ethernet tools between two hosts, with nothing but a host's name.
# shellcheck disable=SC2154,SC2030,SC2031
load hosts

paced='--rate_limit 5000 --rate_units p'

is_bound() { "${on_server[@]}" ss -Hltun | grep -q ":$1 "; }

@test "a host's name is enough, through a router or not" {
  across "raw_ethernet_lat --flows 1000 $routed"
  holds client/out '.device.name == "routed"'
  row '.lost == 0 and (.flows | length == 1000 and all(.to_server.received == .to_server.sent and .to_client.received > 0))'
  across "raw_ethernet_bw -n 2000 --flows 8 --tcp -s 72 -b $direct"
  holds client/out '.device.name == "direct"'
  row '.to_server.lost == 0 and .to_client.lost == 0 and (.flows | all(.to_server.received == 250 and .to_client.received == 250))'
  across "raw_ethernet_burst_lat --burst_size 4 -n 400 --verify -s 200 $routed"
  row '.lost == 0 and .size_bytes == 200'
}

@test "the frames take the interface that either side names, and the connection another" {
  across "raw_ethernet_bw -n 1000 -d direct $routed"
  (($(frames_at_server direct) >= 1000 && $(frames_at_server routed) < 200))
  across "raw_ethernet_bw -n 1000 $routed" '-d direct'
  (($(frames_at_server direct) >= 2000 && $(frames_at_server routed) < 400))
}

@test "interfaces need no address" {
  "${on_client[@]}" ip address flush dev direct
  "${on_server[@]}" ip address flush dev direct
  across "raw_ethernet_lat -n 500 --flows 4 -d direct $routed" '-d direct'
  row '.lost == 0 and .messages == 500'
}

@test "an IPv6 host gets IPv6 frames" {
  local host number=0
  for host in on_client on_server; do
    local -n there=$host
    "${there[@]}" sh -c 'echo 0 >/proc/sys/net/ipv6/conf/direct/disable_ipv6' || skip "this needs IPv6"
    "${there[@]}" ip address add "2001:db8::$((++number))/64" dev direct nodad
    unset -n there
  done
  across "raw_ethernet_lat -n 200 --flows 4 2001:db8::2" --ipv6-addr
  row '.lost == 0 and .size_bytes == 80'
  (($(kernel_count on_server Icmp6OutDestUnreachs) == 0))
}

@test "a lost ping is placed on its flow, and on the way out or back" {
  router_drops 'udp dport 10001 numgen inc mod 1000000 10-12' 'udp sport 10002 numgen inc mod 1000000 { 20, 30 }'
  across "raw_ethernet_lat -n 400 --flows 4 $routed" '' 1
  [[ $(router_counts) == '3 2' ]]
  row '.lost == 5 and .to_server.lost == 3 and .to_client.lost == 2'
  row '[.flows[] | select(.lost > 0) | [.destination_port, .to_server.lost, .to_client.lost]] | sort == [[10001, 3, 0], [10002, 0, 2]]'
  grep -q '3 on the way to the server' client/err
}

@test "a warm-up is lost in neither direction" {
  local line
  for line in 'lat -n 400' 'lat -n 400 --load 5000' 'burst_lat --burst_size 4 -n 400'; do
    router_drops 'udp dport 10001 numgen inc mod 1000000 { 10, 70 }' 'udp sport 10002 numgen inc mod 1000000 80'
    across "raw_ethernet_$line --warm-up 200 --flows 4 $routed" '' 1
    row '.lost == 3 and .to_server.lost == 2 and .to_client.lost == 1'
  done
}

@test "a side that only receives tells the switch where it is" {
  "${on_router[@]}" ip -batch - <<END
link add switch up type bridge
link add one master switch up type veth peer name switched netns $client_host
link add other master switch up type veth peer name switched netns $server_host
link add third master switch up type veth peer name bystander
link set bystander up
END
  "${on_client[@]}" ip link set switched up
  "${on_server[@]}" ip link set switched up
  forwards() { [[ $("${on_router[@]}" bridge link | grep -c 'state forwarding') == 3 ]]; }
  await forwards
  across "raw_ethernet_bw -n 1000 -d switched $routed" '-d switched'
  (($("${on_router[@]}" ip -j -s link show bystander | jq '.[0].stats64.rx.packets') < 10))
}

@test "a connection on the test's own ports goes on" {
  listen raw_ethernet_bw
  connect "raw_ethernet_bw --tcp -s 64 -D 30 $paced $direct"
  await is_streaming direct
  "${on_server[@]}" socat -u TCP-LISTEN:10000 CREATE:delivered 3>&- &
  helpers+=($!)
  await is_bound 10000
  echo hello | "${on_client[@]}" socat -u - "TCP:$direct:10000,sourceport=20000,connect-timeout=2"
  await grep -qs hello delivered
}

@test "a stream's sender reports what arrived, in each direction" {
  router_drops 'udp dport 10001 numgen inc mod 1000000 10-16' 'udp sport 10002 numgen inc mod 1000000 20-23'
  across "raw_ethernet_bw -n 1000 --flows 4 -b $paced $routed" '' 1
  row '.lost == 11 and .to_server.lost == 7 and .to_client.lost == 4'
  row '.flows[] | select(.destination_port == 10001) | .to_server | .sent == 250 and .received == 243'
}

@test "a path that passes no frames fails both ends" {
  router_drops 'ip protocol udp'
  across "raw_ethernet_bw -n 1000 --timeout 1 $routed" '' 1
  across "raw_ethernet_lat --timeout 1 $routed" '' 1
}

@test "neither kernel answers a frame, with or without a connection" {
  local host count
  across "raw_ethernet_lat -n 300 --tcp $direct"
  run ! has_finding kernel_reacts
  across "raw_ethernet_bw -n 300 -b $direct"
  mac() { "$@" ip -j link show direct | jq -r '.[0].address'; }
  local line="raw_ethernet_lat -d direct -n 300 --tcp -j 203.0.113.1 -J $direct -k 5000 -K 6000"
  # shellcheck disable=SC2086
  launch_server "${on_server[@]}" $line --server -E "$(mac "${on_client[@]}")"
  await_text server/out '#bytes'
  connect "$line --client -E $(mac "${on_server[@]}")"
  expect_statuses 0 0
  for host in on_client on_server; do
    # The control connections may end with a reset.
    (($(kernel_count $host TcpOutRsts) <= 2))
    for count in UdpNoPorts IcmpOutDestUnreachs; do (($(kernel_count $host $count) == 0)); done
  done
}

@test "without the privilege for that, a finding says so" {
  command -v setpriv >/dev/null || skip "this needs setpriv"
  listen "setpriv --bounding-set -net_admin --inh-caps -net_admin raw_ethernet_lat"
  connect "raw_ethernet_lat -n 300 --tcp --format json $direct"
  expect_statuses 0 0
  holds client/out '[.findings[] | select(.kind == "kernel_reacts") | .side] == ["server"]'
  (($(kernel_count on_server TcpOutRsts) >= 300))
}

@test "SIGKILL leaves no rule behind" {
  listen raw_ethernet_bw
  connect "raw_ethernet_bw -D 30 $paced $direct"
  await is_streaming direct
  "${on_server[@]}" nft list tables | grep -q perftest_ng
  kill -KILL "$server"
  ends client 1
  [[ -z $("${on_server[@]}" nft list tables) && -z $("${on_client[@]}" nft list tables) ]]
}

@test "a program keeps its port, and its traffic" {
  "${on_server[@]}" socat -u UDP-RECV:10002 CREATE:delivered 3>&- &
  helpers+=($!)
  await is_bound 10002
  across "raw_ethernet_lat -n 100 --flows 4 $direct"
  row '[.flows[].destination_port] | sort == [11000, 11001, 11002, 11003]'

  listen raw_ethernet_bw
  connect "raw_ethernet_bw -D 1.5 -f 0 $paced --flows 4 -K 10000 --format json $direct"
  await is_streaming direct
  echo hello | "${on_client[@]}" socat -u - "UDP-SENDTO:$direct:10002,sourceport=20002"
  expect_statuses 0 0
  [[ $(cat delivered) == hello ]]
}

@test "serve runs raw tests only when told to, and then a whole suite" {
  listen 'perftest serve -d soft0 --allow 192.0.2.0/24'
  connect "raw_ethernet_lat $routed"
  ends client 1
  grep -q 'start it with --raw' client/err
  kill "$server"
  wait "$server" || true

  listen 'perftest serve --raw --allow 192.0.2.0/24'
  connect "perftest suite --suite raw --save suite.json $routed"
  ends client 0
  holds client/suite.json '.cases | length == 8 and all(.outcome == "Pass")'
}

@test "a server streams only to an address that has answered" {
  listen 'perftest serve --raw --allow 192.0.2.0/24'
  # The client claims an address at which it gets nothing.
  "${on_router[@]}" nft 'table netdev seen { chain in { type filter hook ingress device to-server priority 0; ip daddr 198.18.9.9 counter drop; }; }'
  connect "raw_ethernet_bw --reversed -D 2 -j 198.18.9.9 --timeout 1 $routed"
  ends client 1
  (($(router_counts) > 0 && $(router_counts) < 100))

  connect "raw_ethernet_bw --reversed -n 1000 --format json $routed"
  ends client 0
  row '.to_client.lost == 0 and .flows[0].to_client.received == 1000'
}

@test "a mix has its proportions on the wire, and a share of the line is a rate" {
  "${on_router[@]}" nft 'table ip sizes { chain forward { type filter hook forward priority 0;
    iifname to-client udp length 26 counter; iifname to-client udp length 532 counter; iifname to-client udp length 1480 counter; }; }'
  across "raw_ethernet_bw --size-mix imix -n 1200 --flows 7 $paced $routed"
  read -r small middle large <<<"$(router_counts)"
  [[ "$small $middle $large" == '700 400 100' ]]
  row '.lost == 0 and (.mean_size_bytes - 4246 / 12 | fabs) < 0.01 and (.bits_per_second / .messages_per_second / 8 - .mean_size_bytes | fabs) < 0.5'
  # veth has 10 Gbit/s, and each frame takes 20 bytes more of the line.
  across "raw_ethernet_bw -s 105 -D 1 -f 0 --rate_limit 0.1% $routed"
  row '(.offered_rate - 10000 | fabs) < 0.01 and .offered_messages < 10100'
}

@test "a fragment is not its frame" {
  "${on_router[@]}" ip link set to-server mtu 1400
  across "raw_ethernet_bw --size-mix 100:7,1518:1 -n 800 $paced $routed" '' 1
  grep -q 'into fragments' client/err
}

@test "a slow stream's end does not overflow a small buffer" {
  "${on_router[@]}" tc qdisc add dev to-server root tbf rate 20mbit burst 3k limit 6k
  across "raw_ethernet_bw -D 0.5 -f 0 --rate_limit 20 --rate_units p $routed"
  row '.lost == 0'
}

@test "a client hears of pings that came twice" {
  "${on_router[@]}" nft "table ip copies { chain in { type filter hook prerouting priority 0;
    udp dport 10001 numgen inc mod 10 5 dup to $routed device to-server; }; }"
  across "raw_ethernet_lat --flows 4 -n 400 $routed"
  row '[.flows[] | select(.duplicated > 0) | [.destination_port, .duplicated]] == [[10001, 10]]'
  across "raw_ethernet_lat --flows 4 --threads 2 -n 200 $routed"
  row '[.flows[] | select(.duplicated > 0) | [.destination_port, .duplicated]] == [[10001, 10]]'
}

@test "background frames have their own size, rate and class, and must arrive" {
  "${on_router[@]}" nft 'table ip sizes { chain forward { type filter hook forward priority 0; ip dscp 8 ip length 982 counter; }; }'
  local line="raw_ethernet_lat -D 1 -f 0 --background 1000 --background-rate 8Mbit/s --background-tclass 32"
  across "$line $routed"
  (($(router_counts) > 100 && $(router_counts) < 2500))
  row '.background_bits_per_second > 1e6 and .background_bits_per_second < 8.2e6'
  router_drops 'ip dscp 8 numgen inc mod 2 0'
  across "$line $routed"
  grep -q 'background-rate offered 0.008 Gbit/s' client/err
  router_drops 'ip dscp 8'
  across "$line --timeout 1 $routed" '' 1
}
