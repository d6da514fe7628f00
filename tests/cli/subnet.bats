#!/usr/bin/env bats
# Multicast on InfiniBand: joining and leaving through OpenSM, on a fabric that ibsim simulates.
# shellcheck disable=SC2154
load support

# at NODE COMMAND...: as a program on that node of the fabric.
at() { SIM_HOST=$1 LD_PRELOAD=$simulator "${@:2}"; }

setup() {
  enter_folders
  PATH+=:/usr/sbin
  simulator=$(find /usr/lib* -maxdepth 3 -name libumad2sim.so -print -quit 2>/dev/null || true)
  if [[ -z $simulator ]] || ! type opensm saquery >/dev/null; then skip "ibsim, opensm or saquery is not installed"; fi
  export IBSIM_SOCKNAME=perftest-$$-$port OSM_TMP_DIR=$PWD OSM_CACHE_DIR=$PWD
  {
    echo 'Switch 8 "switch"'
    printf '[%d] "%s"[1]\n' 1 manager 2 server 3 client
    printf '\nHca 1 "%s"\n[1] "switch"[%d]\n' manager 1 server 2 client 3
  } >fabric
  ibsim -s -n fabric >ibsim.log 2>&1 3>&- &
  helpers+=($!)
  await grep -q "@$IBSIM_SOCKNAME:ctl" /proc/net/unix
  SIM_HOST=manager LD_PRELOAD=$simulator opensm -F /dev/null -f "$PWD/opensm.log" -d 2 >opensm.out 2>&1 3>&- &
  helpers+=($!)
  await_text opensm.log 'SUBNET UP'
}

# on_fabric 'LINE'
on_fabric() {
  local line preload=(env "LD_PRELOAD=$simulator:${NULLVERBS%/*}/featureverbs.so:$NULLVERBS"
    FEATUREVERBS_NAME=ibsim0 FEATUREVERBS_LOG=calls)
  read -ra line <<<"$1"
  start_server "${preload[@]}" SIM_HOST=server "${line[@]}"
  start_client "${preload[@]}" SIM_HOST=client "${line[@]}"
}

records() { at manager saquery --smkey 1 MCMR --mgid "$1" 2>/dev/null; }
has_members() { [[ $(records "$1" | grep -c PortGid) == "$2" ]]; }

@test "both ends join the group, use its LID, and leave" {
  on_fabric 'ib_send_bw -g --run_infinitely -D 0.2'
  await has_members ff01:0:2:c985:: 2
  lid=$(records ff01:0:2:c985:: | sed -n 's/.*mlid\.*//p' | head -n 1)
  await_text client/out '#bytes'
  kill -INT "$client"
  expect_statuses 0 0
  grep -qix "attach_mcast lid=$lid" server/calls
  grep -qix "detach_mcast lid=$lid" server/calls
  grep -qi "lid=$((lid)) number=0xffffff" client/calls
  has_members ff01:0:2:c985:: 0
}

@test "a ping-pong has a group for each side, and leaves both after a signal" {
  on_fabric 'ib_send_lat -g -M 255:18:0:0:0:0:0:0:0:0:0:0:0:0:7:0 -D 100'
  await has_members ff12::700 2
  await has_members ff12::701 2
  kill -TERM "$server"
  expect_statuses 143 1
  has_members ff12::700 0
  has_members ff12::701 0
}
