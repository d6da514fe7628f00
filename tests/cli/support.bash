# shellcheck shell=bash disable=SC2034
# $TOOLS is the folder of the executables under test, and $NULLVERBS the mock library.
bats_require_minimum_version 1.5.0
load ../support/ports.bash

all_tools=(ib_{send,write,read,atomic}_{lat,bw})
loopback_script=$BATS_TEST_DIRNAME/../../src/scripts/run_perftest_loopback

setup() { enter_folders; }

enter_folders() {
  helpers=()
  PATH=$TOOLS:$PATH
  cd "$BATS_TEST_TMPDIR" || return
  mkdir server client
  port=$(free_port)
}

teardown() {
  local process
  for process in ${server:-} ${client:-} "${helpers[@]}"; do
    kill -KILL "$process" 2>/dev/null || true
  done
  # shellcheck disable=SC2154
  rm -f "${litter[@]}"
  tail -n 5 ./*/out ./*/err 2>/dev/null | cut -c -3000
}

# Each side runs in its own folder, with its output in out and err there.
launch_server() {
  rm -f server/{out,err}
  (cd server && exec "$@" >out 2>err 3>&-) &
  server=$!
}

launch_client() {
  rm -f client/{out,err}
  (cd client && exec "$@" >out 2>err 3>&-) &
  client=$!
}

start_server() {
  launch_server "$@" -p "$port"
  await_listener "$port" "$server"
}

start_client() { launch_client "$@" -p "$port" 127.0.0.1; }

# finish PROCESS: gives its status, and kills it if it takes half a minute.
finish() {
  timeout 30 tail --pid="$1" --sleep-interval=0.02 -f /dev/null || kill -KILL "$1"
  wait "$1"
}

# expect_statuses SERVER CLIENT
expect_statuses() {
  local server_status=0 client_status=0
  finish "$client" || client_status=$?
  finish "$server" || server_status=$?
  server='' client=''
  echo "the server exited $server_status and the client $client_status"
  ((server_status == $1 && client_status == $2))
}

# pair 'SERVER LINE' 'CLIENT LINE': starts both on soft0.
pair() {
  local line
  read -ra line <<<"$1"
  start_server "${line[@]}" -d soft0
  read -ra line <<<"$2"
  start_client "${line[@]}" -d soft0
}

# is_quiet FILE [PATTERN]: it has no other lines. On a busy machine, any rate limit may go unmet.
is_quiet() { ! grep -vE "the rate limit offered${2:+|$2}" "$1"; }

# loopback 'LINE' JQ-CONDITION [PATTERN]: a good run whose document meets the condition, and whose
# stderr has only lines with the pattern.
loopback() {
  local line
  read -ra line <<<"$1"
  echo "$1"
  timeout 60 "${line[@]}" -d soft0 --loopback --format json >client/out 2>client/err
  is_quiet client/err "${3:-}"
  holds client/out ".status == \"complete\" and ($2)"
}

holds() { jq -e "$2" "$1" >/dev/null; }

# ends SIDE STATUS
ends() {
  local code=0
  finish "${!1}" || code=$?
  printf -v "$1" ''
  echo "the $1 exited $code"
  ((code == $2))
}

# result SIDE JQ-CONDITION: on its first row.
result() { holds "$1/out" ".results[0] | $2"; }

# await COMMAND...: until it succeeds.
await() {
  local tries
  for ((tries = 0; tries < 1500; tries++)); do
    "$@" && return
    sleep 0.02
  done
  false
}

# await_text FILE PATTERN
await_text() { await grep -qs "$2" "$1"; }

# The lines of a table that are results.
rows() { grep -cE '^ [0-9]+ +[0-9]+ +[0-9]+\.[0-9]' "$1" || true; }

# An uninstalled tool is libtool's script, which runs the real one from .libs.
real_program() { if [[ -d $TOOLS/.libs ]]; then echo "$TOOLS/.libs/$1"; else echo "$TOOLS/$1"; fi; }
core_library() { find "$TOOLS/.libs" "$TOOLS/../lib" -name libperftest-core.so -print -quit 2>/dev/null; }

# refuses_line 'LINE' TEXT
# shellcheck disable=SC2154
refuses_line() {
  local line
  read -ra line <<<"$1"
  run -1 "${line[@]}" -d soft0 --loopback
  echo "$1: $output"
  [[ $output == *"$2"* ]]
}
