#!/usr/bin/env bats
# The raw Ethernet tools under the real libmlx5, on a fake adapter whose frames cross the test's bridge.
# The distribution's perftest runs on it too, as a peer.
# shellcheck disable=SC2154,SC2030,SC2031
load frames

# rules SIDE: one a line, without their numbers and their QPs'.
rules() { sed -n 's/^create_flow flow=[0-9]* qp=[0-9]* //p' "$1/calls"; }

@test "an adapter gets a raw packet QP and a rule for each flow, and is left clean" {
  both "adapter raw_ethernet_lat $udp --flows 2 -n 20"
  holds client/out '.device_kind == "adapter" and .results[0].lost == 0'
  # IBV_QP_CREATE_SCATTER_FCS is 0x100 and IBV_QP_PORT 0x20.
  diff <(sed -nE '/^[a-z]+_(qp|flow) /{ s/ (qp|flow|max_[a-z_]+|[a-z]+_cq|srq)=[0-9]+//g; s/ priority=.*//; p; }' server/calls) - <<END
create_qp type=raw_packet flags=0x100
modify_qp type=raw_packet state=init mask=0x21 port=1
modify_qp type=raw_packet state=rtr mask=0x1
modify_qp type=raw_packet state=rts mask=0x1
create_flow type=normal
create_flow type=normal
destroy_flow
destroy_flow
destroy_qp
END
  # A client's rule has the addresses too.
  [[ $(rules client | sed -n 2p) == "type=normal priority=0 flags=0 dst_mac=02000000000a ip_version=04 \
src_ip=c0000202 dst_ip=c0000201 protocol=11 src_port=1771 dst_port=1389" ]]
}

@test "a server's rules are perftest's, in every field and mask" {
  for options in '' '--ethertype 0x1234' "$udp --flows 2 -T 4" "$udp --tcp -T 96"; do
    for whose in perftest adapter; do
      serve "$whose raw_ethernet_bw $options -s 100 -n 10"
      call "raw_ethernet_bw $options -s 100 -n 10"
      expect_statuses 0 0
      rules server >"$whose"
    done
    [[ -s adapter ]]
    diff perftest adapter
  done
}

@test "--promiscuous and --sniffer each add a rule of their type, with nothing to match" {
  both 'adapter raw_ethernet_bw --promiscuous -n 10'
  serve 'adapter raw_ethernet_bw --promiscuous --sniffer -n 10'
  await_text server/calls type=sniffer
  diff <(rules server | tail -n +2) - <<END
type=all_default priority=0 flags=0
type=sniffer priority=0 flags=0
END
}

@test "the FCS is scattered only where it can be and is wanted" {
  both 'adapter raw_ethernet_lat -n 20 --disable_fcs'
  grep -q '^create_qp .* flags=0$' server/calls
  FAKE_LACKS=fcs both 'adapter raw_ethernet_lat -n 20'
  grep -q '^create_qp .* flags=0$' server/calls
}

@test "with -q, each flow's rule is on one QP" {
  both "adapter raw_ethernet_bw $udp -q 2 --flows 4 -n 10 -s 64"
  qps=$(awk '$1 == "create_qp" { print $2 }' server/calls | xargs)
  [[ $qps == qp=*' 'qp=* && $(awk '$1 == "create_flow" { print $3 }' server/calls | xargs) == "$qps $qps" ]]
  result server '.messages == 20'
}

@test "on a vendor's kernel a group is joined with no rule, and a failure to join is noticed" {
  export FAKE_VENDOR_KERNEL=1
  both "adapter raw_ethernet_bw --raw_mcast -J 239.1.2.3 -n 10 unaddressed"
  diff <(sed -nE '/^[a-z]+_(flow|mcast) /s/ qp=[0-9]+//p' server/calls) - <<END
attach_mcast mgid=::100:5e01:203 mlid=0
detach_mcast mgid=::100:5e01:203 mlid=0
END
  words_for server far "$far_mac" "$near_mac" 'adapter raw_ethernet_bw --raw_mcast -J 239.1.2.3'
  FAKE_LACKS=multicast run -1 "${words[@]}"
  [[ $output == *'cannot join the group'* ]]
}

