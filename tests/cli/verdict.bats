#!/usr/bin/env bats
# The verdict on the verbs tools, over a path that the fake adapter damages.
# shellcheck disable=SC2154
load adapter

# over 'FAULT' 'LINE' SERVER-STATUS CLIENT-STATUS: the fault strikes what the client sends.
over() {
  start_pair ib "${2%% *} --format json" "$1 $2 --format json"
  expect_statuses "$3" "$4"
}

injected() { grep -c 'reason=injected' client/log; }

@test "loss fails a counted run, a ping-pong and one offered rate, unless a limit allows it" {
  for line in 'ib_send_bw -n 400' 'ib_send_bw -D 0.3 --rate_limit 2000 --rate_units p' 'ib_send_lat -n 90' 'ib_send_lat --load 2000 -n 400'; do
    over FAKE_LOSE_EVERY=40 "$line -c UD" 1 1
    result client ".lost == $(injected) and .partial == false"
    grep -q "$(injected) messages were lost" client/err
    over FAKE_LOSE_EVERY=40 "$line -c UD --require lost<=5%" 0 0
    grep -qE "lost $(injected) of [0-9]+ messages \(2" client/err
    run -1 grep -iE 'error|fail' client/err server/err
  done
  over FAKE_LOSE_EVERY=4 'ib_send_bw -c UD --require lost<=5%' 1 1
}

@test "a counted run that loses messages prints its row, gives the count and fails on both sides" {
  start_pair ib 'ib_send_bw --format json' 'FAKE_LOSE_EVERY=40 ib_send_bw -c UD -s 8 -n 400 -l 100'
  expect_statuses 1 1
  lost=$(jq '.results[0].lost' server/out)
  holds server/out '.status == "failed" and (.results[0] | .messages + .lost == 400)'
  grep -q "$lost messages were lost" client/err
  [[ $(rows client/out) == 1 ]]
}

@test "overload passes, and says what it lost" {
  over FAKE_LOSE_EVERY=2 'ib_send_bw -c UD -D 0.3' 0 0
  for side in client server; do
    result "$side" ".lost >= $(injected)"
    holds "$side/out" '[.findings[].kind] | index("loss")'
    grep -qE 'lost [0-9]+ of [0-9]+ messages \([0-9.]+%\)' "$side/err"
  done
  # The first loss falls in the second row.
  over FAKE_LOSE_EVERY=150 'ib_send_lat -c UD --load 1000,2000 -n 100' 0 0
  holds client/out '[.results[].lost] == [0, 1]'
  over FAKE_LOSE_EVERY=50 'ib_send_lat -c UD --load 1000,2000 -n 100' 1 1
}

@test "a path that dies fails every mode, whatever loss is allowed, and the row says when" {
  for line in 'ib_send_bw -c UD -D 1' 'ib_send_bw -c UC -b -D 1' 'ib_send_bw -c UD --threads 2 -D 1' 'ib_write_bw -c UC --write_with_imm -D 1' \
    'ib_send_lat -c UD -D 3' 'ib_send_lat -c UD --load 1000,2000 -n 800'; do
    over FAKE_LOSE_AFTER=300 "$line --require lost<=100%" 1 1
    holds client/out '.reason | test("nothing got through after 0\\.[0-9]+ s|all the messages of thread")'
  done
  over FAKE_LOSE_AFTER=300 'ib_write_bw -c UC -D 1 --rate_limit 2000 --rate_units p' 1 1
  result client '.partial and .lost == null and .stopped_at_seconds > 0.1'
}

@test "a long or endless run does not wait for its end to notice" {
  for line in 'ib_write_bw -D 1000' 'ib_write_bw --run_infinitely' 'ib_send_bw -b -D 1000'; do
    over FAKE_LOSE_AFTER=0 "$line -c UC -s 64 --timeout 0.5" 1 1
  done
}

@test "plain UC writes that never arrive fail, and those that do are unconfirmed" {
  for options in '' '-s 1' '-b' '--buffer-size 1M --buffer-order random -s 64'; do
    over FAKE_LOSE_AFTER=0 "ib_write_bw -c UC -n 200 $options" 1 1
    [[ $options == -b ]] || result client '.bits_per_second == 0 and .lost == null'
    over FAKE_LOSE_EVERY=0 "ib_write_bw -c UC -n 200 $options" 0 0
    holds client/out '.results[0].confirmed == false and ([.findings[].kind] | index("unconfirmed"))'
    [[ ! -s client/err ]]
  done
  over FAKE_LOSE_EVERY=0 'ib_write_bw -c UC -n 200 --require bandwidth>1Mbit/s' 0 1
  grep -q 'nothing confirms what arrived' client/err
}

@test "plain UC writes fail if their path dies, however short the run" {
  for options in '' '-b' '-q 3' '--threads 2 -q 2' '-s 1 -n 5' '--buffer-size 1M -s 64' '--use-null-mr'; do
    over FAKE_LOSE_AFTER=1 "ib_write_bw -c UC $options" 1 1
  done
  over FAKE_LOSE_AFTER=150 'ib_write_bw -c UC -n 200 --buffer-size 1M -s 64' 1 1
  grep -q 'the path of 1 queue pair was dead when the run ended' client/err
  result client .partial
  over FAKE_LOSE_EVERY=2 'ib_write_bw -c UC -n 200 -q 3 -b' 0 0
}

