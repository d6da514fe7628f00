#!/usr/bin/env bats
# What the options do to queue pairs, addresses and memory, under the real libmlx5 and libefa.
# shellcheck disable=SC2154,SC2030,SC2031,SC2016
load adapter

export FAKE_LOG_WQES=1

# sent COUNT PATTERN: that many of the client's requests match.
sent() { [[ $(grep -cE "^send.*$2" client/log) == "$1" ]]; }

joins_xrc() {
  succeeds ib "$1 -c XRC -n 20" &&
    [[ $(logged server 'create_qp .* type=xrc_recv' qp) == "$(logged client 'modify_qp .* type=xrc_send' dest_qpn)" ]] &&
    sent 20 "qp=$(logged client 'create_qp .* type=xrc_send' qp | cut -d' ' -f1) .* srqn=$(logged server create_srq srq | cut -d' ' -f1)$" &&
    grep -q ^close_xrcd server/log
}

@test "XRC joins each initiator to a target, and each request names the receive queue" {
  in_parallel joins_xrc ib_{send,write,read,atomic}_bw 'ib_send_bw --use_old_post_send' 'ib_write_bw -b -q 2' ib_send_lat
}

names_dct() {
  local targets target
  succeeds ib "$1 -c DC -n 20" && targets=$(logged server 'create_qp .* type=dct .* dc_key=0xffeeddcc$' qp) || return
  for target in ${targets:-none}; do sent 20 " dest_qpn=$target dc_key=0xffeeddcc port=1 dlid=1 " || return; done
}

@test "each DC request names the peer's target and its key" {
  in_parallel names_dct ib_{send,write,read,atomic}_bw 'ib_write_bw -b -q 2' ib_send_lat ib_read_lat
}

addresses_srd() {
  succeeds efa "$1 -c SRD -n 20" &&
    sent 20 " dest_qpn=$(logged server 'create_qp .* type=srd' qp) qkey=0x11111111 .* dgid=fe80::1 "
}

@test "each SRD request is addressed as a datagram is" {
  start_pair efa 'ib_read_bw -c SRD -s 1025M'
  expect_statuses 1 1
  grep -q 'at most 1073741824 bytes' client/err
  in_parallel addresses_srd ib_{send,read}_bw 'ib_send_bw --use_old_post_send' ib_send_lat
}

