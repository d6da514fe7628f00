# shellcheck shell=bash disable=SC2154
# How soon a survivor ends, and what the progress bar costs. For bench/run.

# survival SIGNAL 'LINE' VICTIM: the seconds from the signal to the other side's exit.
survival() {
  local line server client survivor=client began
  read -ra line <<<"$ours/$2 -d soft0 -n 4e9 --timeout 2 -p $(free_port)"
  [[ $3 == server ]] || survivor=server
  : >"$scratch/out"
  "${line[@]}" >/dev/null 2>&1 &
  server=$!
  "${line[@]}" 127.0.0.1 >"$scratch/out" 2>/dev/null &
  client=$!
  until grep -q '#bytes' "$scratch/out"; do sleep 0.01; done
  sleep "0.$((RANDOM % 10))"
  began=$EPOCHREALTIME
  kill "-$1" "${!3}"
  if wait "${!survivor}"; then echo "$2: the $survivor exited 0" >&2 && return 1; fi
  awk -v began="$began" -v now="$EPOCHREALTIME" 'BEGIN { printf "%.2f\n", now - began }'
  kill -KILL "$server" "$client" 2>/dev/null || true
  wait
}

slowest_survival() {
  local line side
  for line in ib_{send,write,read,atomic}_{lat,bw} 'ib_send_lat -e'; do
    for side in server client; do survival "$1" "$line" "$side" 2>/dev/null; done
  done | sort -g | tail -n 1
}

# tail_under TERM: there is no bar on a dumb terminal, nor on one that stdout shares.
tail_under() {
  TERM=$1 LD_PRELOAD=$nullverbs script -qec "$ours/ib_read_lat --loopback -s 8 -D 3 -f 0 --save $scratch/result >/dev/null" /dev/null </dev/null >/dev/null
  jq '.results[0].latency_ns.p99_9 | round' "$scratch/result"
}

faults() {
  local term
  echo "| On soft0, the slowest of 18 | The survivor ends after, s | Target |"
  echo "| --- | --- | --- |"
  echo "| The peer is killed | $(slowest_survival KILL) | 2 |"
  echo "| The peer is stopped, with \`--timeout 2\` | $(slowest_survival STOP) | 4 |"
  for _ in {1..5}; do
    for term in dumb xterm; do tail_under "$term" >>"$scratch/$term"; done
  done
  echo
  echo "| On null0, the median of five | With no bar | With the bar |"
  echo "| --- | --- | --- |"
  echo "| \`ib_read_lat\`, 99.9th percentile, ns | $(median <"$scratch/dumb") | $(median <"$scratch/xterm") |"
}
