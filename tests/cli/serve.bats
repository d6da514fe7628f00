#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2030,SC2031
# perftest serve.
load support

serve() { start_server perftest serve -d soft0 "$@"; }
asks() { timeout 60 "$@" -d soft0 -p "$port" 127.0.0.1; }

# refused PATTERN LINE...
refused() {
  run -1 --separate-stderr asks "${@:2}"
  [[ $stderr =~ $1 ]]
}

has_logged() { [[ $(grep -c "$2" server/out) == "$1" ]]; }

@test "it answers every tool in turn, and logs a line for each" {
  serve
  for line in "${all_tools[@]}" 'ib_send_bw -b -q 2 -c UD -n 50' 'ib_write_bw --reversed' 'ib_read_lat -a -n 5'; do
    # shellcheck disable=SC2086
    asks $line --format json >client/out
    holds client/out '.status == "complete"'
  done
  await has_logged 11 ': complete'
  grep -qE '^[0-9T:-]{19}Z 127.0.0.1 ib_send_bw UD size=4096 qps=2: complete \([0-9.]+ s\)$' server/out
  kill -TERM "$server"
  finish "$server"
  [[ ! -s server/err ]]
}

@test "each limit is named to the client, and the server goes on" {
  serve --max-qps 4 --max-memory 8M --max-duration 2
  refused 'needs 5 queue pairs: this server allows 4.*--max-qps' ib_write_bw -q 5
  refused 'this server allows 8 MiB.*--max-memory' ib_write_bw -s 8M
  refused 'needs 3 s: this server allows 2 s.*--max-duration' ib_write_bw -D 3
  refused 'takes no --run_infinitely' ib_write_bw --run_infinitely
  refused 'outlasted the 2 s' ib_read_lat -n 4e9 --latency_gap 1000
  asks ib_write_bw -q 4 >client/out
}

@test "its shared receive queue is deep enough for the client's queue pairs" {
  serve
  asks ib_send_bw --use-srq -q 600 -r 1024 -s 8 -n 5 >client/out
}

@test "a busy server says so, and more clients may be allowed" {
  for most in 1 2; do
    serve --max-clients "$most"
    start_client ib_read_lat -d soft0 -D 100 --latency_gap 1000
    await_text client/out '#bytes'
    if ((most == 1)); then refused 'busy: it runs one test at once' ib_read_lat; else asks ib_read_lat >out; fi
    kill -TERM "$server"
    expect_statuses 0 1
    grep -q 'the server stopped: interrupted by SIGTERM' client/err
  done
}

@test "with no list it listens on loopback alone" {
  serve
  grep -q " 0100007F:$(printf %04X "$port") 0*:0000 0A" /proc/net/tcp
  run -1 perftest serve -d soft0 --bind_source_ip 0.0.0.0
  [[ $output == *'needs --allow'* ]]
}

@test "only addresses on the list are served" {
  serve --bind_source_ip 127.0.0.1 --allow 127.0.1.0/24 --allow 127.0.0.9,127.0.0.10
  refused 'may not --allow this address' ib_read_lat --bind_source_ip 127.0.0.8
  await_text server/out '127.0.0.8 refused'
  for source in 127.0.1.7 127.0.0.10; do asks ib_read_lat --bind_source_ip "$source" >client/out; done
}

@test "a client reads only zeros, and its local options stay its own" {
  serve
  head -c 8192 /dev/urandom >buffer
  asks ib_read_lat -s 4096 --mmap buffer --save result.json >client/out
  cmp -n 4096 buffer /dev/zero
  [[ $(find server -mindepth 1 -printf '%f\n' | sort | xargs) == 'err out' ]]
}

# says JSON: as our dialect's first message.
says() {
  exec 5<>"/dev/tcp/127.0.0.1/$port"
  printf "6.29\\0perftest-ng\\0\\0\\0\\$(printf %o ${#1})%s" "$1" >&5
  timeout 30 cat <&5 >answer || true
}

@test "a client that names something local, or is upstream perftest, is refused" {
  serve
  rest='"version":2,"mtu_bytes":256,"max_message_bytes":256,"outstanding_reads":1,"dc_outstanding_reads":1,"page_bytes":4096,"cache_line_bytes":64,"machine":{}'
  for option in save mmap ib-dev; do
    says "{\"type\":\"hello\",\"tool\":\"ib_read_bw\",\"options\":{\"$option\":\"x\"},$rest}"
    grep -aq "the server cannot do --$option x" answer
  done
  says "{\"type\":\"hello\",\"tool\":\"raw_ethernet_fs_rate\",\"options\":{},$rest}"
  grep -aq 'has no test' answer
  printf '6.06\0\0\0\0\0\0\0\0\0\0\0\0' >"/dev/tcp/127.0.0.1/$port"
  await has_logged 5 ': failed: '
  [[ ! -e server/x ]]
}

@test "a short soak leaves it as it began" {
  "$BATS_TEST_DIRNAME/../support/soak" "$TOOLS" 30 3>&-
}
