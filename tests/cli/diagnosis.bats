#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2030,SC2031
# Conditions and findings, perftest info, and the progress bar.
load support

# adapter FOLDER: sets $adapter to a prefix, under which null0 has that folder in sysfs.
adapter() {
  mkdir -p "$1"/{device,ports/1/hw_counters}
  echo '200 Gb/sec (4X HDR)' >"$1/ports/1/rate"
  echo '16.0 GT/s PCIe' | tee "$1/device/current_link_speed" >"$1/device/max_link_speed"
  echo 16 | tee "$1/device/current_link_width" >"$1/device/max_link_width"
  echo 5 >"$1/ports/1/hw_counters/packet_seq_err"
  adapter=(env "LD_PRELOAD=${NULLVERBS%/*}/featureverbs.so:$NULLVERBS" "FEATUREVERBS_SYSFS=$PWD/$1")
}

@test "each side learns of the other's narrow PCIe link and retransmissions" {
  adapter far
  echo 4 >far/device/current_link_width
  start_server "${adapter[@]}" ib_write_bw --save result.json
  adapter near
  start_client "${adapter[@]}" ib_write_bw -D 100 --save result.json --details
  await_text client/out '#bytes'
  echo 12 >far/ports/1/hw_counters/packet_seq_err
  kill -TERM "$client"
  expect_statuses 1 143
  holds server/result.json '.conditions.local.counters.packet_seq_err == 7 and .conditions.remote == null
    and any(.findings[]; .kind == "retransmissions" and .side == "server")'
  holds client/result.json 'all(.findings[]; .kind != "retransmissions" and .kind != "degraded_pcie")'

  start_server env "${adapter[1]}" "FEATUREVERBS_SYSFS=$PWD/far" ib_write_bw --save result.json
  start_client "${adapter[@]}" ib_write_bw --save result.json --details
  expect_statuses 0 0
  grep -q 'server  *the PCIe link runs at 16 GT/s x4, .* about 63 Gbit/s, for a port of 200' client/out
  holds client/result.json '.conditions | .local.pcie_lanes == 16 and .remote.pcie_lanes == 4
    and .remote.link_bits_per_second == 2e11 and .remote.counters.packet_seq_err == 0'
  diff <(jq -S .conditions.local client/result.json) <(jq -S .conditions.remote server/result.json)
}

@test "counters are read only once the kernel's cache of them has expired" {
  adapter far
  echo 1000 >far/ports/1/hw_counters/lifespan
  start_server "${adapter[@]}" ib_write_bw --save result.json
  adapter near
  start_client "${adapter[@]}" ib_write_bw -n 5
  # The client has its row, so the traffic is over. A cached counter would change only now.
  await_text client/out '^ 65536'
  echo 12 >far/ports/1/hw_counters/packet_seq_err
  expect_statuses 0 0
  holds server/result.json '.conditions.local.counters.packet_seq_err == 7'
}

@test "a loop that was kept off its CPU is a finding" {
  pair ib_read_lat 'ib_read_lat -D 3 --format table --save result.json'
  await_text client/out '#bytes'
  sleep 0.5
  kill -STOP "$client"
  sleep 0.5
  kill -CONT "$client"
  expect_statuses 0 0
  holds client/result.json '.conditions.local.descheduled_seconds > 0.4 and any(.findings[]; .kind == "descheduled")'
}

@test "a sender is bound by its CPU only if it never waits" {
  loopback 'ib_write_bw -s 8' 'any(.findings[]; .kind == "cpu_bound" and .side == "client")'
  loopback 'ib_write_bw -s 8 -n 2000 --rate_limit 10000 --rate_units p' 'all(.findings[]; .kind != "cpu_bound" and .kind != "short_run")'
  # It has two receives to fill, and then must wait: on one CPU, the receiver cannot keep up.
  loopback "taskset -c $(taskset -cp $$ | grep -oE '[0-9]+$') ib_send_bw -s 8 -n 1000 -r 2 -t 1" \
    '.conditions.local.empty_polls > 0' share
}

@test "info ends with a line that works, and its JSON says the same" {
  perftest info >client/out
  grep -qE '^soft0 +1 +shared-memory .* active ' client/out
  perftest info --format json >info.json
  [[ $(tail -n 1 client/out) == "  $(jq -r .command info.json)" ]]
  holds info.json '.devices[-1].name == "soft0" and any(.interfaces[]; .name == "lo")'
  [[ $(jq -r .command info.json) != *soft0* ]] || tail -n 1 client/out | bash >server/out
}

@test "info shows an adapter's rate, PCIe link and GIDs" {
  adapter near
  echo 8 >near/device/current_link_width
  echo 1 >near/device/numa_node
  "${adapter[@]}" perftest info >client/out
  grep -qE '^null0 +1 +adapter +InfiniBand +active +200 Gbit/s +4096 +1 +16 GT/s x8 of 16 GT/s x16$' client/out
  "${adapter[@]}" perftest info --format json >info.json
  holds info.json '.devices[0].ports[0] | .usable and .pcie_lanes == 8 and .gids[0].kind == "InfiniBand"'
}

@test "perftest names a mistake in a line or two" {
  for line in '' serv 'info --format csv' 'info extra' 'serve --allow 192.0.2.0/33' 'serve --max-clients 0' 'serve -s 8' 'serve -d absent' 'serve -d soft0 --pin_cores 9999'; do
    # shellcheck disable=SC2086
    run -1 --separate-stderr perftest $line
    [[ -z $output && $stderr == 'perftest: '* && ${#stderr_lines[@]} -le 2 ]]
  done
  [[ $(perftest --version) == "$(ib_send_lat --version)" ]]
}

# on_terminal 'LINE': what the terminal gets is in client/out.
on_terminal() { TERM=xterm SHELL=/bin/sh script -qec "$1" /dev/null >client/out </dev/null; }

@test "a terminal gets a bar, but never on a line with stdout" {
  command -v script || skip "script is not installed"
  (($(nproc) > 1)) || skip "there is no CPU to spare for the bar"
  on_terminal 'ib_write_bw -d soft0 --loopback -D 1.5'
  [[ $(rows client/out) == 1 && $(grep -c $'\e' client/out) == 0 ]]
  NO_COLOR='' on_terminal 'ib_write_bw -d soft0 --loopback -D 3 | cat'
  grep -qE $'\\[\e\\[32m#+\e\\[0m\\.+\\] +[0-9]+%  [0-9.]+ MiB/sec  [0-9] s left' client/out
  [[ $(rows client/out) == 1 ]]
  NO_COLOR=1 on_terminal 'ib_read_lat -d soft0 --loopback -n 2500 --latency_gap 1000 >table'
  grep -qE '\[#+\.+\] +[0-9]+%  [0-9]+ a second' client/out
  [[ $(rows table) == 1 && $(grep -c $'\e' table) == 0 ]]
}

@test "there is no bar without a terminal, or on the traffic's only CPU" {
  command -v script || skip "script is not installed"
  loopback 'ib_write_bw -D 1.5' true
  if taskset -c 0,1 true && (($(nproc) > 1)); then
    on_terminal 'taskset -c 0,1 ib_send_lat -d soft0 --loopback -D 1.5 | cat'
    [[ $(rows client/out) == 1 && $(grep -c $'\e' client/out) == 0 ]]
  fi
  on_terminal "taskset -c $(awk -F'[-,\t]' '/^Cpus_allowed_list/ { print $2 }' /proc/self/status) ib_write_bw -d soft0 --loopback -D 1.5 | cat"
  [[ $(rows client/out) == 1 && $(grep -c $'\e' client/out) == 0 ]]
}
