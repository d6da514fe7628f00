# shellcheck shell=bash disable=SC2154
# bench/run's table of what a raw frame costs, on the fake adapter.

# Our frames have tags. With TCP, 72 bytes is the least that has room for one.
frame_addresses=(-j 192.0.2.1 -J 192.0.2.2 -k 5000 -K 6000)
client_macs=(-B 02:00:00:00:00:0a -E 02:00:00:00:00:0b)

on_adapter() { env "NULLVERBS=$nullverbs" "FAKE_FABRIC=$scratch" tests/fake_adapter/run roce "$@"; }

# Each takes FOLDER 'OPTION...', and prints the two figures of all_and_own.
sender_profile() {
  local options preload=''
  read -ra options <<<"$2"
  if [[ $1 == "$theirs" ]]; then preload=$steady_time options+=(-N -F); fi
  LD_PRELOAD=$preload FAKE_SINK=1 FAKE_VENDOR_KERNEL=1 on_adapter "${callgrind[@]}" "$1/raw_ethernet_bw" --client \
    "${client_macs[@]}" "${frame_addresses[@]}" "${options[@]}" >"$scratch/out" 2>"$scratch/err" ||
    { cat "$scratch/err" >&2 && return 1; }
  all_and_own
}

# A lost frame would take the receiver off its usual path, so the sender is slow and none may be lost.
receiver_profile() {
  local options server tries
  read -ra options <<<"$2"
  rm -f "$scratch/calls"
  FAKE_SINK=1 FAKE_FULL_POLLS=1 FAKE_LOG=$scratch/calls on_adapter "${callgrind[@]}" "$1/raw_ethernet_bw" --server \
    -B 02:00:00:00:00:0b "${frame_addresses[@]}" "${options[@]}" -r 16384 --format json >"$scratch/out" 2>"$scratch/err" &
  server=$!
  for ((tries = 0; tries < 600; tries++)); do
    ! grep -qs create_flow "$scratch/calls" || break
    sleep 0.1
  done
  on_adapter "$1/raw_ethernet_bw" --client "${client_macs[@]}" "${frame_addresses[@]}" "${options[@]}" \
    --rate_limit 50000 --rate_units p --burst_size 32 >/dev/null 2>&1
  wait "$server" && jq -e '.results[0].lost == 0' "$scratch/out" >/dev/null && all_and_own
}

# frame_cost NAME sender|receiver all|own 'OPTION...' FOLDER
frame_cost() { cost_by "$2_profile" "$5" "$4" | awk -v part="$3" '{ print part == "all" ? $1 : $2 }'; }

# each_frame_workload ROW-FUNCTION: each has a target, and a ceiling just above what g++ 12 gives today.
each_frame_workload() {
  "$1" 45 44 'sending in lists' sender own '-s 64 -l 32'
  "$1" 70 44 'sending in lists on 1,024 flows' sender own '-s 64 -l 32 --flows 1024'
  "$1" 70 53 'sending TCP in lists' sender own '-s 72 -l 32 --tcp'
  "$1" "Below perftest's" 410 'sending singly, with libmlx5' sender all '-s 64'
  "$1" 60 56 'receiving and accounting' receiver own '-s 64'
  "$1" '' 94 'receiving on 16 flows' receiver own '-s 64 --flows 16'
}

# perftest needs a count that its flows divide, and its receiver keeps no accounts.
frame_row() {
  local peer=''
  [[ $4 == receiver || $6 == *--flows* ]] || peer=$(frame_cost "${@:3}" "$theirs")
  echo "| ${3^} | \`$6\` | $peer | $(frame_cost "${@:3}" "$ours") | $1 |"
}

frames_table() {
  echo "| Instructions a frame | \`raw_ethernet_bw\` | perftest | Ours | Target |"
  echo "| --- | --- | --- | --- | --- |"
  each_frame_workload frame_row
}
