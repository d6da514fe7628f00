#!/usr/bin/env bats
# Threads, load, repeats, intervals, timestamps, limits and workloads.
# shellcheck disable=SC2154,SC2016
load support

# runs 'LINE' JQ-CONDITION: as loopback, but a small machine may speak of its cores on stderr.
runs() {
  local line
  read -ra line <<<"$1"
  echo "$1"
  timeout 60 "${line[0]}" -d soft0 "${line[@]:1}" --loopback --format json >client/out 2>client/err
  holds client/out ".status == \"complete\" and ($2)"
}

needs_namespaces() { unshare --user --map-root-user --net true || skip "this needs user namespaces"; }

@test "threads share out the queue pairs, and the total is of all their messages" {
  for tool in ib_{send,write,read,atomic}_bw; do
    runs "$tool --threads 3 -q 7 -n 100" '.results[0] | .messages == 700 and
      .qp_messages == [range(7) | 100] and ([.threads[].messages] | sort) == [200, 200, 300]'
  done
  runs 'ib_write_bw --threads 2 -D 0.3 -f 0' '.plan.workload.qps == 2 and (.results[0] |
    .messages_per_second <= ([.threads[].messages_per_second] | add) * 1.0001)'
  runs 'ib_send_bw --threads 2 -b -n 100 --sizes 8,4K' '[.results[].size_bytes] == [8, 4096]'
  runs 'ib_write_bw -d soft0,soft0 -n 100' '.results[0].threads | length == 2'
}

@test "more threads than cores run, with a line and a finding" {
  taskset -c "$(taskset -cp $$ | grep -oE '[0-9]+$')" ib_write_bw -d soft0 --loopback --threads 2 -n 50 --format json >client/out 2>client/err
  grep -q '2 threads share 1 core' client/err
  holds client/out 'any(.findings[]; .kind == "too_many_threads")'
}

@test "a load gives a row for each rate, and offers just that many requests" {
  for tool in ib_{send,write,read,atomic}_lat; do
    runs "$tool --load 1000,5000 -D 0.2" '[.results[] | [.offered_rate, .latency_kind]] ==
      [[1000, "from-due"], [5000, "from-due"]] and all(.results[]; (.messages - .offered_rate / 5 | fabs) <= 1)'
  done
  runs 'ib_send_lat --load 20000 --threads 2 -n 200 -c UD' '.results[0].threads | length == 2'
}

@test "the server follows a client that alone has the options" {
  pair ib_send_lat 'ib_send_lat --load 5000 -n 100 --verify --repeat 2 --format json'
  expect_statuses 0 0
  holds client/out '[.results[].repeat] == [0, 1]'
}

@test "a background stream has its own figure" {
  runs 'ib_write_lat --background 4K --background-sl 3 -D 0.5 -f 0' '.results[0].background_bits_per_second > 0'
}

@test "repeats give the mean of the runs, inside its interval" {
  runs 'ib_read_bw --repeat 3 -n 200' '([.results[].bits_per_second] | add / 3) as $mean |
    .repeats[0] | .runs == 3 and (.mean / $mean - 1 | fabs) < 1e-9 and .interval[0] < .mean and .mean < .interval[1]'
  ib_read_lat -d soft0 --loopback --repeat 2 >client/out
  [[ $(grep -oE '^   p[0-9.]+' client/out | xargs) == 'p50 p90 p99 p99.9' ]]
}

@test "--interval prints as the run goes, and the result has a series" {
  ib_send_lat -d soft0 --loopback -D 1 -f 0 --interval 0.1 --save result >client/out 2>&1
  (($(grep -c ' a second; 50% ' client/out) >= 3))
  holds result '.results[0] | (.series.messages | length > 50) and (.series.messages | add) > 0'
}

@test "--require passes and fails, with the limit and the figure" {
  runs 'ib_read_lat --require p99<10s --require lost=0' true
  refuses_line 'ib_read_lat --require p50<0.001ns' "'p50<0.001ns' is not met at 2 bytes: p50 is "
  refuses_line 'ib_write_bw -n 50 --require bandwidth>90%' 'the line rate is unknown'
  refuses_line 'ib_read_lat -n 100 --require p99.9<10s' 'p99.9 needs more samples'
  refuses_line 'ib_write_bw --require p99<1us' 'measures no latency'
}

