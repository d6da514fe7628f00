#!/usr/bin/env bats
# shellcheck disable=SC2154
# Bad input, and runs that are cut short.
load support

# refused PATTERN COMMAND...
refused() {
  run -1 --separate-stderr "${@:2}"
  [[ -z $output && $stderr =~ $1 && ${#stderr_lines[@]} -le 2 ]]
}

under_way() {
  await_text client/out '#bytes'
  sleep 0.3
}

@test "a mistake gets a line or two, and nothing on stdout" {
  refused 'nearest is --size' ib_write_bw --sizee=4
  refused '1 to 65535' ib_write_bw -p 70000
  refused 'not a size' ib_write_bw -s 4x
  refused 'aes_xts .* does not have' ib_write_bw --aes_xts
  refused 'no device .absent.*soft0' ib_write_bw -d absent
  refused 'no device .absent.*soft0' ib_write_bw -d absent --loopback
  refused 'no port 2' ib_write_bw -d soft0 -i 2
  refused 'no GID at index 3' ib_write_bw -d soft0 -x 3
  refused 'is available' ib_write_bw -d soft0 -s 1G -q 16384
  refused 'cannot reach 127.0.0.1.*refused' ib_write_bw -d soft0 -p "$port" --timeout 0.2 127.0.0.1
}

@test "soft0 never stands in for an adapter" {
  if compgen -G '/sys/class/infiniband/*' >/dev/null; then skip "this machine has an RDMA device"; fi
  refused 'no RDMA device.*soft0' ib_write_bw --loopback
}

@test "a path that cannot be written fails before the run" {
  refused 'cannot write absent/result.json: No such file' ib_write_bw -d soft0 --save absent/result.json
  refused 'cannot write client: Is a directory' ib_write_bw -d soft0 --save client
  refused 'cannot write absent/x' ib_write_bw -d soft0 --out_json --out_json_file absent/x
}

@test "a failed run leaves no good result behind" {
  echo '{"status": "complete"}' >result.json
  run -1 ib_write_bw -d absent --save result.json
  holds result.json '.status == "failed" and .results == []'
}

@test "a failed run leaves no figure in perftest's JSON" {
  ib_write_bw -d soft0 --loopback --out_json >client/out
  holds perftest_out.json '.results.BW_average > 0'
  run -1 ib_write_bw -d absent --out_json
  holds perftest_out.json '.results == null and (.error | test("absent"))'
}

@test "a signal ends a tool that is stuck on its output" {
  mkfifo unread
  launch_client ib_write_bw -d soft0 --loopback --save ../unread
  await_text client/out '^ 65536 '
  sleep 1
  kill -TERM "$client"
  status=0
  finish "$client" || status=$?
  [[ $status == 143 ]]
}

@test "output that cannot be written is a failure" {
  run -1 bash -c 'ib_write_bw -d soft0 --loopback >/dev/full'
  [[ $output == *'No space left'* ]]
  run -1 bash -c 'ib_write_bw -d soft0 --loopback >&-'
}

@test "a changed value is one line on stderr" {
  run -0 --separate-stderr ib_write_bw -d soft0 --loopback -m 1500 -t 64 -n 10
  [[ ${#stderr_lines[@]} == 1 && $stderr == *'--mtu 1500 becomes 4096'* ]]
}

@test "a port in use is named" {
  start_server ib_write_bw -d soft0
  refused "listen on port $port: Address already in use" ib_write_bw -d soft0 -p "$port"
}

@test "sides that disagree both name it" {
  pair 'ib_send_lat -s 64' 'ib_send_lat -s 8k'
  expect_statuses 1 1
  grep -q 'the client has --size 8192 and the server --size 64' client/err
  cmp client/err server/err
}

@test "one side's refusal reaches the other" {
  pair 'ib_write_bw --use-null-mr' 'ib_write_bw --verify'
  expect_statuses 1 1
  grep -q 'the server stopped: --verify cannot run with --use-null-mr' client/err
}

@test "a message past the limit ends the server at once" {
  start_server ib_write_bw -d soft0
  exec 5<>"/dev/tcp/127.0.0.1/$port"
  printf '6.29\0perftest-ng\177\377\377\377' >&5
  status=0
  finish "$server" || status=$?
  [[ $status == 1 ]]
  grep -q 'the limit is 16777216' server/err
}

@test "Ctrl-C on either side ends both, and both print what was measured" {
  for tool in ib_write_bw ib_send_bw ib_send_lat ib_write_lat; do
    for side in client server; do
      rm -f ./*/out
      pair "$tool --save result.json" "$tool -D 100 --save result.json"
      under_way
      kill -INT "${!side}"
      if [[ $side == client ]]; then expect_statuses 1 130; else expect_statuses 130 1; fi
      [[ $(rows client/out) == 1 && $(rows server/out) == 1 ]]
      grep -q 'SIGINT; the last result is partial' client/err
      grep -q 'SIGINT; the last result is partial' server/err
      holds "$side/result.json" '.status == "interrupted" and .results[0].partial'
    done
  done
}

@test "a killed peer ends the survivor, with what it had measured" {
  for line in "${all_tools[@]}" 'ib_send_lat -e'; do
    rm -f ./*/out
    pair "$line" "$line -n 4e9"
    under_way
    kill -KILL "$server"
    expect_statuses 137 1
    [[ $(rows client/out) == 1 ]]
    grep -q partial client/err
  done
}

@test "a passive server fails when its client is killed" {
  pair ib_read_lat 'ib_read_lat -D 100'
  under_way
  kill -KILL "$client"
  expect_statuses 1 137
  grep -q 'closed the connection' server/err
}

@test "a stopped peer is given up at the timeout" {
  pair ib_write_bw 'ib_write_bw -D 100 --timeout 1'
  under_way
  kill -STOP "$server"
  status=0
  finish "$client" || status=$?
  [[ $status == 1 && $(rows client/out) == 1 ]]
  grep -q 'silent for 1 s' client/err
}

@test "a run that is longer than the timeout is not given up" {
  pair 'ib_write_bw --timeout 1' 'ib_write_bw -D 3 --timeout 1'
  expect_statuses 0 0
}

@test "a waiting server ends on SIGTERM" {
  start_server ib_write_bw -d soft0
  kill -TERM "$server"
  status=0
  finish "$server" || status=$?
  [[ $status == 143 ]]
}

@test "killing a loopback leaves no process and no file" {
  before=$(ls -A /dev/shm)
  ib_send_lat -d soft0 --loopback -D 100 >client/out 3>&- &
  client=$!
  under_way
  read -r other_end _ <"/proc/$client/task/$client/children" || true
  [[ $(<"/proc/$other_end/comm") == *ib_send_lat ]]
  kill -KILL "$client"
  for _ in {1..250}; do
    [[ -e /proc/$other_end/exe ]] || break
    sleep 0.02
  done
  [[ ! -e /proc/$other_end/exe && $(ls -A /dev/shm) == "$before" ]]
}
