#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154
# Every tool and option as a user runs it, on soft0.
load support

@test "every tool measures with either posting API" {
  for tool in "${all_tools[@]}"; do
    for api in '' --use_old_post_send; do
      loopback "$tool -n 200 $api" '.format == 1 and .tool == "'"$tool"'"
        and .device_kind == "shared-memory"
        and .device.posting == "'"$([[ $api ]] && echo ibv_post_send || echo ibv_wr)"'"
        and (.results[0] | .messages == 200 and .lost == 0 and .messages_per_second > 0)'
    done
  done
}

@test "every tool runs for a time" {
  for tool in "${all_tools[@]}"; do
    loopback "$tool -D 0.3 -f 0.05" '.results[0] | .messages > 0 and .seconds > 0'
  done
}

@test "a timed row covers the run less its margins, and its count is its rate's" {
  for line in ib_{send,write}_{lat,bw} 'ib_send_bw -c UD -s 8 -r 2 -l 100'; do
    loopback "$line -D 1 -f 0.25" '.results[0] | .seconds > 0.1 and .seconds < 0.95
      and (.messages_per_second * .seconds | round) == .messages' ': lost '
  done
}

@test "queues that would take longer to fill than the run lasts do not stretch it" {
  loopback 'ib_write_bw -s 1M -q 64 -t 2000 -D 0.5' '.results[0] | .seconds < 1.5 and .messages > 64'
}

@test "a latency row is consistent, and its histogram holds every sample" {
  for tool in ib_{send,write,read,atomic}_lat; do
    loopback "$tool" '.results[0] | .samples == 900 and (.histogram.counts | add) == 900
      and .latency_kind == "'"$([[ $tool == ib_[sw]* ]] && echo half-)"'round-trip"
      and (.latency_ns | 0 < .min and .min <= .p50 and .p50 <= .p99 and .p99 <= .max)'
  done
}

@test "a bandwidth row is consistent, and the peak is never below the average" {
  for tool in ib_{send,write,read,atomic}_bw; do
    loopback "$tool -q 3 -n 333 -Q 7" '.results[0] | .messages == 999
      and (.bits_per_second * .seconds / 8 / .size_bytes | round) == 999
      and .peak_bits_per_second >= .bits_per_second and .direction == "one-way"'
    loopback "$tool -b -n 500" '.results[0] | .messages == 500 and .direction == "both"
      and (.messages_per_second * .seconds | round) == 1000'
  done
}

@test "unreliable transports count what arrived" {
  loopback 'ib_send_bw -c UD -q 2' '.results[0] | .size_bytes == 4096 and .lost == 0'
  loopback 'ib_send_bw -c UC -b -s 100' '.results[0].lost == 0'
  loopback 'ib_send_bw -c UD -D 0.2 --rate_limit 5000 --rate_units p' '.results[0] | .lost == 0 and .messages > 0'
  loopback 'ib_send_bw -c UC -l 64 -r 8 -n 640 -s 64' '.results[0].lost == 0' 'waited for receive credits'
  loopback 'ib_write_bw -c UC' '.results[0].lost == null'
  loopback 'ib_send_lat -c UD -n 300' '.results[0] | .lost == 0 and .samples == 270'
  loopback 'ib_write_lat -c UC -n 300' '.results[0] | .lost == 0 and .samples == 270'
}

@test "a sweep has every size" {
  for tool in ib_{send,write,read}_{lat,bw}; do
    loopback "$tool -a -n 5" '[.results[].size_bytes] == [range(1; 24) | pow(2; .)]'
  done
  loopback 'ib_send_bw -c UD -a -m 1024 -b' '(.results | length) == 10'
}

