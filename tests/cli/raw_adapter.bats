#!/usr/bin/env bats
# The path for adapters, on the recording stand-in. Debian's perftest runs on it too, as a peer.
# The rules' bytes are a little-endian machine's.
# shellcheck disable=SC2154
load frames

unspaced() { tr -d ' \n'; }
rule() { sed -nE "s/^create_flow $2 .* bytes=//p" "$1/calls" | unspaced; }

@test "an adapter gets a raw packet QP and a rule for each flow, and is left clean" {
  both "adapter raw_ethernet_lat $udp --flows 2 -n 20"
  holds client/out '.device_kind == "adapter" and .results[0].lost == 0'
  # IBV_QPT_RAW_PACKET is 8, IBV_QP_CREATE_SCATTER_FCS 0x100 and IBV_QP_PORT 0x20.
  diff <(sed 's/ bytes=.*//' server/calls) - <<END
create_qp 1 type=8 flags=0x100
modify_qp 1 state=1 mask=0x21 port=1 sl=0
modify_qp 1 state=2 mask=0x1 port=0 sl=0
modify_qp 1 state=3 mask=0x1 port=0 sl=0
create_flow 1 qp=1
create_flow 2 qp=1
destroy_flow 2
destroy_flow 1
destroy_qp 1
END
  # ibv_flow_attr, then type, size, values and masks of each specification. A client's has the
  # addresses too.
  [[ $(rule client 2) == "$(
    unspaced <<END
00000000 00000000 6400 0000 03 01 0000 00000000
20000000 2800 02000000000a 000000000000 0000 0000 ffffffffffff 000000000000 0000 0000 0000
30000000 1800 0000 c0000202 c0000201 ffffffff ffffffff
41000000 1000 1389 1771 ffff ffff 0000
END
  )" ]]
}

@test "a server's rules are byte for byte perftest's" {
  for options in '' '--ethertype 0x1234' "$udp --flows 2 -T 4" "$udp --tcp -T 96"; do
    for whose in perftest adapter; do
      rm -f server/calls
      serve "$whose raw_ethernet_bw $options -s 100 -n 10"
      call "raw_ethernet_bw $options -s 100 -n 10"
      expect_statuses 0 0
      # It fills the padding after the ports' masks.
      rule server '[0-9]' | sed -E 's/(0000001000.{8}f{8})ffff/\10000/g' >"$whose"
    done
    diff perftest adapter
  done
}

@test "--promiscuous and --sniffer each add a rule of their type, with nothing to match" {
  both 'adapter raw_ethernet_bw --promiscuous --sniffer -n 10'
  [[ $(rule server 2) == 0000000001000000140000000001000000000000 ]]
  [[ $(rule server 3) == 0000000003000000140000000001000000000000 ]]
}

@test "the FCS is scattered only where it can be and is wanted" {
  both 'adapter raw_ethernet_lat -n 20 --disable_fcs'
  grep -q 'flags=0$' server/calls
  RECORDVERBS_LACKS=fcs both 'adapter raw_ethernet_lat -n 20'
  grep -q 'flags=0$' server/calls
}

@test "with -q, each flow's rule is on one QP" {
  both "adapter raw_ethernet_bw $udp -q 2 --flows 4 -n 10 -s 64"
  [[ $(grep -o '^create_flow . qp=.' server/calls | cut -d= -f2 | xargs) == '1 2 1 2' ]]
  result server '.messages == 20'
}

@test "a group is joined with no rule, and a failure to join is noticed" {
  both "adapter raw_ethernet_bw --raw_mcast -J 239.1.2.3 -n 10 unaddressed"
  diff <(grep -E 'flow|mcast' server/calls) - <<END
attach_mcast qp=1 gid=0000000000000000000001005e010203 lid=0
detach_mcast qp=1 gid=0000000000000000000001005e010203 lid=0
END
  words_for server far "$far_mac" "$near_mac" 'adapter raw_ethernet_bw --raw_mcast -J 239.1.2.3'
  RECORDVERBS_LACKS=group run -1 "${words[@]}"
  [[ $output == *'cannot join the group'* ]]
}

@test "packet pacing and the service level reach the QP" {
  line='adapter raw_ethernet_bw -n 10 -S 3 --rate_limit 100 --rate_units M --rate_limit_type PP --burst_size 2'
  call "$line"
  ends client 0
  grep -qx 'modify_qp_rate_limit 1 kbps=838861 burst=3036 typical=0' client/calls
  grep -qx 'modify_qp 1 state=2 mask=0x81 port=0 sl=3' client/calls
  RECORDVERBS_LACKS=pacing call "$line"
  ends client 1
  grep -q 'cannot pace' client/err
}

@test "an adapter with no raw packet QPs points to its interface" {
  RECORDVERBS_LACKS=raw call 'adapter raw_ethernet_bw'
  ends client 1
  grep -q 'with -d near' client/err
}

@test "fs_rate's rules all differ, start at the ports given, and are removed" {
  for addresses in '' "$udp -K 65534"; do
    call "adapter raw_ethernet_fs_rate $addresses -n 50 unaddressed"
    ends client 0
    [[ $(grep -o 'bytes=.*' client/calls | sort -u | wc -l) == 50 && $(grep -c destroy_flow client/calls) == 50 ]]
  done
  [[ $(rule client 1) == *fffe1388ffffffff0000 && $(rule client 3) == *fffe1389ffffffff0000 ]]
  run -1 grep software client/out
}

@test "we accept perftest's frames, with their wrong lengths and checksums" {
  ipv6="--raw_ipv6 $udp6"
  for options in '' "$udp --flows 3" "$udp --tcp --vlan_en" "$ipv6 -s 128" "$ipv6 --tcp -s 64" '-s 2066 -m 4000'; do
    serve "raw_ethernet_bw $options -n 30 --format json"
    call "perftest raw_ethernet_bw $options -n 30"
    expect_statuses 0 0
    result server '.messages == 30 and .lost == 0'
  done
}

@test "either end of a latency test may be perftest" {
  ipv6="--raw_ipv6 $udp6"
  for line in "raw_ethernet_lat $udp --flows 3 -n 60" "raw_ethernet_lat $ipv6 -s 128 -n 60" \
    "raw_ethernet_burst_lat $udp -n 60 --reply_every 2 --burst_size 6 -Q 1 --rate_limit 2.5"; do
    serve "$line"
    call "perftest $line"
    expect_statuses 0 0
    rm -f server/calls
    serve "perftest $line"
    call "$line --format json"
    expect_statuses 0 0
    result client '.messages == 60 and .lost == 0 and .samples > 20'
  done
}

@test "from the first rule to the row, the output is laid out as perftest's" {
  after_settings() {
    sed -n '/Data ex. method/,$p' "$1" | sed -E 's/^\|check sum .*//; s/MB\/sec/MiB\/sec/g; /^ ?[0-9]+  /d'
  }
  for line in "raw_ethernet_lat $udp --flows 2" "raw_ethernet_bw $udp --tcp -S 2" \
    "raw_ethernet_bw --raw_ipv6 $udp6 --tcp" 'raw_ethernet_bw --vlan_en'; do
    for whose in perftest adapter; do
      rm -f server/calls
      serve "$whose $line -n 20"
      call "$whose $line -n 20"
      expect_statuses 0 0
      # Its client's rule has no addresses, so only its server's lines are compared.
      { after_settings server/out && after_settings client/out | grep -v '_ip  '; } >"$whose"
    done
    diff perftest adapter
  done
}

@test "a reply that is lost shifts no sample: with tags the rest are paired, and without none is shown" {
  switch_does 'udp sport 6000 numgen inc mod 50 == 20 drop'
  line="raw_ethernet_burst_lat $udp -n 40 --burst_size 1"
  serve "$line"
  call "$line --rate_limit 50 --rate_units p --format json"
  expect_statuses 0 1
  # Paired by position, each later one would take 20 ms.
  result client '.lost == 1 and .samples == 35 and .latency_ns.p90 < 9e6'

  switch_does 'udp sport 6000 numgen inc mod 50 == 20 drop'
  serve "perftest $line --rate_limit 2.5"
  call "$line --rate_limit 50 --rate_units p --format json"
  ends client 1
  result client '.lost >= 1 and .latency_ns == null'
}
