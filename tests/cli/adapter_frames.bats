#!/usr/bin/env bats
# The raw Ethernet tools under the real libmlx5, between two fake adapters, and what their rules let in.
# shellcheck disable=SC2154
load adapter

export FAKE_DEVICES=2
client_mac=02:00:00:00:00:0a
server_mac=02:00:00:00:00:0b
udp='-j 192.0.2.1 -J 192.0.2.2 -k 5000 -K 6000'
udp6='-j 2001:db8::1 -J 2001:db8::2 -k 5000 -K 6000'

# serve 'LINE' and call 'LINE': a later option overrides these addresses.
serve() {
  command_on roce "$1 -d mlx5_1 --server -B $server_mac -E $client_mac --format json"
  rm -f server/log
  launch_server "${words[@]}"
  await grep -qsE '^(create_flow|attach_mcast)' server/log
}

call() {
  command_on roce "${1%% -*} -d mlx5_0 --client -B $client_mac -E $server_mac --format json -${1#* -}"
  launch_client "${words[@]}"
}

exchanges() {
  serve "$1 -n 20" && call "$1 -n 20" && expect_statuses 0 0 &&
    holds client/out '.results[0].messages == 20' && holds server/out '.results[0].messages >= 20' &&
    ! grep ^drop ./*/log
}

@test "every raw tool runs, with each kind of header" {
  in_parallel exchanges raw_ethernet_{bw,lat}' -s 128 '{'',"$udp","$udp --tcp -T 96","$udp6 --tcp","$udp --vlan_en"} \
    "raw_ethernet_burst_lat $udp --burst_size 2" "raw_ethernet_bw $udp -s 1500" \
    "raw_ethernet_bw $udp -s 64 -I 64 -l 4" "FAKE_LACKS=inline_headers raw_ethernet_bw $udp"
}

# The case is "SERVER'S OPTIONS/CLIENT'S OPTIONS". The right frames follow, so that the server ends.
keeps_out() {
  local line="raw_ethernet_bw -s 128 -n 20 ${1%/*}"
  serve "$line" && call "$line ${1#*/}" && finish "$client" && [[ $(grep -c '^drop .* reason=no_rule' client/log) -ge 20 ]] &&
    call "$line" && expect_statuses 0 0 && holds server/out '.results[0] | .messages == 20 and ([.strays[]] | add) == 0'
}

@test "a frame for another MAC, address, port, protocol or class is not delivered" {
  in_parallel keeps_out '/-E 02:00:00:00:00:0c' '-Y 0x1234/-Y 0x1235' "$udp/"{'-J 192.0.2.3','-K 6001','-k 5001',--tcp} \
    "$udp -T 96/-T 32" "$udp6/-J 2001:db8::3"
}

lets_in() {
  serve "raw_ethernet_bw -s 128 -n 20 $udp $1" && call "raw_ethernet_bw -s 128 -n 20 $udp -K 6001" && finish "$client" &&
    ! grep ^drop client/log
  local status=$?
  kill "$server" 2>/dev/null
  finish "$server"
  return "$status"
}

@test "--promiscuous and --sniffer let in what no other rule matches" {
  in_parallel lets_in --promiscuous --sniffer
}

@test "a frame that a sniffer delivers a second time is not taken for a loss" {
  serve 'raw_ethernet_bw --sniffer -n 10'
  await_text server/log type=sniffer
  call 'raw_ethernet_bw -n 10'
  expect_statuses 0 0
  holds server/out '.results[0].lost == 0'
}

@test "a group's frames arrive on Linux, where a raw packet QP cannot attach to a group" {
  line='raw_ethernet_bw --raw_mcast -J 239.1.2.3 -n 20 --format json'
  command_on roce "$line -d mlx5_1 --server -B $server_mac"
  launch_server "${words[@]}"
  await grep -qsE '^(create_flow|FAULT)' server/log
  command_on roce "$line -d mlx5_0 --client -B $client_mac"
  launch_client "${words[@]}"
  expect_statuses 0 0
  holds server/out '.results[0].messages == 20'
}

@test "each flow is reported with its QP, and a frame on another QP fails the run" {
  serve "raw_ethernet_bw $udp --flows 6 -q 3"
  call "raw_ethernet_bw $udp --flows 6 -q 3 -n 60"
  expect_statuses 0 0
  diff <(sed -nE 's/^create_flow .*qp=([0-9]+) .*/\1/p' server/log) \
    <(jq '.results[0].flows | sort_by(.destination_port)[].rx_qp' server/out)
  holds server/out '.results[0] | [.flows | sort_by(.destination_port)[].rx_queue] == [0, 1, 2, 0, 1, 2] and .to_server.rx_queues_used == 3'

  for line in 'raw_ethernet_bw -q 3' 'raw_ethernet_lat --threads 2'; do
    serve "$line $udp --flows 6 --timeout 1"
    FAKE_MISSTEER_EVERY=40 call "$line $udp --flows 6 -n 60 --timeout 1"
    finish "$client" || true
    finish "$server" || [[ $? == 1 ]]
    grep -q 'reached the wrong queue pair' server/err
  done
}
