# shellcheck shell=bash disable=SC2154
# bench/run's tables for libfabric: our instructions on a provider that does nothing, and our figures
# beside those of fi_pingpong and fabtests. All use the libfabric that LD_LIBRARY_PATH finds.

# fabric_profile 'TOOL OPTION...': the client's instructions outside the library.
fabric_profile() {
  local line port server
  read -ra line <<<"$ours/$1"
  port=$(free_port)
  line+=(-d ofi:null -p "$port")
  LD_LIBRARY_PATH=$strict_fabric "${line[@]}" >/dev/null 2>&1 &
  server=$!
  await_listener "$port" "$server"
  if ! LD_LIBRARY_PATH=$strict_fabric "${callgrind[@]}" "${line[@]}" 127.0.0.1 >"$scratch/out" 2>"$scratch/err"; then
    kill "$server" 2>/dev/null
    cat "$scratch/err" >&2
    return 1
  fi
  wait "$server"
  awk '/^ob=/ { library = /libfabric/ } /^calls=/ { getline; next }
       /^[0-9]/ && !library { own += $2 } END { printf "%.0f\n", own }' "$scratch/callgrind"
}

fabric_cost() {
  { fabric_profile "$1 -n 32000" && fabric_profile "$1 -n 232000"; } |
    awk 'NR == 1 { short = $1 } NR == 2 { printf "%.1f", ($1 - short) / 200000 }'
}

# each_fabric_workload ROW-FUNCTION: each has a target, and a ceiling just above what g++ 12 gives.
each_fabric_workload() {
  "$1" 50 28 'ib_write_bw -s 8'
  "$1" 50 50 'ib_write_bw -s 64K'
  "$1" 90 87 'ib_send_lat -s 8'
}

fabric_count_row() { echo "| \`$3\` | $(fabric_cost "$3") | $1 |"; }

fabric_counts() {
  echo "| On a provider that does nothing | Instructions | Target |"
  echo "| --- | --- | --- |"
  each_fabric_workload fabric_count_row
}

# fabric_pair PORT SERVER-WORD... -- CLIENT-WORD...: on the first two cores, with the client's output.
fabric_pair() {
  local port=$1 server words=()
  shift
  while [[ $1 != -- ]]; do words+=("$1") && shift; done
  timeout 20 taskset -c 1 "${words[@]}" >/dev/null 2>&1 &
  server=$!
  await_listener "$port" "$server"
  timeout 20 taskset -c 0 "${@:2}" 127.0.0.1 || return
  wait "$server"
}

# The three functions that follow take PROVIDER TYPE BYTES COUNT, and then more of the line.
pingpong_latency() {
  local port line=(fi_pingpong -p "$1" -e "${2,,}" -S "$3" -I "$4")
  [[ $1 == shm ]] || line+=(-d lo)
  port=$(free_port)
  # It prints too few digits of the latency, but enough of the bandwidth, in megabytes a second.
  fabric_pair "$port" "${line[@]}" -B "$port" -- "${line[@]}" -P "$port" |
    awk -v bytes="$3" 'END { printf "%.0f\n", bytes * 1000 / $6 }'
}

fabtests_rate() {
  local port line=("${@:5}" -p "$1" -S "$3" -I "$4")
  port=$(free_port)
  local server=(-s 127.0.0.1 -B "$port") client=(-P "$port")
  # shm names each endpoint after the port that it is given.
  [[ $1 != shm ]] || server=("-E=$port" -B $((port + 1))) client=("-E=$port" -P $((port + 2)))
  fabric_pair "$port" "${line[@]}" "${server[@]}" -- "${line[@]}" "${client[@]}" |
    awk -v bytes="$3" 'END { printf "%.1f\n", $5 * 1000 / bytes }'
}

own_fabric_figure() {
  local port line=("$ours/$5" "${@:6}" -d "ofi:$1" -c "$2" -s "$3" -n "$4" --format json)
  port=$(free_port)
  fabric_pair "$port" "${line[@]}" -p "$port" -- "${line[@]}" -p "$port" |
    jq '.results[0] | if .latency_ns then .latency_ns.mean | round else .messages_per_second / 100 | round / 10 end'
}

# fabric_row 'PROVIDER TYPE BYTES COUNT' PEER-FUNCTION 'PEER' 'OUR LINE': pairs run back to back.
fabric_row() {
  local round test peer own theirs_figure own_figure
  read -ra test <<<"$1"
  read -ra peer <<<"$3"
  read -ra own <<<"$4"
  for ((round = 0; round < 9; round++)); do
    theirs_figure=$("$2" "${test[@]}" "${peer[@]}")
    own_figure=$(own_fabric_figure "${test[@]}" "${own[@]}")
    echo "$theirs_figure $own_figure"
  done >"$scratch/pairs"
  echo "| ${test[0]} | ${test[2]} | \`$3\` and \`$4\` | $(cut -d' ' -f1 "$scratch/pairs" | median)" \
    "| $(cut -d' ' -f2 "$scratch/pairs" | median)" \
    "| $(awk '{ printf "%.2f\n", $2 / $1 }' "$scratch/pairs" | median) |"
}

fabric_tables() {
  local test
  echo "libfabric $("$ours/perftest" info --format json | jq -r .libfabric.version)"
  echo
  echo "| Provider | Bytes | Mean latency | Peer, ns | Ours | Ratio |"
  echo "| --- | --- | --- | --- | --- | --- |"
  for test in 'shm RDM 8 500000' 'shm RDM 65536 30000' 'tcp MSG 8 30000' 'tcp MSG 65536 10000'; do
    fabric_row "$test" pingpong_latency fi_pingpong ib_send_lat
  done
  # The peers ask for no completion level, so the provider acknowledges none of their messages.
  fabric_row 'tcp MSG 65536 10000' pingpong_latency fi_pingpong 'ib_send_lat --completion inject'
  echo
  if ! command -v fi_rma_bw >/dev/null; then
    echo "fabtests is not in PATH, so its message rates are left out."
    return
  fi
  echo "| Provider | Bytes | Message rate | Peer, thousands a second | Ours | Ratio |"
  echo "| --- | --- | --- | --- | --- | --- |"
  # Its plain writes go both ways at once, so the ones with data are compared.
  for test in 'shm RDM 8 2000000' 'shm RDM 65536 40000'; do
    fabric_row "$test" fabtests_rate fi_rdm_tagged_bw 'ib_send_bw --tagged'
    fabric_row "$test" fabtests_rate 'fi_rma_bw -o writedata' 'ib_write_bw --write_with_imm'
  done
  for test in 'tcp MSG 8 80000' 'tcp MSG 65536 20000'; do
    fabric_row "$test" fabtests_rate fi_msg_bw ib_send_bw
    fabric_row "$test" fabtests_rate 'fi_rma_bw -e msg -o writedata' 'ib_write_bw --write_with_imm'
  done
  fabric_row 'tcp MSG 65536 20000' fabtests_rate fi_msg_bw 'ib_send_bw --completion inject'
}
