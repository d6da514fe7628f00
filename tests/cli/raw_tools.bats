#!/usr/bin/env bats
# The raw Ethernet tools on good links, as a user runs them.
# shellcheck disable=SC2154
load frames

@test "every tool runs with no set-up, and leaves nothing behind" {
  before=$(ip -brief link)
  loopback 'raw_ethernet_send_lat --flows 8' '.device_kind == "af-packet" and (.results[0] |
    .messages == 1000 and .lost == 0 and ([.flows[].messages] | unique) == [125] and
    ([.flows[].samples] | add) == .samples and all(.flows[]; .latency_ns.p50 > 0))'
  loopback 'raw_ethernet_lat -D 0.2 --tcp --raw_ipv6 --vlan_en' '.results[0] | .size_bytes == 82 and .lost == 0'
  loopback 'raw_ethernet_lat -e -I 64 --warm-up 30 -n 50' '.results[0] | .messages == 50 and .samples == 50'
  loopback 'raw_ethernet_send_bw -q 3 -l 4 --flows 5' '.results[0] | .messages == 3000 and .lost == 0 and
    all(.flows[]; .messages == 600 and .reordered == 0 and .duplicated == 0)'
  loopback 'raw_ethernet_bw -q 4 -e --warm-up 9' '.results[0] | .messages == 4000 and .flows[0].reordered == 0'
  loopback 'raw_ethernet_bw -b -D 0.3 -s 9000' '.results[0] | .direction == "both" and .bits_per_second > 0' ': lost '
  loopback 'raw_ethernet_burst_lat' '.results[0] | .messages == 1000 and .samples == 900 and .lost == 0'
  loopback 'raw_ethernet_burst_lat --reply_every 8 --warm-up 16 -l 4 -n 100' '.results[0] | .messages == 100 and .samples == 12'
  [[ $(ip -brief link) == "$before" ]]
}

@test "--loopback needs no root" {
  as_user=()
  ((EUID != 0)) || as_user=(setpriv --reuid 65534 --regid 65534 --clear-groups)
  # Descriptors reach what the user has no path to.
  LD_LIBRARY_PATH=/proc/self/fd/8 "${as_user[@]}" /proc/self/fd/9 -d soft0 --loopback --flows 8 >client/out \
    8<"$(dirname "$(core_library)")" 9<"$(real_program raw_ethernet_send_lat)"
  [[ $(rows client/out) == 1 ]]
}

@test "65,000 flows each have their result" {
  loopback 'raw_ethernet_lat --flows 65000' '.results[0] | .messages == 65000 and (.flows | length) == 65000 and
    ([.flows[].source_port] | unique | length) == 65000 and all(.flows[]; .messages == 1 and .lost == 0)'
}

@test "the two spellings of the addresses meet" {
  serve "raw_ethernet_lat --remote_mac $near_mac --local_ip 192.0.2.2 --remote_ip 192.0.2.1 --local_port 6000 --remote_port 5000 --flows 2 --format json"
  call "raw_ethernet_lat $udp --flows 2 -n 60 --format json"
  expect_statuses 0 0
  for side in server client; do
    [[ ! -s $side/err ]]
    result "$side" '.messages == 60 and ([.flows[] | [.source_port, .destination_port]] | sort) == [[5000, 6000], [5001, 6001]]'
  done
}

@test "rules that match the class, the label or the type let the frames through" {
  for options in "$udp -T 96" "$udp6 -T 32 --flow_label 77" "$udp --ethertype 0x1234 --flows 3" '--ethertype 0x88b5' ''; do
    both "raw_ethernet_lat $options -s 100 -n 30"
    result server '.messages == 30 and .lost == 0'
  done
}

@test "a server ends with its client's run, by count or by time" {
  for length in '-n 77' '-D 0.3'; do
    for tool in lat bw; do
      serve "raw_ethernet_$tool $udp --format json"
      call "raw_ethernet_$tool $udp $length $([[ $tool == lat ]] || echo --rate_limit 0.1)"
      expect_statuses 0 0
      result server '.messages >= 77 and .lost == 0'
    done
  done
  both "raw_ethernet_lat $udp -D 0.3 --tcp"
  both "raw_ethernet_bw $udp -D 0.5 -s 64 --tcp --rate_limit 0.01"
  result server '.lost == null and .messages > 0'
}

@test "with -b, a server that was not told its client's MAC still reaches it" {
  serve 'raw_ethernet_bw -b --format json unaddressed'
  call 'raw_ethernet_bw -b --format json'
  expect_statuses 0 0
  result client '.direction == "both"'
  serve 'raw_ethernet_burst_lat unaddressed'
  call 'raw_ethernet_burst_lat --format json'
  expect_statuses 0 0
  [[ $(rows server/out) == 0 ]]
}

