#!/usr/bin/env bats
# shellcheck disable=SC2154
# On null0, which is addressed as InfiniBand and counts what is posted; and against the
# distribution's perftest there. The rig has the same peer on a device that moves data.
load support

on_null0=(env "LD_PRELOAD=$NULLVERBS" NULLVERBS_STATS=1)
perftest=${PERFTEST:-/usr/bin}

needs_perftest() { [[ -x $perftest/ib_write_bw ]] || skip "perftest is not installed"; }

# null_pair SERVER-FOLDER CLIENT-FOLDER 'LINE' ['CLIENT LINE']
null_pair() {
  local line
  read -ra line <<<"$3"
  start_server "${on_null0[@]}" "$1/${line[0]}" "${line[@]:1}" -F
  read -ra line <<<"${4:-$3}"
  start_client "${on_null0[@]}" "$2/${line[0]}" "${line[@]:1}" -F
}

posted() { sed -nE 's/^nullverbs: (.*) recv_wrs=[0-9]+/\1/p' client/err; }

@test "we post the messages, doorbells and completions that perftest does" {
  needs_perftest
  for line in 'ib_read_bw -s 8 -n 1050 -q 3' 'ib_read_bw -n 960 -l 16' 'ib_atomic_bw -Q 1' \
    'ib_read_bw -n 960 -l 16 -Q 4 --use_old_post_send' 'ib_send_bw -c UD' 'ib_read_lat'; do
    null_pair "$TOOLS" "$perftest" "$line"
    expect_statuses 0 0
    theirs=$(posted)
    null_pair "$perftest" "$TOOLS" "$line"
    expect_statuses 0 0
    echo "$line: perftest $theirs; we $(posted)"
    [[ -n $theirs && $(posted) == "$theirs" ]]
  done
}

@test "a warm-up adds just that many messages" {
  for tool in ib_write_bw ib_read_lat; do
    null_pair "$TOOLS" "$TOOLS" "$tool" "$tool -n 500 --warm-up 30"
    expect_statuses 0 0
    [[ $(posted) == 'send_wrs=530 '* ]]
  done
}

@test "on InfiniBand there is a LID, and a GID only with -x" {
  null_pair "$TOOLS" "$TOOLS" ib_read_bw
  expect_statuses 0 0
  grep -q 'Link type       : IB' client/out
  grep -q 'remote address: LID 0x01 ' client/out
  run -1 grep GID client/out
  null_pair "$TOOLS" "$TOOLS" 'ib_read_bw -x 0' ib_read_bw
  expect_statuses 1 1
  grep -q 'only one side is addressed by GID' client/err
}

@test "our passive server shows perftest's figures, in its own unit" {
  needs_perftest
  null_pair "$TOOLS" "$perftest" ib_read_bw 'ib_read_bw --report_gbits'
  expect_statuses 0 0
  awk '$1 == 65536 { average[++n] = $4 }
       END { ratio = average[1] * 8 * 2^20 / 1e9 / average[2]; exit !(ratio > 0.999 && ratio < 1.001) }' \
    server/out client/out
}

@test "sweeps keep step with perftest in both roles" {
  needs_perftest
  for line in 'ib_read_bw -a -n 5' 'ib_read_bw -a -n 5 -b'; do
    null_pair "$perftest" "$TOOLS" "$line"
    expect_statuses 0 0
    [[ $(rows client/out) == 23 ]]
  done
  null_pair "$TOOLS" "$perftest" 'ib_read_bw -a -n 5'
  expect_statuses 0 0
  [[ $(rows server/out) == 1 ]]
}

@test "what perftest cannot do is refused by name" {
  needs_perftest
  null_pair "$perftest" "$TOOLS" ib_send_bw 'ib_send_bw --warm-up 10'
  expect_statuses 1 1
  grep -q -- '--warm-up needs perftest-ng on both sides' client/err
  null_pair "$TOOLS" "$perftest" 'ib_send_lat --latency_gap 10' ib_send_lat
  expect_statuses 1 1
  grep -q -- '--latency_gap .* needs perftest-ng' server/err
}

@test "an endless run fails when perftest's server dies" {
  needs_perftest
  null_pair "$perftest" "$TOOLS" 'ib_read_bw --run_infinitely'
  await_text client/out '#bytes'
  kill -KILL "$server"
  expect_statuses 137 1
}

@test "a different number of queue pairs is named" {
  needs_perftest
  null_pair "$TOOLS" "$perftest" 'ib_read_bw -q 2' 'ib_read_bw -q 4'
  expect_statuses 1 1
  grep -q 'disagree on --qp' server/err
}

@test "threads, load, repeats and verified data are refused against perftest" {
  needs_perftest
  for line in 'ib_read_bw --threads 2' 'ib_read_lat --load 1000' 'ib_read_bw --verify' \
    'ib_read_bw --repeat 2' 'ib_read_bw --sizes 8,16' 'ib_read_lat --background 4K'; do
    read -ra words <<<"$line"
    null_pair "$perftest" "$TOOLS" "${words[0]}" "$line"
    expect_statuses 1 1
    grep -q -- "${words[1]#--}\|more than one thread" client/err
    grep -q 'needs perftest-ng on both sides' client/err
  done
}
