# shellcheck shell=bash disable=SC2034,SC2154
# For the raw Ethernet tools with a control connection. Each test has three hosts of its own:
#
#   client  routed 192.0.2.2 --- to-client  router  to-server --- routed 198.51.100.2  server
#           direct 203.0.113.1 ---------------------------------- direct 203.0.113.2
#
# The direct link has four queues. Real root keeps its privilege there.
load support
load ../support/network.bash

routed=198.51.100.2
direct=203.0.113.2

setup() {
  enter_folders
  if is_real_root; then keeps_root=1; fi
  new_namespace || skip "this needs user namespaces and iproute2"
  on_router=("${inside[@]}") helpers+=("$holder")
  new_namespace "${on_router[@]}"
  on_client=("${inside[@]}") helpers+=("$holder") client_host=$holder
  new_namespace "${on_router[@]}"
  on_server=("${inside[@]}") helpers+=("$holder") server_host=$holder
  local queues='numrxqueues 4 numtxqueues 4'
  "${on_router[@]}" ip -batch - <<END
link add to-client up type veth peer name routed netns $client_host
link add to-server up type veth peer name routed netns $server_host
link add direct netns $client_host $queues type veth peer name direct netns $server_host $queues
address add 192.0.2.1/24 dev to-client
address add 198.51.100.1/24 dev to-server
END
  "${on_router[@]}" sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'
  configure_host 192.0.2 1 "${on_client[@]}"
  configure_host 198.51.100 2 "${on_server[@]}"
  await links_are_up
}

# configure_host ROUTED-SUBNET DIRECT-HOST PREFIX...
configure_host() {
  "${@:3}" ip -batch - <<END
link set lo up
link set routed up
link set direct up
address add $1.2/24 dev routed
address add 203.0.113.$2/24 dev direct
route add default via $1.1
END
}

links_are_up() {
  (($({ "${on_client[@]}" ip link && "${on_server[@]}" ip link && "${on_router[@]}" ip link; } | grep -c 'state UP') >= 6))
}

needs_bpf() {
  [[ -n ${keeps_root:-} ]] || skip "this needs root"
  ! raw_ethernet_lat -d xdp:soft0 --loopback -n 5 2>&1 | grep -q 'this build has no AF_XDP' || skip "this build has no AF_XDP"
}

# listen 'LINE': starts the server, which may be "perftest serve".
listen() {
  local line
  read -ra line <<<"$1"
  launch_server "${on_server[@]}" "${line[@]}"
  await server_listens
}
server_listens() { "${on_server[@]}" ss -Hltn | grep -q :18515 || ! kill -0 "$server" 2>/dev/null; }

connect() {
  local line
  read -ra line <<<"$1"
  echo "$1"
  launch_client "${on_client[@]}" "${line[@]}"
}

# across 'CLIENT LINE' ['SERVER OPTIONS' [STATUS]]: the server is told nothing else.
across() {
  listen "${1%% *} ${2:-}"
  connect "$1 --format json"
  expect_statuses "${3:-0}" "${3:-0}"
}

row() { result client "$1"; }
has_finding() { holds client/out "any(.findings[]; .kind == \"$1\")"; }

# router_drops 'MATCH'...: a rule for each, with a counter.
router_drops() {
  "${on_router[@]}" nft -f - <<END
flush ruleset
table ip faults { chain forward { type filter hook forward priority 0; $(printf '%s counter drop; ' "$@") }; }
END
}
router_counts() { "${on_router[@]}" nft list ruleset | sed -nE 's/.*counter packets ([0-9]+).*/\1/p' | paste -sd' '; }

# kernel_count HOST-PREFIX-NAME COUNTER
kernel_count() {
  local -n prefix=$1
  "${prefix[@]}" nstat -asz "$2" | awk -v name="$2" '$1 == name { print $2 }'
}

frames_at_server() { "${on_server[@]}" ip -j -s link show "$1" | jq '.[0].stats64.rx.packets'; }
is_streaming() { (($(frames_at_server "$1") > 300)); }