@test "queue options work together" {
  loopback 'ib_send_bw -s 64 -n 960 -q 5 -l 16 -Q 4 -t 40 -r 10 --use-srq -I 64' '.results[0].messages == 4800'
  loopback 'ib_send_bw -s 64 -n 960 -l 16 -Q 4 --use_old_post_send -r 2' '.results[0].messages == 960'
  loopback 'ib_write_bw -s 8 -n 50 -q 1024' '.results[0].messages == 51200'
  loopback 'ib_atomic_bw -A CMP_AND_SWAP -o 2 -u 18 -S 3 -x 0 -i 1 -m 512' '.plan.path.mtu_bytes == 512
    and .device.outstanding_reads == 2 and .plan.path.service_level == 3'
  loopback 'ib_write_lat -s 1 -n 600 -I 0' '.results[0].samples == 540'
  loopback 'ib_send_lat --use-srq -r 2' '.results[0].samples == 900'
}

@test "events wake every tool that takes them" {
  for line in ib_{send,read,atomic}_{lat,bw} 'ib_send_bw -b -q 4 -r 4'; do
    loopback "$line -e -n 200" '.results[0].messages >= 200'
  done
}

@test "a warm-up is extra, and 0 counts every sample" {
  loopback 'ib_send_lat --warm-up 0' '.results[0].samples == 1000'
  loopback 'ib_write_lat --warm-up 50' '.results[0] | .samples == 1000 and .messages == 1000'
  loopback 'ib_send_bw --warm-up 50 -c UD' '.results[0] | .messages == 1000 and .lost == 0'
}

@test "the two ends of a loopback take different cores, and can share one" {
  if (($(nproc) > 1)); then loopback ib_send_lat '.machines | .local.cpus != .remote.cpus'; fi
  cpu=$(sed -nE 's/^Cpus_allowed_list:\s*([0-9]+).*/\1/p' /proc/self/status)
  loopback "taskset -c $cpu ib_send_lat" '.machines | .local.cpus == "'"$cpu"'" and .remote.cpus == .local.cpus' share
  grep -q "the two ends share CPU $cpu" client/err
  loopback "taskset -c $cpu ib_write_bw" 'all(.findings[]; .kind != "shared_cpu")'
}

@test "a server with no options serves the client's" {
  pair 'ib_write_bw --format json' 'ib_write_bw -s 1M -q 4 -D 1 --format json'
  expect_statuses 0 0
  holds server/out '.plan.workload.qps == 4 and .results[0].size_bytes == 1048576'
  figures='.results | del(.[].qp_messages)' # which only the sender knows
  [[ $(jq -c "$figures" server/out) == "$(jq -c "$figures" client/out)" ]]
}

@test "a shared receive queue that the client asks for is the server's" {
  pair 'ib_send_bw --format json' 'ib_send_bw --use-srq --no_enhanced_reorder --disable_dynamic_polling'
  expect_statuses 0 0
  holds server/out '.plan.queues.shared_receive_queue'
}

@test "a client waits for a late server" {
  start_client ib_send_lat -d soft0
  sleep 0.3
  launch_server ib_send_lat -d soft0 -p "$port"
  expect_statuses 0 0
}

@test "details follow the table, for a timed run too" {
  ib_send_lat -d soft0 --loopback -D 0.2 --details >client/out
  [[ $(tac client/out | sed '/^---/q' | grep -cE '^   99.999%|\|#{40}$') -ge 2 ]]
}

@test "the saved document is the printed one" {
  loopback 'ib_read_lat --save result.json' true
  cmp result.json client/out
  [[ $(ls -A) == $'client\nresult.json\nserver' ]]
}

@test "CSV has a heading and a row for each size, all of one width" {
  ib_send_lat -d soft0 --loopback -a -n 5 --format csv >client/out
  [[ $(wc -l <client/out) == 24 && $(awk -F, '{ print NF }' client/out | sort -u) == 26 ]]
}

@test "help, the version and a dry run need no device" {
  for tool in "${all_tools[@]}"; do
    "$tool" --help | grep -q "^  $tool \[options\] <host>"
  done
  [[ $(ib_send_bw -V) =~ ^Version:\ 6\.29\ \(compatible\;\ perftest-ng\ [0-9.]+\)$ ]]
  ib_write_bw -d absent -s 1.5M -n 1e6 --dry-run host >client/out
  holds client/out '.side == "client" and .workload.sizes_bytes == [1572864] and .workload.iterations == 1e6'
}