@test "the poison leaves no trace in the target's file" {
  head -c 65536 /dev/zero >server/buffer
  echo 0x11111111 >client/payload
  pair 'ib_write_bw --mmap buffer' 'ib_write_bw -c UC -s 64 -D 0.1 --payload_file_path payload'
  expect_statuses 0 0
  od -An -v -tx1 -w4096 server/buffer | grep -qE '^( 11){4096}$'

  head -c 65536 /dev/zero >server/buffer
  start_server ib_write_bw -d soft0 --mmap buffer
  start_client ib_write_bw -d soft0 -c UC -s 64 -D 60 --rate_limit 100 --rate_units p --payload_file_path payload
  await_text client/out '#bytes'
  kill -INT "$client"
  expect_statuses 1 130
  # The places that were not written hold random bytes, and only poison would be the same in two.
  [[ -z $(od -An -v -tx8 -w8 server/buffer | sort | uniq -d | tr -d ' 01\n') ]]
}

# endless 'FAULT' 'OPTIONS': it returns after the first period.
endless() {
  rm -f client/last
  start_pair ib "${2%% *}" "$1 $2 --run_infinitely --rate_limit 2000 --rate_units p --save last"
  await_text client/last '"status"'
}
interrupt() { kill -INT "$(pgrep -P "$client")" && expect_statuses "$@"; }

@test "each period of an endless unreliable stream counts its loss exactly" {
  endless FAKE_LOSE_EVERY=100 'ib_send_bw -c UD -D 0.5 --format json'
  interrupt 1 1
  head -n 1 client/out >first
  holds first '.status == "failed" and (.results[0] | .confirmed and .lost == (.offered_messages / 100 | floor))'
  endless FAKE_LOSE_EVERY=100 'ib_send_bw -c UD -D 0.5 --require lost<=2%'
  interrupt 0 0
  for line in 'ib_send_bw -c UD -b' 'ib_write_bw -c UC' 'ib_write_bw -c UC -b --threads 2'; do
    endless FAKE_LOSE_EVERY=0 "$line -D 0.2"
    interrupt 0 0
  done
}

@test "so does the period that an interrupt cuts short" {
  for line in 'ib_send_bw -c UD' 'ib_write_bw -c UC'; do
    endless FAKE_LOSE_AFTER=4400 "$line -D 2"
    holds client/last '.status == "complete"'
    await grep -q reason=injected client/log
    sleep 0.8
    interrupt 1 1
  done
}

@test "a rate limit holds across rounds" {
  began=$SECONDS
  loopback 'ib_write_bw -D 0.1 --repeat 2 --rate_limit 0.4 --rate_units p' '.results | length == 2'
  ((SECONDS - began >= 2))
  pair 'ib_write_bw --rate_limit 1' 'ib_write_bw -n 50'
  expect_statuses 0 0
  grep -q 'rate_limit has no effect on this side' server/err
}

@test "our own receiver causes no loss, however shallow its queue" {
  for line in '-D 0.3 --rate_limit 50' '-n 3000' '-n 3000 -b -q 3' '-n 3200 -l 16' '-n 3000 --use-srq -q 2' '-n 300 -e'; do
    loopback "ib_send_bw -c UD -r 16 $line" '.results[0].lost == 0' 'receive credits'
  done
  grep -q 'give the receiver a deeper queue' client/err
  loopback 'ib_send_bw -c UD -s 64 -n 2e5' '.results[0].lost == 0'
}

@test "one slow device of two fails, and is named" {
  both='ib_write_bw -d mlx5_0,mlx5_1 -s 4K -D 0.5'
  export FAKE_DEVICES=2
  start_pair ib "$both" "FAKE_SLOW_LID=3 $both --format json"
  expect_statuses 1 1
  grep -q "mlx5_1 carried under half of mlx5_0's share" client/err
  result client '[.devices[].name] == ["mlx5_0", "mlx5_1"] and .devices[1].messages_per_second <= 501 and .threads[1].device == "mlx5_1"'
  succeeds ib "$both" "$both --rate_limit 400 --rate_units p --format json"
  result client '.offered_rate == 400 and [.threads[].offered_rate] == [200, 200]'
}

@test "a reversed run under --loopback has its row" {
  for line in ib_read_lat ib_atomic_lat 'ib_send_lat --load 10k'; do
    loopback "$line --reversed -n 100" '.results[0].latency_ns.p50 > 0'
  done
  pair 'ib_read_lat --save result' 'ib_read_lat --reversed -n 100 --save result'
  expect_statuses 0 0
  cat {client,server}/result >both
  perftest compare both both
}

@test "perftest serve sends no unreliable stream to an address that has not answered" {
  start_pair ib 'FAKE_LOSE_AFTER=0 perftest serve --timeout 1' 'ib_send_bw -c UD --reversed -D 2'
  finish "$client" || true
  await_text client/err 'did not answer a probe'
  [[ $(grep -c reason=injected server/log) == 32 ]]
  kill -TERM "$server"
  finish "$server"
  start_pair ib 'perftest serve' 'ib_send_lat -c UC -n 20 --reversed'
  finish "$client"
  start_client "${words[@]:0:5}" ib_read_lat --reversed
  await_text client/err 'no figures'
  kill -TERM "$server"
  finish "$server"
}

# with_stalled_receiver 'FAULT' STATUS: the server stands still from early on until after the end.
with_stalled_receiver() {
  local receiver
  start_pair ib 'ib_send_bw' "$1 ib_send_bw -c UC -D 1.5 -s 64 --interval 0.1 --save result"
  await_text client/out 'at  *0.20 s'
  receiver=$(pgrep -P "$server" ib_send_bw)
  kill -STOP "$receiver"
  sleep 2
  kill -CONT "$receiver"
  expect_statuses "$2" "$2"
}

@test "a stalled receiver does not hide a path that has died, and is no dead path itself" {
  with_stalled_receiver FAKE_LOSE_AFTER=100000 1
  grep -q 'nothing got through after 0\.' client/err
  with_stalled_receiver FAKE_LOSE_EVERY=1000 0
  holds client/result '.results[0] | .lost > 0 and .stopped_at_seconds == null'
}