@test "the rate limiter holds its rate, in each unit and below one burst a second" {
  for rate in '4000 --rate_units p' '4 --rate_units M' 0.033554432; do
    loopback "raw_ethernet_bw -s 1024 -n 600 --rate_limit_type SW --rate_limit $rate" \
      '.results[0] | .offered_rate >= 4000 and .offered_rate < 4097 and .seconds >= 600 / 4097'
  done
  loopback 'raw_ethernet_burst_lat -n 7 --burst_size 3 --rate_limit 2.9 --rate_units p' \
    '.results[0] | .samples == 7 and .seconds > 1.03'
}

@test "a burst server answers every frame, even with the shortest send queue" {
  serve "raw_ethernet_burst_lat $udp -t 1"
  call "raw_ethernet_burst_lat $udp --burst_size 400 -n 2000 --format json"
  expect_statuses 0 0
  result client '.lost == 0 and .samples == 1900'
}

@test "a multicast server gets the group's frames" {
  serve "raw_ethernet_bw --raw_mcast $udp -J 239.129.2.3 unaddressed"
  "${inside[@]}" ip maddress show far | grep -q 01:00:5e:01:02:03
  call "raw_ethernet_bw --raw_mcast $udp -J 239.129.2.3 unaddressed"
  expect_statuses 0 0
  grep -qx ' MGID: 00:00:00:00:00:00:00:00:00:00:01:00:5e:01:02:03' server/out
  grep -qE '^ 1518 +1000 ' server/out
}

@test "only --promiscuous and --sniffer take frames for another MAC" {
  for option in --promiscuous --sniffer; do
    serve "raw_ethernet_bw $option -s 64 -n 5 --format json"
    inject 5 60 "020000000099 $near_mac 1234"
    ends server 0
    result server '.messages == 5'
  done
  serve 'raw_ethernet_bw -s 64 -n 5 --format json'
  inject 7 60 "020000000099 $near_mac 1234"
  inject 5 60 "$far_mac $near_mac 1234"
  ends server 0
  result server '.messages == 5 and .strays.unmatched == 7'
}

@test "a side never counts its own frames" {
  call 'raw_ethernet_lat --promiscuous --timeout 0.3'
  ends client 1
  grep -q 'did not answer' client/err
  "${inside[@]}" ip link set lo up
  "${inside[@]}" raw_ethernet_lat -d lo --loopback --format json >client/out
  result client '.messages == 1000 and .flows[0].duplicated == 0'
}

@test "fs_rate times its rules, and says that they are software's" {
  raw_ethernet_fs_rate -d soft0 --loopback -n 70000 >client/out
  grep -q 'software table' client/out
  grep -qE '^70000 +[0-9]+\.[0-9]{2}' client/out
  # Only 36 of these differ, and the table refuses a copy.
  "${inside[@]}" raw_ethernet_fs_rate -d far --server -j 192.0.2.1 -J 192.0.2.2 -k 65530 -K 65530 -D 0.1 \
    --format json >client/out 2>client/err
  result client '.messages > 36 and .samples == .messages and .rules.deletions >= .messages'
  grep -q 'software table' client/err
}

@test "fs_rate times deletion too, and both as the table fills" {
  raw_ethernet_fs_rate -d soft0 --loopback -n 100 --format json >client/out 2>client/err
  result client '.rules | .deletions == 100 and .deletion_ns.p50 > 0 and [.by_fill[].rules] == [16, 32, 64, 100] and
    all(.by_fill[]; .creation_ns > 0 and .deletion_ns > 0)'
}

@test "flows are in --details and in the CSV" {
  raw_ethernet_lat -d soft0 --loopback --flows 3 -n 30 --details >client/out
  [[ $(grep -cE '^   5000[0-2]>6000[0-2] +10 +0 +0 +0( +[0-9.]+){5}' client/out) == 3 && $(rows client/out) == 1 ]]
  raw_ethernet_lat -d soft0 --loopback --flows 3 -n 30 --format csv >client/out
  diff <(awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; next }
    { print $at["source_port"], $at["messages"], $at["lost"], ($at["p99_ns"] > 0) }' client/out | LC_ALL=C sort) - <<END
 30 0 1
50000 10 0 1
50001 10 0 1
50002 10 0 1
END
}

@test "the boxes show a tagged frame's true headers" {
  raw_ethernet_lat -d soft0 --loopback --vlan_pcp 3 -n 5 >client/out
  grep -qF '| 02:00:00:00:00:02| 02:00:00:00:00:01|   0x81006001   |IP                 |' client/out
  grep -qF '|TOT LEN   |42          |' client/out
  grep -qF '|Dest Port |60000     |' client/out
}
