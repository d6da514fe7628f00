# shellcheck shell=bash disable=SC2154
# bench/run's table for raw Ethernet: two namespaces joined by veth, with a core for each end.
source tests/support/network.bash

near_mac=02:00:00:00:00:0a
far_mac=02:00:00:00:00:0b
# Neither kernel has these addresses, so neither answers our frames.
frames=(-s 64 -j 192.0.2.1 -J 192.0.2.2 -k 500 -K 500 --format json)

join_namespaces() {
  if is_real_root; then keeps_root=1; fi
  new_namespace
  near=("${inside[@]}" taskset -c 0) holders=("$holder")
  new_namespace "${inside[@]}"
  far=("${inside[@]}" taskset -c 1) holders+=("$holder")
  trap 'kill "${holders[@]}"' EXIT
  "${near[@]}" ip link add near address "$near_mac" up type veth peer name far address "$far_mac" netns "$holder"
  "${near[@]}" ip address add 198.51.100.1/24 dev near
  "${far[@]}" ip address add 198.51.100.2/24 dev far
  "${far[@]}" ip link set far up
}

# Each gives a median in nanoseconds. 18 bytes of UDP make a frame of 64.
sockperf_latency() {
  local options=(-i 198.51.100.2 --nonblocked --timeout 0) server
  "${far[@]}" sockperf server "${options[@]}" >/dev/null 2>&1 &
  server=$!
  "${near[@]}" sockperf ping-pong "${options[@]}" -m 18 -t 1 2>&1 |
    awk '/percentile 50.000/ { printf "%.0f\n", $NF * 1000 }'
  kill -INT "$server"
  wait "$server" || true
}
# With $xdp set to "xdp:", both ends use AF_XDP.
frame_latency() {
  "${far[@]}" "$ours/raw_ethernet_lat" -d "${xdp:-}far" --server -E "$near_mac" "${frames[@]}" "$@" >/dev/null &
  "${near[@]}" "$ours/raw_ethernet_lat" -d "${xdp:-}near" --client -E "$far_mac" "${frames[@]}" -n 300000 "$@" |
    jq '.results[0].latency_ns.p50 | round'
  wait $!
}

# received_rate SENDER...: in millions a second, as the same receiver measures it for either.
received_rate() {
  "${far[@]}" "$ours/raw_ethernet_bw" -d "${xdp:-}far" --server "${frames[@]}" -n 1000000 >"$scratch/out" &
  sleep 0.5
  "${near[@]}" "$@" >/dev/null
  wait $!
  jq '.results[0].messages_per_second / 1000 | round / 1000' "$scratch/out"
}
trafgen_rate() {
  received_rate trafgen --dev near --cpus 1 --num 1000000 --no-sock-mem --notouch-irq --no-cpu-stats \
    "{ eth(da=$far_mac), ipv4(sa=192.0.2.1, da=192.0.2.2), udp(sp=500, dp=500), fill(0x55, 18) }"
}
frame_rate() { received_rate "$ours/raw_ethernet_bw" -d "${xdp:-}near" --client -E "$far_mac" "${frames[@]}" -n 1000000; }

xdp_figures() {
  local xdp=xdp:
  [[ -z ${keeps_root:-} ]] || echo "$(frame_latency) $(trafgen_rate) $(frame_rate)"
}

# One frame on each flow, with its result. Gives the seconds, and the MiB of the larger end.
many_flows() {
  /usr/bin/time -f '%e %M' -o "$scratch/time" \
    "$ours/raw_ethernet_lat" -d soft0 --loopback --flows 65000 "$@" >/dev/null
  awk '{ printf "%s s, %.0f MiB", $1, $2 / 1024 }' "$scratch/time"
}

raw() {
  local round
  join_namespaces
  for ((round = 0; round < 7; round++)); do
    echo "$(sockperf_latency) $(frame_latency) $(frame_latency --flows 1024) $(trafgen_rate) $(frame_rate) $(xdp_figures)"
  done >"$scratch/rounds"
  # A virtual machine's cores move, so the ratios are taken within each round.
  each() { awk "{ print $1 }" "$scratch/rounds"; }
  best() { each "\$$1" | sort -g | tail -n 1; }
  best_two() { echo "$(best "$1") | $(best "$2") | $(jq -n "$(best "$2") / $(best "$1") * 100 | round / 100")"; }
  # The round with the median ratio, as "theirs | ours | ratio".
  middle() { each "\$$2 / \$$1, \$$1, \$$2" | sort -g | awk 'NR == 4 { printf "%s | %s | %.2f", $2, $3, $1 }'; }
  echo "| Over veth, 64-byte frames | Beside | Ours | Ratio | Target |"
  echo "| --- | --- | --- | --- | --- |"
  echo "| Median latency, ns | sockperf: $(middle 1 2) | At most 0.6 |"
  echo "| The same with 1,024 flows | One flow: $(middle 2 3) | At most 1.15 |"
  echo "| Best send rate, Mpps | trafgen: $(best_two 4 5) | At least 1 |"
  if [[ -n ${keeps_root:-} ]]; then
    echo "| Median latency with AF_XDP, ns | sockperf: $(middle 1 6) | At most 0.6 |"
    echo "| Best send rate with AF_XDP, Mpps | trafgen: $(best_two 7 8) | At least 1.5 |"
  else
    echo "AF_XDP is left out, since it needs root." >&2
  fi
  echo "| A whole run on 65,000 flows | | $(many_flows) | | 2 s, 256 MiB |"
  echo "| The same with \`--format json\` | | $(many_flows --format json) | | |"
}