@test "packet pacing reaches the QP, and so does the service level on a vendor's kernel" {
  line='adapter raw_ethernet_bw -n 10 --rate_limit 100 --rate_units M --rate_limit_type PP --burst_size 2'
  FAKE_VENDOR_KERNEL=1 call "$line -S 3"
  ends client 0
  grep -q '^modify_qp .* rate_limit=838861 max_burst_sz=3036 typical_pkt_sz=0$' client/calls
  grep -q '^modify_qp .* state=rtr mask=0x81 sl=3$' client/calls
  FAKE_LACKS=pacing call "$line"
  ends client 1
  grep -q 'cannot pace' client/err
}

@test "where Linux refuses a raw packet QP's service level, --vlan_pcp is suggested" {
  call 'adapter raw_ethernet_bw -n 10 -S 3'
  ends client 70
  grep -q 'FAULT modify_qp: type raw_packet to rtr has the wrong mask: missing=0 extra=0x80' client/err
  grep -q -- --vlan_pcp client/err
}

@test "an adapter with no raw packet QPs points to its interface" {
  FAKE_LACKS=raw call 'adapter raw_ethernet_bw'
  ends client 1
  grep -q 'with -d near' client/err
}

@test "fs_rate's rules all differ, start at the ports given, and are removed" {
  for addresses in '' "$udp -K 65534"; do
    call "adapter raw_ethernet_fs_rate $addresses -n 50 unaddressed"
    ends client 0
    [[ $(rules client | sort -u | wc -l) == 50 && $(grep -c destroy_flow client/calls) == 50 ]]
  done
  [[ $(rules client | sed -n 1p) == *' src_port=1388 dst_port=fffe' ]]
  [[ $(rules client | sed -n 3p) == *' src_port=1389 dst_port=fffe' ]]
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
  # Upstream polls 16 completions at once into an array of --burst_size, so that must be no smaller.
  for line in "raw_ethernet_lat $udp --flows 3 -n 60" "raw_ethernet_lat $ipv6 -s 128 -n 60" \
    "raw_ethernet_burst_lat $udp -n 60 --reply_every 2 --burst_size 20 -Q 1 --rate_limit 2.5"; do
    serve "$line"
    call "perftest $line"
    expect_statuses 0 0
    serve "perftest $line"
    call "$line --format json"
    expect_statuses 0 0
    result client '.messages == 60 and .lost == 0 and .samples > 20'
  done
}

@test "from the first rule to the row, the output is laid out as perftest's" {
  export FAKE_VENDOR_KERNEL=1 # for -S
  after_settings() {
    sed -n '/Data ex. method/,$p' "$1" | sed -E 's/^\|check sum .*//; s/MB\/sec/MiB\/sec/g; /^ ?[0-9]+  /d'
  }
  for line in "raw_ethernet_lat $udp" "raw_ethernet_bw $udp --tcp -S 2" \
    "raw_ethernet_bw --raw_ipv6 $udp6 --tcp" 'raw_ethernet_bw --vlan_en'; do
    for whose in perftest adapter; do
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

@test "a port's out_of_buffer count excuses only the loss of its own period" {
  export FAKE_OUT_OF_BUFFER=$PWD/count
  for case in '1000 1' '1003 0'; do
    read -r count verdict <<<"$case"
    echo 0 >count
    rm -f server/last
    switch_does counter
    serve "adapter raw_ethernet_bw $udp -s 64 -r 128 --run_infinitely -D 3 --save last"
    call "raw_ethernet_bw $udp -s 64 --run_infinitely --rate_limit 100 --rate_units p"
    # Another program on the port runs out of receives in the first period.
    sleep 1
    echo 1000 >count
    await_text server/last '"complete"'
    # In the second, our queue runs half empty, and three frames are lost.
    pkill -STOP -P "$server"
    switch_does 'iifname near-port numgen inc mod 1000000000 < 3 drop'
    await has_received far $(($(received_bytes far) + 70 * 60))
    echo "$count" >count
    pkill -CONT -P "$server"
    sleep 0.3
    kill -INT "$server" "$client"
    expect_statuses "$verdict" 0
  done
}