@test "workloads as applications have them" {
  runs 'ib_write_bw --sizes 64,1K..4K,100 -n 20' '[.results[].size_bytes] == [64, 100, 1024, 2048, 4096]'
  refuses_line 'ib_write_bw --sge 3 -s 2' 'a message has only 2 bytes'
  refuses_line 'ib_atomic_bw --offset 4' 'a multiple of 8'
  refuses_line 'ib_write_bw --realtime --threads 256' 'would starve'
}

# written 'OPTIONS': the places in the server's buffer at which a 4-byte message of the client's landed.
written() {
  echo 0x47414c46 >client/payload
  rm -f server/buffer
  truncate -s 1M server/buffer
  pair 'ib_write_bw --mmap buffer' "ib_write_bw -s 4 --payload_file_path payload $1"
  expect_statuses 0 0 >&2
  LC_ALL=C grep -aboE 'FLAG|GALF' server/buffer | cut -d: -f1 >places
}

@test "messages land all over --buffer-size, and --offset past a cache line" {
  line_bytes=$(getconf LEVEL1_DCACHE_LINESIZE)
  ((line_bytes > 0)) || line_bytes=64
  written '-n 5000'
  (($(wc -l <places) == $(getconf PAGESIZE) / line_bytes))
  for order in sequential random; do
    written "-n 5000 --buffer-size 256K --buffer-order $order --offset 12"
    (($(wc -l <places) == 262144 / line_bytes))
    [[ $(awk -v bytes="$line_bytes" '{ print $1 % bytes }' places | sort -u) == 12 ]]
  done
}

@test "a device with no timestamps is refused" {
  refuses_line 'ib_send_lat --timestamps adapter' 'soft0 has no completion timestamps'
}

@test "raw Ethernet takes threads, a load, repeats and the kernel's timestamps" {
  needs_namespaces
  runs 'raw_ethernet_bw --threads 2 --flows 4 -n 200' '.results[0] | (.threads | length == 2) and (.flows | length == 4)'
  runs 'raw_ethernet_lat --load 2000,4000 -n 100' '[.results[].offered_rate] == [2000, 4000]'
  runs 'raw_ethernet_lat --repeat 2 -n 100 --require lost=0' '.repeats[0].runs == 2'
  runs 'raw_ethernet_bw --repeat 2 -n 100' '.repeats[0].runs == 2'
  runs 'raw_ethernet_lat --timestamps adapter -n 200' '.results[0].timestamps_ns | all(.[]; .mean > 0)'
}

@test "--verify passes on a sound device, in every shape" {
  for line in ib_{send,write,read}_{lat,bw}' --sizes 1,100,5000 --sge 1' ib_atomic_{lat,bw}{,' -A CMP_AND_SWAP'} \
    ib_{send,write,read,atomic}_bw{' -b -q 3',' -l 4 --threads 2'} 'ib_write_bw --write_with_imm -a' \
    ib_{send,write}_{lat,bw}' -c UC' ib_send_{lat,bw}' -c UD' 'ib_send_bw --use-srq -q 2' \
    ib_{send,write,read}_bw' --sge 3 -s 100 --offset 5'; do
    runs "$line --verify -n 200" '.plan.workload.verify and all(.results[]; .messages >= 200)'
  done
  runs 'ib_read_bw --data_validation -D 0.2 -f 0' '.plan.workload.verify'
}

@test "--verify catches a flipped bit, a dropped message and a stale one, for each verb" {
  faulty=${NULLVERBS%/.libs/*}/faulty-device
  for line in ib_{send,write,read}_bw' -s 256' ib_atomic_bw ib_read_lat' -s 256' ib_atomic_lat; do
    read -ra words <<<"$line -n 100"
    "$faulty" none "${words[@]}" --verify
    for fault in flip drop stale; do
      run -1 "$faulty" "$fault" "${words[@]}" --verify
      echo "$line, $fault: $output"
      [[ $output == *'message 39'*expected*found* ]]
    done
  done
  run -1 "$faulty" flip ib_write_bw -s 256 -n 100 --verify
  [[ $output == *'at offset 5 of 256'* ]]
  "$faulty" flip ib_write_bw -s 256 -n 100
  run -1 "$faulty" flip ib_write_lat -s 6 -I 0 -n 100 --verify
  [[ $output == *'message 39'*'its last byte'* ]]
  run -1 "$faulty" drop ib_send_bw -c UD -s 256 -D 0.5 --verify
  [[ $output == *'1 message was lost'* ]]
}