# The case's first word is the side that upstream takes.
keeps_step() {
  local line=${1#* }
  if [[ $1 == server* ]]; then succeeds ib "upstream $line" "$line"; else succeeds ib "$line" "upstream $line"; fi &&
    sent 20 " qp=$(logged client send qp | cut -d' ' -f1) " && ! grep ^drop ./*/log
}

@test "XRC and DC keep step with upstream perftest in both roles" {
  needs_upstream
  in_parallel keeps_step {server,client}' '{'ib_read_bw -q 2','ib_read_bw -b',ib_read_lat,ib_send_bw}' -n 20 -c '{XRC,DC}
}

@test "two ports each take half of the queue pairs, and have their columns" {
  FAKE_PORTS=2 FAKE_LOG_WQES=0 succeeds ib 'ib_write_bw -O -q 2 -t 8 -D 0.3 --report-per-port'
  [[ $(logged client 'modify_qp .* state=rtr' dlid) == '1 1 2 2' && $(logged client 'modify_qp .* state=rtr' port) == '1 1 2 2' ]]
  # Columns 4, 6 and 8 are the whole average and each port's.
  awk '$1 == 65536 { found = NF == 9 && $6 > 0 && $8 > 0 && ($6 + $8) / $4 > 0.999 && ($6 + $8) / $4 < 1.001 }
       END { exit !found }' client/out
}

@test "two devices each carry their share, to the peer's device of the same place" {
  export FAKE_DEVICES=2
  succeeds roce 'ib_write_bw -d mlx5_1,mlx5_0 -n 20 --verify' 'ib_write_bw -d mlx5_0,mlx5_1 -n 20 --verify'
  [[ $(logged client 'modify_qp .* state=rtr' dgid) == '::ffff:127.0.0.3 ::ffff:127.0.0.1' ]]
  for qp in $(logged client create_qp qp); do sent 20 " qp=$qp .*length=65536 "; done
  succeeds efa 'ib_send_lat -c SRD -d efa_1 -n 20' 'ib_send_lat -c SRD -d efa_0 -n 20'
  sent 20 ' dgid=fe80::3 '
}

@test "a request to the wrong LID is not delivered, and the run fails" {
  start_pair ib 'ib_write_bw --dlid 77'
  expect_statuses 1 1
  grep -q '^drop .* reason=address' client/log
  grep -q 'retry' client/err
}

@test "the path's options reach the queue pairs" {
  FAKE_SINK=1 succeeds ib 'ib_write_bw -q 3 -n 20 -x 0 --dlid 77 --pkey_index 1 --tclass 96 --flow_label 5,6'
  [[ $(logged client modify_qp pkey_index) == '1 1 1' ]]
  [[ $(logged client 'modify_qp .* dlid=77 .* traffic_class=96' flow_label) == '5 6 5' ]]
  succeeds ib 'ib_read_bw -n 20 -e -X 3'
  [[ $(logged client create_cq vector) == 3 ]]
  succeeds ib 'ib_read_bw -n 20 --force-link ethernet'
  grep -q 'Link type       : Ethernet' client/out
}

@test "the memory options reach the registration" {
  succeeds ib 'ib_write_bw -n 20 -q 3'
  [[ $(grep ^reg_mr client/log | cut -d' ' -f5-) == 'on_demand=0 relaxed=1' ]]
  succeeds ib 'ib_write_bw -n 20 -q 3 --odp --disable_pcie_relaxed --mr_per_qp'
  [[ $(grep -c '^reg_mr .* on_demand=1 relaxed=0$' client/log) == 3 ]]
  succeeds ib 'ib_read_bw -n 20 --use-null-mr'
  sent 20 ' lkey=0x700 '
  start_pair ib 'ib_atomic_bw --odp'
  expect_statuses 1 1
  grep -q 'no on-demand paging' client/err
}

@test "a rate that hardware has is set on the path, and software stands in unless HW was named" {
  paced() { holds client/result '.results[0].seconds >= 100 * 65536 * 8 / 2.5e9'; }
  # With data to move, the fixture itself might be as slow as the limit.
  line='FAKE_SINK=1 ib_write_bw -n 100 --save result --rate_limit'
  succeeds ib "$line 2.5"
  [[ $(logged client modify_qp static_rate) == 2 ]]
  succeeds ib "$line 2.4"
  [[ $(logged client modify_qp static_rate) == 0 ]]
  paced
  succeeds ib "FAKE_LACKS=rate $line 2.5"
  paced
  start_pair ib "FAKE_LACKS=rate $line 2.5 --rate_limit_type HW"
  expect_statuses 1 1
  grep -q 'does not support that --rate_limit in hardware' client/err
}

# The case is "ADAPTER LINE".
sleeps_for_events() {
  local line="${1#* } -e -s 100 -n 20"
  succeeds "${1%% *}" "$line" "${line#upstream }" && has_row client 100 20 &&
    cat ./*/log | grep -q '^destroy_cq .* events=[1-9]'
}

@test "with -e, a side that sleeps is woken by its completions" {
  in_parallel sleeps_for_events 'ib ib_'{send,read}_lat 'roce ib_send_bw -t 1 -c '{RC,UD} 'roce ib_send_lat -c '{XRC,DC} \
    'efa ib_send_'{'bw -t 1',lat}' -c SRD'
}

@test "upstream perftest is woken by its completions too" {
  needs_upstream
  in_parallel sleeps_for_events 'ib upstream ib_send_lat' 'efa upstream ib_send_lat -c UD -x 0'
}

@test "an adapter's timestamps split each round trip by the age of its completion" {
  line='ib_read_lat -n 100 --timestamps adapter --format json'
  succeeds ib "$line"
  holds client/out '.results[0] | .latency_ns.mean as $whole | .timestamps_ns |
    .to_completion.p50 > 0 and .in_host.p50 > 0 and ((.to_completion.mean + .in_host.mean) / $whole - 1 | fabs) < 0.01'
  succeeds ib "FAKE_COMPLETION_AGE=0 $line"
  holds client/out '.results[0] | .timestamps_ns.in_host.max == 0 and .timestamps_ns.to_completion.mean == .latency_ns.mean'
  # Half a millisecond, and a second.
  for age in 78125 156250000; do
    start_pair ib "FAKE_COMPLETION_AGE=$age ${line% --format*}"
    expect_statuses 1 1
    grep -q 'timestamps cannot be trusted' client/err
  done
}

@test "a group on RoCE is joined, reached and left" {
  succeeds roce 'ib_send_bw -g -n 20 -s 100'
  has_row server 100 20
  sent 20 " dest_qpn=$((0xffffff)) .* dgid=$(logged server attach_mcast mgid) "
  grep -q ^detach_mcast server/log
}
