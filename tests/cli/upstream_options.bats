#!/usr/bin/env bats
# The modes, buffers and reports beyond the daily ones, on soft0.
# shellcheck disable=SC2154
load support
load ../support/network.bash

refused() {
  run -1 "${@:2}" -d soft0 --loopback
  echo "$output"
  [[ $output == *"$1"* ]]
}

@test "--reversed has the server send" {
  for tool in ib_{send,write,read}_bw; do
    pair "$tool" "$tool --reversed -n 50"
    expect_statuses 0 0
    grep -q 'TX depth' server/out
    run -1 grep 'TX depth' client/out
    grep -qE '^ 65536 +50 ' client/out
  done
}

@test "immediate data takes receives, on each transport and posting API" {
  for line in 'ib_write_bw --write_with_imm'{,' -b -q 2',' -c UC -r 100',' --use_old_post_send -e',' --recv_post_list 10'} \
    'ib_send_bw --send_with_imm'{,' -c UD'} 'ib_send_lat --send_with_imm' 'ib_write_lat --write_with_imm'{,' -c UC -e'}; do
    loopback "$line -n 100" '.results[0] | .messages >= 100 and .lost == 0'
  done
  loopback 'ib_write_lat --write_with_imm -a -n 5' '(.results | length) == 23'
}

@test "lists of receives, short polls, a region for each QP and a warm-up of its own change no count" {
  for line in 'ib_send_bw --recv_post_list 20'{,' --use-srq'} 'ib_send_bw --cqe_poll '{1,1000} 'ib_send_bw --mr_per_qp' \
    'ib_read_bw --perform_warm_up' 'ib_write_bw --no_lock --use_exp --pin_cores 0-1' 'ib_write_bw --numa_node 0'; do
    loopback "$line -q 3 -s 64 -n 1000" '.results[0] | .messages == 3000 and .messages_per_second > 0'
  done
  refused 'may use only' ib_write_bw --pin_cores 60000
  refused '--numa_node cannot be 999' ib_write_bw --numa_node 999
}

has_rows() { (($(rows "$1/out") >= $2)); }

@test "--run_infinitely gives a row for each period, and SIGINT on either side is its good end" {
  for line in ib_write_bw ib_send_bw 'ib_read_bw -b' 'ib_send_bw -b --rate_limit 0.5'; do
    for side in client server; do
      pair "${line%% *}" "$line -s 512 --run_infinitely -D 0.1"
      await has_rows client 3
      [[ $line != ib_send* ]] || await has_rows server 3
      kill -INT "${!side}"
      expect_statuses 0 0
      is_quiet client/err
      is_quiet server/err
    done
  done
}

@test "one that is interrupted in its first period has a row for that, unless a limit would rest on it" {
  run -124 timeout -s INT 1 ib_write_bw -d soft0 --loopback --run_infinitely --save result
  holds result '.status == "complete" and (.results[0] | .seconds < 1 and .messages > 0)'
  run -124 timeout -s INT 1 ib_write_bw -d soft0 --loopback --run_infinitely --save result -w 1
  holds result '.status == "failed" and (.reason | test("no row was measured"))'
}

@test "but its peer's death, or SIGTERM, is no good end" {
  pair ib_write_bw 'ib_write_bw --run_infinitely -D 0.1'
  await has_rows client 1
  kill -KILL "$server"
  expect_statuses 137 1
  pair ib_write_bw 'ib_write_bw --run_infinitely -D 0.1'
  await has_rows client 1
  kill -TERM "$client"
  expect_statuses 1 143
}

@test "the software limiter never passes its rate, in any mode" {
  for line in 'ib_write_bw -n 600' 'ib_send_bw -q 3 -n 200 -c UD' 'ib_atomic_bw -n 600 -l 6' 'ib_read_bw -n 600 --burst_size 50'; do
    loopback "$line --rate_limit 3000 --rate_units p" '.results[0] | .messages == 600 and .messages_per_second <= 3000.001'
  done
  loopback 'ib_write_bw -D 0.5 -s 1000 --rate_limit 0.016' '.results[0] | .offered_rate == 2000 and .messages <= 2000 * .seconds + 2'
}

@test "--latency_gap is between the samples, and no part of them" {
  for tool in ib_send_lat ib_write_lat ib_read_lat; do
    loopback "$tool --latency_gap 20000 -n 10" '.results[0] | .seconds > 0.18 and .latency_ns.min < 5e6'
  done
}

@test "-w and -y each fail a run that is below them, after its table" {
  for limit in -w -y; do
    run -1 --separate-stderr ib_write_bw -d soft0 --loopback -n 50 "$limit" 1e9
    [[ $output == *'#bytes'* && $stderr == *"($limit)"* ]]
    ib_write_bw -d soft0 --loopback -n 50 "$limit" 0.000001
  done
  pair 'ib_write_bw -w 1e9' ib_write_bw
  expect_statuses 1 0
  pair ib_write_bw 'ib_write_bw --run_infinitely -D 100 -w 1'
  await_text client/out '#bytes'
  sleep 0.2
  kill -INT "$client"
  expect_statuses 1 1
}

@test "a payload file, however it was saved, is what arrives in a mapped file" {
  for text in '0xdeadbeef,0x01020304' '\xef\xbb\xbf0XDEADBEEF , 0x01020304,\r\n'; do
    printf '%b' "$text" >client/payload
    rm -f server/buffer
    truncate -s 1M server/buffer
    pair 'ib_write_bw --mmap buffer --mmap-offset 64k' 'ib_write_bw -s 4096 -n 5 --payload_file_path payload'
    expect_statuses 0 0
    [[ $(od -An -v -tx4 -w8 -j $((65536 + 4096)) -N 4096 server/buffer | sort -u) == ' deadbeef 01020304' ]]
    cmp -n 65536 server/buffer /dev/zero
  done
  printf '0x1,\n0x2, 0xzz' >payload
  refused 'word 3' ib_write_bw --payload_file_path payload
}

@test "a buffer that cannot be had is refused with the cause" {
  truncate -s 4096 short
  refused 131072 ib_write_bw --mmap short
  refused 'no memory behind' ib_write_bw --mmap /dev/zero --mmap-offset 1M
  refused absent ib_write_bw --mmap absent
  refused 'vm.nr_hugepages' ib_write_bw --use_hugepages -s 512M
  refused 'no on-demand paging' ib_write_bw --odp
  refused 'has no counters' ib_write_bw -W counters/port_xmit_data
}

@test "the control connection takes IPv6, and a source address" {
  start_server ib_write_bw -d soft0 --bind_source_ip 127.0.0.2
  run -1 ib_write_bw -d soft0 -p "$port" --timeout 0.2 127.0.0.1
  launch_client ib_write_bw -d soft0 -p "$port" --bind_source_ip 127.0.0.3 -D 0.5 127.0.0.2
  await grep -q ": 0300007F:.* 0200007F:$(printf %04X "$port")" /proc/net/tcp
  expect_statuses 0 0
  new_namespace || skip "this needs user namespaces and iproute2"
  helpers+=("$holder")
  "${inside[@]}" ip link set lo up
  launch_server "${inside[@]}" ib_write_bw -d soft0 --ipv6-addr
  launch_client "${inside[@]}" ib_write_bw -d soft0 --ipv6-addr ::1
  expect_statuses 0 0
}

@test "--wait_destroy keeps the process after its table" {
  pair ib_write_bw 'ib_write_bw --wait_destroy 20'
  finish "$server"
  await has_rows client 1
  kill -INT "$client"
  finish "$client"
}
