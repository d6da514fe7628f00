#!/usr/bin/env bats
# The commands, the output and the refusals on libfabric's providers that need no hardware.
# shellcheck disable=SC2154
load fabric
load saved

@test "the settings and the result say what ran" {
  use_library newer
  ib_write_bw -d ofi:tcp/lo -c msg --completion delivery -n 50 --loopback --save result >client/out
  for line in 'Connection type : MSG' 'Provider        : tcp.*Domain         : lo' 'libfabric       : 2\..*Progress       : manual' \
    'Completion level: delivery$' 'local address: 127.0.0.1 port'; do
    grep "$line" client/out
  done
  holds result '.libfabric | .provider == "tcp" and .domain == "lo" and .endpoint_type == "MSG" and
    .completion == "delivery" and .progress == "manual" and (.version | startswith("2."))'
  fits_schema result
  cp client/out client/out.log
  over tcp ib_send_lat '.libfabric | .endpoint_type == "RDM" and .completion == "transmit"'
  # The saved file and the log both open, and `compare` shows the level.
  ib_write_bw -d ofi:tcp/lo -c msg -n 50 --loopback --save other >log
  perftest report result log -o page.html
  for files in 'result other' 'client/out.log log'; do
    # shellcheck disable=SC2086
    run perftest compare $files
    [[ $output == *'libfabric.completion: delivery -> transmit'* ]]
  done
}

@test "what the providers do against their manual is allowed for" {
  use_library newer
  over sockets 'ib_send_lat -n 50'
  over sockets 'ib_write_lat -n 50'
  over 'udp;ofi_rxd' 'ib_send_bw -s 8 -n 200'
  over udp 'ib_send_lat -n 50'
}

@test "a sender does not fill the provider with unexpected messages" {
  use_library newer
  for line in '-s 4K' '-s 8' '-s 4K --completion inject -r 2'; do
    # shellcheck disable=SC2086
    /usr/bin/time -f %M -o resident timeout 60 ib_send_bw -d ofi:shm --loopback -D 0.5 $line
    (($(<resident) < 100000))
  done
}

@test "-e runs where a provider has a descriptor to sleep on" {
  use_library newer
  for line in 'ib_send_lat -e -n 50' 'ib_write_bw -e -s 8 -n 200' 'ib_read_bw -e -n 20'; do over tcp "$line"; done
  fails_over shm 'ib_send_lat -e' 'lack FI_WAIT_FD'
}

@test "a provider or a domain that is not there is named, with those that are" {
  fails_over tpc ib_send_lat "has no provider 'tpc' that can run here: it has "
  [[ $output == *shm* ]]
  use_library newer
  fails_over tcp/nowhere ib_send_lat "has no domain 'nowhere': it has "
  fails_over shm 'ib_send_lat -c MSG' 'ofi:shm lacks FI_EP_MSG'
  FI_PROVIDER=shm fails_over tcp ib_send_lat 'unset FI_PROVIDER'
}

@test "without the library, only -d ofi: fails, and says what to install" {
  mkdir hidden && : >hidden/libfabric.so.1
  export LD_LIBRARY_PATH=$PWD/hidden${own_libraries:+:$own_libraries}
  fails_over tcp ib_send_lat 'install libfabric1'
  loopback 'ib_send_lat -n 20' '.libfabric == null'
  perftest info | grep '^libfabric: .*libfabric.so.1'
  perftest info --format json | jq -e '.libfabric | .version == null and .domains == [] and (.problem | contains("libfabric.so.1"))'
  run -1 grep -q libfabric <(ldd "$(core_library)")
}

@test "info lists each provider with what it can run" {
  use_library newer
  perftest info >client/out
  grep -E '^ofi:shm +RDM +send write read atomic +tagged immediate' client/out
  grep -E '^ofi:udp +DGRAM +send +- +transmit +.*lo' client/out
}

@test "info outlives a provider that crashes" {
  mkdir broken
  cc -shared -o broken/libfabric.so.1 -x c - <<<'__attribute__((constructor)) void crash(void) { __builtin_abort(); }' ||
    skip "this needs a C compiler"
  LD_LIBRARY_PATH=$PWD/broken${own_libraries:+:$own_libraries} perftest info >client/out
  grep '^libfabric: it died of signal 6' client/out
  grep '^Locked memory' client/out
}

@test "the suite passes, and what a provider lacks is not run" {
  use_library newer
  perftest suite -d ofi:tcp --loopback --suite full --only atomic_lat --only=--tagged --only '-c UC' --only=--odp \
    --only '-c DGRAM' --only delivery --junit junit >client/out
  grep -A1 'Notrun .*ib_atomic_lat' client/out | grep 'lack FI_ATOMIC'
  grep -A1 'Notrun .*--odp' client/out | grep 'only for verbs devices'
  grep 'Pass .*--completion delivery' client/out
  junit_has junit '12 0 9'
  perftest suite -d ofi:udp --loopback --only 'bw --verify' --only 'send_lat -D'
}

@test "serve answers over libfabric, and refuses a client on another provider" {
  use_library newer
  start_server perftest serve -d ofi:tcp
  for line in 'ib_write_bw --verify -n 50' 'ib_send_lat --tagged -n 50' 'ib_read_bw -c MSG --completion delivery -n 50'; do
    # shellcheck disable=SC2086
    timeout 60 $line -d ofi:tcp -p "$port" 127.0.0.1 >client/out
  done
  run -1 timeout 60 ib_send_lat -d ofi:shm -p "$port" 127.0.0.1
  [[ $output == *tcp*shm* || $output == *shm*tcp* ]]
  await_text server/out 'ib_read_bw MSG .*: complete'
  run -1 timeout 60 perftest serve -d ofi:tpc
  [[ $output == *"no provider 'tpc'"* ]]
}

@test "an endless run ends well" {
  use_library newer
  for line in ib_write_bw 'ib_write_bw -b' ib_send_lat; do
    # shellcheck disable=SC2086
    launch_client $line -d ofi:shm --loopback --run_infinitely -D 0.1 -s 64 --format csv
    await grep -q '^.*,64,' client/out
    kill -INT "$client"
    finish "$client"
  done
}
