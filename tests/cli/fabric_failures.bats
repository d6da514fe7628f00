#!/usr/bin/env bats
# libfabric with a peer that fails, and across a link whose rate and loss are known.
# shellcheck disable=SC2154
load fabric
load ../support/network.bash

# fails_when SIGNAL VICTIM PROVIDER 'LINE' PATTERN: the other end says why, within the timeout.
fails_when() {
  local line survivor=client status=0
  read -ra line <<<"$4 -d ofi:$3 -D 40 -f 0 --timeout 1 --interval 0.05"
  echo "$*"
  [[ $2 == server ]] || survivor=server
  start_server "${line[@]}"
  start_client "${line[@]}"
  await grep -qsE '^ +at +0\.[1-9]' client/out
  kill "-$1" "${!2}"
  local began=$SECONDS
  finish "${!survivor}" || status=$?
  kill -KILL "${!2}" 2>/dev/null || true
  cat "$survivor/err"
  ((status == 1 && SECONDS - began < 15))
  grep -qE "$5" "$survivor/err"
  run -1 compgen -G "/dev/shm/${!2}:*"
}

@test "a killed peer is reported" {
  use_library newer
  for provider in tcp shm 'udp;ofi_rxd'; do
    fails_when KILL server "$provider" ib_write_bw 'the peer closed the connection'
  done
  fails_when KILL client udp ib_send_bw 'the peer closed the connection'
}

@test "a stopped peer is reported" {
  use_library newer
  fails_when STOP server tcp ib_read_lat 'for 1 s'
  fails_when STOP client shm ib_write_bw 'for 1 s'
}

@test "a call that never returns does not hold the run" {
  use_library strict
  STRICT_FABRIC_FAULT=hang:20 run -1 timeout 60 ib_write_bw -d ofi:cxi --loopback --timeout 0.5 --save result
  [[ $output == *'for 0.5 s'*'a call into libfabric did not return'* ]]
  holds result '.status == "failed"'
}

@test "two ends that differ both say how" {
  use_library newer
  for case in 'ofi:tcp|ofi:shm|tcp.*shm|shm.*tcp' 'ofi:tcp|soft0|libfabric' 'ofi:tcp -c MSG|ofi:tcp -c RDM|--connection' \
    'ofi:tcp --completion delivery|ofi:tcp --completion inject|--completion'; do
    IFS='|' read -r far near pattern <<<"$case"
    # shellcheck disable=SC2086
    start_server ib_send_bw -d $far
    # shellcheck disable=SC2086
    start_client ib_send_bw -d $near
    expect_statuses 1 1
    for side in server client; do grep -E -e "$pattern" "$side/err"; done
  done
}

# Two hosts, joined by a link of 20 Mbit/s each way.
make_link() {
  new_namespace || skip "this needs user namespaces and iproute2"
  helpers+=("$holder") near=("${inside[@]}")
  new_namespace "${near[@]}"
  helpers+=("$holder") far=("${inside[@]}")
  "${near[@]}" ip link add wire type veth peer name wire netns "$holder"
  # shellcheck disable=SC2016
  local set_up='ip address add 192.0.2.$0/24 dev wire; ip link set lo up; ip link set wire up
    tc qdisc add dev wire root tbf rate 20mbit burst 4k limit 2m'
  "${near[@]}" sh -ec "$set_up" 1
  "${far[@]}" sh -ec "$set_up" 2
  await link_is_up
}

link_is_up() { [[ $("${near[@]}" ip link show wire) == *'state UP'* && $("${far[@]}" ip link show wire) == *'state UP'* ]]; }

# across PROVIDER 'LINE'
across() {
  local line
  read -ra line <<<"$2 -d ofi:$1 --format json"
  echo "$1: $2"
  launch_server "${far[@]}" "${line[@]}"
  await far_listens
  launch_client "${near[@]}" "${line[@]}" 192.0.2.2
  expect_statuses 0 0
}

far_listens() { [[ -n $("${far[@]}" ss -Hltn) ]]; }

# TCP carries 1448 bytes in a frame of 1514, which gives 19.1 Mbit/s. A busy machine only slows it.
has_link_rate() {
  across "$@"
  jq '.results[0].bits_per_second' client/out server/out
  for side in client server; do holds "$side/out" '.results[0].bits_per_second | . > 16e6 and . < 19.5e6'; done
}

@test "bandwidth is the link's, and not that of a socket's buffer" {
  make_link
  for line in 'ib_write_bw -n 16' 'ib_write_bw -n 16 --completion inject' 'ib_send_bw -n 16'; do
    has_link_rate tcp "$line"
  done
  has_link_rate 'tcp;ofi_rxm' 'ib_send_bw -s 8K -n 128'
  # Here rxm completes receives in bunches, and crashes if it is closed before they have all come.
  has_link_rate 'tcp;ofi_rxm' 'ib_send_bw -s 256K -n 5'
  across 'tcp;ofi_rxm' 'ib_send_bw -s 256K -t 4 -D 0.4 -f 0'
  use_library newer
  across udp 'ib_send_bw -s 1400 -n 40 --rate_limit 0.1 --rate_units g'
  for side in client server; do holds "$side/out" '.results[0].bits_per_second < 23e6'; done
  for line in 'ib_write_bw -t 8 -D 0.8 -f 0.1' 'ib_read_bw -n 16' 'ib_send_bw -n 16 --completion inject --verify' \
    'ib_write_bw -n 16 --completion delivery'; do
    has_link_rate tcp "$line"
  done
}

@test "an endless run stops when its path dies, however short its periods" {
  make_link
  use_library newer
  command -v nft >/dev/null || skip "this needs nftables"
  line=(ib_write_bw -d ofi:tcp -s 4K -t 4 --run_infinitely -D 0.2 --timeout 1)
  launch_server "${far[@]}" "${line[@]}"
  await far_listens
  launch_client "${near[@]}" "${line[@]}" 192.0.2.2
  await_text client/out '^ 4096 '
  "${far[@]}" nft 'add table ip t; add chain ip t c { type filter hook input priority 0; }; add rule ip t c tcp dport != 18515 drop'
  expect_statuses 1 1
  grep 'no message has got through for 1 s' client/err
}

@test "an endpoint on the loopback interface is refused to another host" {
  make_link
  use_library newer
  launch_server "${far[@]}" ib_send_lat -d ofi:tcp/lo
  await far_listens
  launch_client "${near[@]}" ib_send_lat -d ofi:tcp 192.0.2.2
  expect_statuses 1 1
  grep "only one side's endpoint is on the loopback interface" client/err
}

@test "DGRAM counts the datagrams that the path drops" {
  make_link
  use_library newer
  command -v nft >/dev/null || skip "this needs nftables"
  "${far[@]}" nft 'add table ip t; add chain ip t c { type filter hook input priority 0; };
    add rule ip t c meta l4proto udp numgen inc mod 10 == 5 counter drop'
  across udp 'ib_send_bw -n 300 --require lost<=20%'
  dropped=$("${far[@]}" nft -j list ruleset | jq '.. | .packets? // empty')
  ((dropped >= 30))
  holds client/out ".results[0].lost == 30"
}
