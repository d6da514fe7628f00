#!/usr/bin/env bats
# AF_XDP, and where each flow arrives. Both need BPF, and so real root.
# shellcheck disable=SC2154
load hosts

xdp_program() { "${on_server[@]}" ip -j link show direct | jq '.[0].xdp.prog.id // empty'; }
has_no_program() { [[ -z $(xdp_program) ]]; }

@test "every tool runs on AF_XDP, with either device at the other end" {
  needs_bpf
  across "raw_ethernet_lat -d xdp:direct --flows 16 --verify -s 300 -n 320 $direct" '-d xdp:direct'
  holds client/out '.device.xdp_mode == "copy" and .results[0].lost == 0'
  across "raw_ethernet_bw -d xdp:direct --flows 16 --threads 2 --verify -b --tcp -s 1518 -n 1600 $direct"
  row '.lost == 0 and (.flows | all(.to_server.received == 200 and .to_client.received == 200))'
  across "raw_ethernet_burst_lat --burst_size 8 --vlan-id 7 -n 320 $direct" '-d xdp:direct'
  row '.lost == 0'
}

@test "each flow is reported on the queue whose counter it raised" {
  needs_bpf
  command -v ethtool >/dev/null || skip "this needs ethtool"
  # The flows fall on the queues by a hash. Each has 500 frames.
  across "raw_ethernet_bw --flows 16 -n 8000 $direct" '-d xdp:direct'
  local counted
  counted=$("${on_server[@]}" ethtool -S direct | awk '/xdp_redirect/ { print int($2 / 500) }' | paste -sd,)
  # shellcheck disable=SC2016
  row '[range(4) as $queue | [.flows[] | select(.rx_queue == $queue)] | length] == '"[$counted]"
  row ".to_server | .rx_queues == 4 and .most_flows_on_a_queue == ([$counted] | max) and
    .rx_queues_used == ([$counted] | map(select(. > 0)) | length)"
}

@test "a thousand flows on one queue of four are a finding" {
  needs_bpf
  # One AF_XDP socket sends on one queue.
  across "raw_ethernet_bw -d xdp:direct --flows 1000 -n 2000 $direct" '-d xdp:direct'
  row '.flows | all(.rx_queue == 0)'
  holds client/out 'any(.findings[]; .kind == "uneven_spread" and (.evidence | test("1000 flows reached 1 of 4 receive queues")))'
  across "raw_ethernet_bw --flows 1000 -n 2000 $direct" '-d xdp:direct'
  row '.to_server.rx_queues_used == 4'
  run ! has_finding uneven_spread
}

@test "AF_PACKET on veth knows the CPU, and no queue" {
  needs_bpf
  local cpu
  # veth receives on the CPU that sent.
  for cpu in 0 $(($(nproc) - 1)); do
    across "raw_ethernet_bw --flows 4 -n 400 --pin_cores $cpu $direct"
    row ".flows | all(.rx_queue == null and .rx_cpu == $cpu)"
  done
}

@test "other traffic passes, another program stays, and SIGKILL leaves none" {
  needs_bpf
  listen 'raw_ethernet_bw -d xdp:direct'
  connect "raw_ethernet_bw -D 30 --rate_limit 2000 --rate_units p $direct"
  await is_streaming direct
  local first
  first=$(xdp_program)
  [[ -n $first ]]

  # A second test on the same interface gets its frames from the kernel, but cannot have XDP.
  "${on_server[@]}" raw_ethernet_lat -p 18516 >/dev/null 3>&- &
  helpers+=($!)
  "${on_client[@]}" raw_ethernet_lat -n 100 -p 18516 "$direct"
  "${on_server[@]}" raw_ethernet_lat -d xdp:direct -p 18517 >/dev/null 2>&1 3>&- &
  helpers+=($!)
  run -1 "${on_client[@]}" raw_ethernet_lat -n 100 -p 18517 "$direct"
  [[ $output == *'another XDP program'* && $(xdp_program) == "$first" ]]

  kill -KILL "$server"
  ends client 1
  await has_no_program
}

@test "serve counts the memory of AF_XDP's queues" {
  needs_bpf
  run -1 "${on_server[@]}" timeout 10 perftest serve --raw -d xdp:direct --max-memory 8M
  [[ $output == *'this test needs 9.'* ]]
}

@test "a user namespace is told what it lacks" {
  needs_bpf
  run -1 unshare --user --map-root-user raw_ethernet_lat -d xdp:soft0 --loopback
  [[ $output == *CAP_BPF* ]]
  unshare --user --map-root-user raw_ethernet_lat -d soft0 --loopback --flows 2 --format json >client/out
  has_finding unknown_places
  row '.flows | all(.rx_cpu == null)'
}
