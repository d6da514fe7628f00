#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2030,SC2031
# A peer that dies or stops at each step of the protocol, strangers, and causes that cross.
load support

# trip SIDE STEP SIGNAL 'LINE': false if the run was over before that step.
trip() {
  local line wired=(env "LD_PRELOAD=${NULLVERBS%/*}/tripwire.so" "TRIPWIRE=$2 $3" TRIPWIRE_LOG=sent)
  local survivor=client status=0 at_server=() at_client=()
  read -ra line <<<"$4 -d soft0 --save result.json"
  if [[ $1 == client ]]; then survivor=server at_client=("${wired[@]}"); else at_server=("${wired[@]}"); fi
  echo "$*"
  rm -f ./*/{tripped,sent,result.json}
  start_server "${at_server[@]}" "${line[@]}"
  start_client "${at_client[@]}" "${line[@]}"
  finish "${!survivor}" || status=$?
  [[ ! -e $1/tripped ]] || kill -KILL "${!1}" 2>/dev/null || true
  finish "${!1}" 2>/dev/null || true

  # Once the peer has said that the run is over, it was a good one.
  if grep -aq '"type":"close"' "$1/sent"; then
    ((status == 0))
  else
    [[ -e $1/tripped ]]
    ((status == 1))
    holds "$survivor/result.json" '.status == "failed"'
    grep -qE "$cause" "$survivor/err"
  fi
}

# at_every_step SIGNAL LINE...: on each side, with a seeded choice of line and of moment.
at_every_step() {
  local side step candidates=("${@:2}")
  for side in client server; do
    for ((step = 1; step < 40; step++)); do
      # A client that has not greeted is a stranger, for whom no server ends.
      trip "$side" $((step > 1 && RANDOM % 2 ? -step : step)) "$1" "${candidates[RANDOM % ${#candidates[@]}]}"
      ! grep -aq '"type":"close"' "$side/sent" || break
    done
    ((step >= 5 && step < 40))
  done
}

@test "a peer that is killed at any step ends the survivor, which says so" {
  RANDOM=${SEED:-1}
  cause='the peer closed the connection|cannot reach the peer.s address'
  for line in "${all_tools[@]}" 'ib_send_lat -e' 'ib_send_bw -b -e' 'ib_send_bw -c UD --warm-up 5'; do
    at_every_step 9 "$line -n 50"
  done
}

@test "a peer that is stopped at any step is given up at the timeout" {
  RANDOM=${SEED:-1}
  cause='the peer has been silent'
  at_every_step "$(kill -l STOP)" {ib_{send,write}_lat,ib_{send,read}_bw,'ib_send_lat -e'}' -n 50 --timeout 1'
}

@test "strangers neither end a server nor hold up its client" {
  start_server ib_send_lat -d soft0
  : <>"/dev/tcp/127.0.0.1/$port"
  for text in 'GET / HTTP/1.1\r\nHost: localhost\r\n\r\n' 'SSH-2.0-probe\r\n' 12345678901234567890 '\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0'; do
    # The server may hang up on it before its last line.
    { (printf %b "$text") || true; } >"/dev/tcp/127.0.0.1/$port"
  done
  # More than the lobby holds, and one that never ends its greeting.
  for _ in {1..140}; do exec {silent}<>"/dev/tcp/127.0.0.1/$port"; done
  printf 6.2 >&"$silent"
  start_client ib_send_lat -d soft0 --timeout 5
  expect_statuses 0 0
  [[ ! -s server/err ]]
}

@test "a client waits for a late server, whose box is out once it listens" {
  start_client ib_send_lat -d soft0 --timeout 20
  sleep 0.3
  launch_server ib_send_lat -d soft0 -p "$port"
  expect_statuses 0 0
  launch_server ib_send_lat -d soft0 -p "$port"
  await_text server/out 'Waiting for client'
  port_is_in_use "$port" '0+:0000 0A'
}

@test "what stops one side before they meet reaches a peer that is waiting" {
  pair ib_write_bw 'ib_write_bw -x 3'
  expect_statuses 1 1
  grep -q 'the client stopped: port 1 of soft0 has no GID at index 3' server/err
  diff <(tail -n 1 server/err) <(tail -n 1 client/err)

  start_client ib_write_bw -d soft0 --timeout 20
  # The server waits only a moment, which a busy machine's client may miss.
  for _ in {1..20}; do
    run -1 ib_write_bw -d soft0 -i 2 -p "$port"
    [[ ! -s client/err ]] || break
  done
  grep -q 'the server stopped: soft0 has no port 2' client/err
}

@test "two different tools, and a transport that the device lacks, are named on both sides" {
  pair ib_write_bw ib_read_bw
  expect_statuses 1 1
  grep -q 'the client has ib_read_bw and the server ib_write_bw' client/err
  diff <(cut -d: -f2- client/err) <(cut -d: -f2- server/err)
  pair ib_write_bw 'ib_write_bw -c XRC'
  expect_statuses 1 1
  grep -q 'has only RC, UC and UD' client/err
  grep -q 'has only RC, UC and UD' server/err
}

@test "a server that is not there may have -R, and one that is not ours is named" {
  run -1 ib_write_bw -d soft0 -p "$port" --timeout 0.2 127.0.0.1
  [[ $output == *'likely to have -R or -z'* ]]
  command -v socat || skip "socat is not installed"
  launch_server socat "TCP4-LISTEN:$port,bind=127.0.0.1,reuseaddr" 'SYSTEM:echo SSH-2.0-some-other-server; cat >/dev/null'
  run -1 ib_write_bw -d soft0 -p "$port" 127.0.0.1
  [[ $output == *'another program has that port'* ]]
}

@test "a result that does not fit leaves the earlier one whole" {
  ib_send_lat -d soft0 --loopback --save result.json >client/out
  cp result.json earlier.json
  run -1 bash -c 'ulimit -f 1; ib_send_lat -d absent --save result.json'
  [[ $output == *'cannot write result.json: File too large'* ]]
  cmp result.json earlier.json
  [[ -z $(find . -name '.perftest-*') ]]
}

@test "a stdout that closes mid-run fails both sides" {
  start_server ib_write_bw -d soft0
  # shellcheck disable=SC2016
  start_client bash -c 'set -o pipefail; ib_write_bw -d soft0 --run_infinitely -D 0.1 "$@" | head -c 1' -
  expect_statuses 1 1
  grep -q 'cannot write to standard output' server/err
}

@test "a message of too many values is refused within a cap on memory" {
  start_server ib_write_bw -d soft0
  exec 5<>"/dev/tcp/127.0.0.1/$port"
  # No more than it has now, and 128 MiB. The tree of this message would take 400.
  # A sanitiser keeps what is freed, so it gets no cap.
  grep -q libasan "/proc/$server/maps" ||
    prlimit --pid "$server" --data=$((($(awk '/^VmData/ { print $2 }' "/proc/$server/status") + 131072) * 1024))
  { printf '6.29\0perftest-ng\000\360\000\000[' && yes '{},' | tr -d '\n' | head -c $((0xf00000 - 1)); } >&5
  status=0
  finish "$server" || status=$?
  [[ $status == 1 ]]
  grep -q 'more than 2000000 values' server/err
}
