#!/usr/bin/env bats
# What the raw Ethernet tools put on the wire, judged by tshark and by the kernel.
# shellcheck disable=SC2154
load frames

sends() {
  call "$1"
  ends client 0
}

@test "tshark finds no fault in any kind of frame, odd sizes and jumbo included" {
  start_capture far
  first=5000
  for addresses in "$udp" "$udp6"; do
    for protocol in '' --tcp; do
      for tag in '' '--vlan-id 7'; do
        for size in 83 128 1517 9018; do
          sends "raw_ethernet_bw $addresses -k $((first++)) $protocol $tag -s $size -n 5"
        done
      done
    done
  done
  sends "raw_ethernet_bw $udp -s 64 -n 5"
  sends "raw_ethernet_bw $udp -s 65 -n 5 --tcp --vlan_en"
  sends "raw_ethernet_bw $udp6 -s 66 -n 5"
  stop_capture

  [[ $(dissect 'udp.checksum.status == 1 || tcp.checksum.status == 1' frame.number | wc -l) == 175 ]]
  run -0 dissect '_ws.malformed || _ws.expert.severity >= note || ip.checksum.status ~= 1 ||
    eth.trailer || eth.padding || vlan.trailer || (tcp && tcp.flags != 0x18)' frame.number _ws.expert.message
  [[ $output == '' ]]
  diff <(dissect frame frame.len | tally | sort -k2n) - <<END
5 60
5 61
5 62
40 79
40 124
40 1513
40 9014
END
}

@test "the fields that are typed reach the frames" {
  start_capture far
  sends "raw_ethernet_bw $udp -n 5 -T 96 -L 9 --vlan_pcp 5 --vlan-id 300"
  sends "raw_ethernet_bw -n 5 --remote_mac $far_mac --local_ip 2001:db8::a --remote_ip 2001:db8::b -T 32 --flow_label 77"
  sends "raw_ethernet_bw -n 8 --vlan_pcp 8 -Y 0x1234"
  sends "raw_ethernet_bw -n 5 -s 2066"
  sends "raw_ethernet_bw -n 5 -s 100 -B 02-AB-cd-00-00-01"
  stop_capture

  [[ $(dissect udp eth.src ip.dsfield ip.ttl vlan.priority vlan.id | tally) == "5 $near_mac 0x60 9 5 300" ]]
  [[ $(dissect ipv6 ipv6.src ipv6.dst ipv6.tclass ipv6.flow | tally) == '5 2001:db8::a 2001:db8::b 0x00000020 0x00004d' ]]
  [[ $(dissect 'vlan.etype == 0x1234' vlan.priority | xargs) == '1 2 3 4 5 6 7 0' ]]
  # As a length, 2048 would claim to be IPv4.
  [[ $(dissect 'frame.len == 2062' eth.type | tally) == '5 0x88b5' ]]
  [[ $(dissect 'frame.len == 96 && !_ws.malformed' eth.src eth.len | tally) == '5 02:ab:cd:00:00:01 82' ]]
}

@test "exactly -n frames go out, spread evenly over the flows" {
  start_capture near
  both "raw_ethernet_lat $udp --flows 4 -n 40"
  both "raw_ethernet_burst_lat $udp -k 5100 --flows 4 -n 40"
  sends "raw_ethernet_bw $udp -k 5200 --flows 4 -n 40 -l 8"
  sends "raw_ethernet_bw $udp -k 5300 --flows 4 -n 20 -q 2"
  sends "raw_ethernet_bw $udp -k 5400 --flows 4 -n 40 --flows_burst 7"
  stop_capture
  # A flow that looks slow is probed again, with the flag of a frame that is not counted.
  counted='!(udp.payload[3] & 0x40)'
  diff <(dissect "eth.src == $near_mac && $counted" udp.srcport udp.dstport | tally) <(
    for port in 50 51 52 53 54; do for flow in 0 1 2 3; do echo "10 ${port}0$flow 600$flow"; done; done
  )
  diff <(dissect "eth.src == $far_mac && $counted" udp.dstport udp.srcport | tally) <(
    for port in 50 51; do for flow in 0 1 2 3; do echo "10 ${port}0$flow 600$flow"; done; done
  )
}

give_far_an_address() {
  "${inside[@]}" ip address add 192.0.2.2/24 dev far
  "${inside[@]}" ip neighbour add 192.0.2.1 lladdr "$near_mac" dev far
}
has_udp_socket() { "${inside[@]}" ss -Hlun 'sport = 6000' | grep -q .; }
has_bytes() { [[ $(wc -c <"$1") == "$2" ]]; }

@test "a kernel UDP socket receives the frames" {
  give_far_an_address
  launch_server "${inside[@]}" socat -u UDP4-RECV:6000 STDOUT
  await has_udp_socket
  sends "raw_ethernet_bw $udp -s 147 -n 50"
  await has_bytes server/out $((50 * 101))
}

@test "the client times round trips to an ordinary echo server" {
  give_far_an_address
  launch_server "${inside[@]}" socat UDP4-LISTEN:6000 PIPE
  await has_udp_socket
  sends "raw_ethernet_lat $udp -n 200 --format json"
  result client '.messages == 200 and .lost == 0 and .samples == 180 and .latency_ns.min > 0'
}

@test "a server at a local address gets no help from the kernel's own replies" {
  give_far_an_address
  for protocol in '' --tcp; do
    both "raw_ethernet_lat $udp -n 100 $protocol"
    result client '.messages == 100 and .lost == 0 and .strays.foreign + .strays.unmatched == 0'
  done
}

@test "--mac_fwd sends back the frame that came, whatever its length" {
  serve 'raw_ethernet_bw --mac_fwd -n 6 --format json unaddressed'
  start_capture near
  inject 3 60 "$far_mac $near_mac 1234 c0ffee"
  inject 3 300 "$far_mac $near_mac 1234 decade"
  ends server 0
  stop_capture
  result server '.messages == 6 and .size_bytes == 184'
  diff <(dissect "eth.dst == $near_mac && eth.src == $far_mac" frame.len data.data | cut -c -12 | tally) - <<END
3 300 decade00
3 60 c0ffee000
END
}

@test "a client with ports gets its reflections, and a short timed forwarder ends" {
  serve "raw_ethernet_bw $udp --mac_fwd --format json"
  call "raw_ethernet_bw $udp -b -n 500 -s 200 --format json"
  expect_statuses 0 0
  result client '.direction == "both" and .messages == 500'
  result server '.messages == 500 and .lost == 0 and .size_bytes == 200'

  serve "raw_ethernet_bw $udp --mac_fwd -D 0.3 --format json"
  call "raw_ethernet_bw $udp -D 1 --rate_limit 0.1"
  expect_statuses 0 0
  result server '.messages > 0 and .seconds < 0.6'
}

@test "a VLAN tag that the kernel took out is restored" {
  serve 'raw_ethernet_bw --mac_fwd -n 5'
  start_capture near
  sends "raw_ethernet_bw $udp -n 5 --vlan-id 42 --vlan_pcp 3 -s 100"
  ends server 0
  stop_capture
  [[ $(dissect "eth.src == $far_mac" frame.len vlan.id vlan.priority udp.checksum.status | tally) == '5 96 42 3 1' ]]
}
