# shellcheck shell=bash disable=SC2154
# bench/run's tables for --threads, --load and --verify.

# figure 'LINE' JQ-FILTER: of the first row, on null0.
figure() { on_null0 "$ours" "$1 --format json" && jq -r ".results[0] | $2" "$scratch/out"; }

two_against_one() {
  local line='ib_write_bw -s 8 -D 1 -f 0 --threads'
  for _ in {1..7}; do
    echo "$(figure "$line 2" .messages_per_second) $(figure "$line 1" .messages_per_second)"
  done | awk '{ printf "%.2f\n", $1 / $2 }' | median
}

# -n is for each queue pair.
threaded_cost() {
  cost "$ours" "ib_write_bw -s 8 --threads $1" "-n $((160000 / $1))" "-n $((960000 / $1))" | cut -d' ' -f1
}

# load_error RATE: the achieved rate's distance from the offered.
load_error() {
  figure "ib_read_lat --load $1 -D 2" '.messages_per_second / .offered_rate * 100 - 100' | xargs printf '%+.3f%%'
}

# stalled 'OPTIONS': the 99th percentile and the maximum, in ms, with the responder stopped for 400.
stalled() {
  local line server client
  read -ra line <<<"$ours/ib_send_lat -d soft0 -D 4 -f 0 $1 --format json -p $(free_port)"
  taskset -c 0 "${line[@]}" >/dev/null &
  server=$!
  taskset -c 1 "${line[@]}" 127.0.0.1 >"$scratch/out" &
  client=$!
  sleep 2
  kill -STOP "$server" && sleep 0.4 && kill -CONT "$server"
  wait "$client" "$server"
  jq '.results[0].latency_ns | .p99 / 1e6, .max / 1e6' "$scratch/out" | xargs printf '%.3f | %.0f'
}

load_tables() {
  local count rate copying filling checking
  echo "| \`ib_write_bw -s 8\` on null0 | Ours | Target |"
  echo "| --- | --- | --- |"
  echo "| The rate of two threads, over that of one | $(two_against_one) | 1.8 |"
  for count in 1 2 4 16; do
    echo "| Instructions a message, \`--threads $count\` | $(threaded_cost "$count") | No growth |"
  done

  echo
  echo "| \`ib_read_lat --load\` on null0 | Achieved against offered | Target |"
  echo "| --- | --- | --- |"
  for rate in 1000 10000 100000 1000000; do echo "| $rate | $(load_error "$rate") | 0.5% |"; done

  echo
  echo "| A responder on soft0, stopped for 400 ms of 4 s | 99th percentile, ms | Maximum, ms |"
  echo "| --- | --- | --- |"
  echo "| \`ib_send_lat\`, which halves a round trip | $(stalled '') |"
  echo "| \`ib_send_lat --load 10000\` | $(stalled '--load 10000') |"

  make_in build/default bench/pattern-speed
  read -r copying filling checking < <(taskset -c 0 build/default/bench/pattern-speed)
  echo
  echo "| At 64 KiB, GB/s | \`memcpy\` | Filling | Checking | Target |"
  echo "| --- | --- | --- | --- | --- |"
  echo "| \`--verify\` | $copying | $filling | $checking | Half of \`memcpy\` |"
}
