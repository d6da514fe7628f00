# shellcheck shell=bash disable=SC2034,SC2154
# For the raw Ethernet tools. Each test has a network of its own, in which the client's interface is
# "near" and the server's "far", with a bridge between them.
load support
load ../support/network.bash

near_mac=02:00:00:00:00:0a
far_mac=02:00:00:00:00:0b
udp='-j 192.0.2.1 -J 192.0.2.2 -k 5000 -K 6000'
udp6='-j 2001:db8::1 -J 2001:db8::2 -k 5000 -K 6000'

# It replaces the one in support.bash.
setup() {
  enter_folders
  make_switch
}

make_switch() {
  new_namespace || skip "this needs user namespaces and iproute2"
  helpers+=("$holder")
  "${inside[@]}" ip -batch - <<END
link add near address $near_mac mtu 9000 type veth peer name near-port mtu 9000
link add far address $far_mac mtu 9000 type veth peer name far-port mtu 9000
link add switch type bridge mcast_snooping 0
link set near-port master switch up
link set far-port master switch up
link set switch up
link set near up
link set far up
END
  # Otherwise a bridge passes IP through the firewall, which drops what is malformed.
  # shellcheck disable=SC2016
  "${inside[@]}" sh -c 'for f in /proc/sys/net/bridge/bridge-nf-call-*; do [ ! -e $f ] || echo 0 >$f; done'
  await forwards
}

forwards() { [[ $("${inside[@]}" bridge link | grep -c 'state forwarding') == 2 ]]; }

# The words that run a line at one end. Its first word may say whose tool it is, and on what:
# "adapter" is ours on the fake adapter, and "perftest" the distribution's on the same.
words_for() {
  local side=$1 interface=$2 own=$3 peer=$4 typed
  read -ra typed <<<"$5"
  words=("${inside[@]}")
  if [[ ${typed[0]} == adapter || ${typed[0]} == perftest ]]; then
    [[ -e ${NULLVERBS%/*}/fake_adapter.so ]] || skip "the fake adapter needs libmlx5 and libefa"
    words+=(env FAKE_LOG=calls "FAKE_INTERFACE=$interface" "$BATS_TEST_DIRNAME/../fake_adapter/run" roce)
    interface=mlx5_0
    rm -f "$side/calls"
    [[ ${typed[0]} == adapter ]] || typed=(- "/usr/bin/${typed[1]}" -F -B "$own" "${typed[@]:2}")
    typed=("${typed[@]:1}")
  fi
  words+=("${typed[0]}" -d "$interface" "--$side")
  [[ $5 == *--remote_* || $5 == *' unaddressed'* ]] || words+=(-E "$peer")
  for word in "${typed[@]:1}"; do [[ $word == unaddressed ]] || words+=("$word"); done
}

listens() {
  "${inside[@]}" cat /proc/net/packet |
    awk -v far="$("${inside[@]}" ip -j link show far | jq '.[0].ifindex')" \
      '$4 == "0003" && $5 == far { found = 1 } END { exit !found }'
}

# A server whose client came first may be done before it is seen to listen.
listens_or_ended() { listens || ! kill -0 "$server" 2>/dev/null; }

# serve 'LINE': returns once frames for it are kept.
serve() {
  words_for server far "$far_mac" "$near_mac" "$1"
  launch_server "${words[@]}"
  await listens_or_ended
  [[ $1 == raw_* ]] || await grep -qsE 'create_flow|attach' server/calls
  # It posts its receives after its rules.
  [[ $1 != perftest* ]] || sleep 0.3
}

call() {
  words_for client near "$near_mac" "$far_mac" "$1"
  launch_client "${words[@]}"
}

# both 'LINE' [SERVER-STATUS CLIENT-STATUS]: the same line at each end, with results in JSON.
both() {
  echo "$1"
  serve "$1 --format json"
  call "$1 --format json"
  expect_statuses "${2:-0}" "${3:-0}"
}

# switch_does 'NFT-RULE'
switch_does() {
  "${inside[@]}" nft -f - <<END
flush ruleset
table bridge faults { chain forward { type filter hook forward priority 0; $1; }; }
END
}

received_bytes() { "${inside[@]}" ip -j -s link show "$1" | jq '.[0].stats64.rx.bytes'; }
has_received() { (($(received_bytes "$1") >= $2)); }

# How many frames a rule with a counter has matched.
dropped() { "${inside[@]}" nft list ruleset | sed -nE 's/.*counter packets ([0-9]+).*/\1/p'; }

# inject COUNT LENGTH HEX: frames from the near end, padded with zeros.
inject() {
  local hex=${3//[: ]/} index
  # shellcheck disable=SC2001  # each pair gets a prefix
  printf '%b' "$(sed 's/../\\x&/g' <<<"$hex")" >frame
  truncate -s "$2" frame
  for ((index = 0; index < $1; index++)); do cat frame; done >injected
  "${inside[@]}" socat -u -b "$2" OPEN:injected INTERFACE:near
}

start_capture() {
  "${inside[@]}" dumpcap -q -i "$1" -w - >captured 2>capture.err 3>&- &
  capture=$!
  helpers+=("$capture")
  await_text capture.err '^File:'
}

# A last frame shows when all before it are in the file.
stop_capture() {
  inject 1 60 "ffffffffffff $near_mac 88b6 656e642d6f662d74657374"
  await grep -qa end-of-test captured
  kill "$capture"
  wait "$capture" || true
}

# dissect FILTER FIELD...: with checksums validated, and no guessing at the payload.
dissect() {
  local fields=("${@:2}")
  tshark -r captured -n -o ip.check_checksum:TRUE -o udp.check_checksum:TRUE \
    -o tcp.check_checksum:TRUE -d udp.port==5000-6999,data -d tcp.port==5000-6999,data \
    -Y "!(eth.type == 0x88b6) && ($1)" -T fields -E separator=' ' "${fields[@]/#/-e}" 2>tshark.err
}

# Counts equal lines, as "COUNT LINE".
tally() { sort | uniq -c | tr -s ' ' | sed 's/^ //; s/ $//'; }
