#!/usr/bin/env bats
# For any tool, mode and fault, a run either fails or has the figures that the injector counted. With
# no fault it passes, also beside the other files' tests. $SEED and $CASES try other cases.
# shellcheck disable=SC2154,SC2317,SC2030,SC2031
load frames
load adapter

cases=${CASES:-14}

setup() {
  enter_folders
  RANDOM=${SEED:-15}
}

# pick NAME CHOICE...: not in a subshell, which would seed $RANDOM anew.
pick() { printf -v "$1" %s "${@:RANDOM % ($# - 1) + 2:1}"; }

# Sets $passed if both sides exit 0. A run that fails must at least have started.
conclude() {
  passed=yes
  finish "$client" || passed=''
  finish "$server" || passed=''
  server='' client=''
  holds client/out '.device != null and .clock != null'
}

# tells_truth SIDE FAULT DROPPED: of a run that passed.
tells_truth() {
  [[ $2 != *dies* ]] || ((${3} < 8))
  holds "$1/out" "[.results[] | select(.confirmed)] as \$rows | (\$rows | map(.lost) | add // 0) as \$lost |
    if \$rows == [] then any(.findings[]; .kind == \"unconfirmed\") elif \$rows[-1].overload_test then \$lost >= $3
    else \$lost - (\$rows | map(.dropped_by_receiver // 0) | add) == $3 end"
  if holds "$1/out" 'any(.results[]; .lost > 0)'; then
    grep -qE 'lost [0-9]+ of' "$1/err"
    [[ -n $limit ]] || holds "$1/out" 'all(.results[]; .lost == (.dropped_by_receiver // 0) or .overload_test)'
  fi
  # No rate stands for more messages than arrived, and none is above its limit.
  holds "$1/out" 'all(.results[] | select(.bits_per_second and .confirmed);
    .messages_per_second * .seconds < (.offered_messages - .lost) * 1.001 + 1)'
  [[ $mode != *rate_limit* || ${extra:-} == -b ]] || holds client/out 'all(.results[]; .messages_per_second < 3150)'
}

# Both ends stop for a while, if they are still there. That may cost requests, but no figure's truth.
stall() {
  local ends
  sleep 0.2
  mapfile -t ends < <(pgrep -P "$server,$client")
  kill -STOP "${ends[@]}" 2>/dev/null || true
  sleep 0.3
  kill -CONT "${ends[@]}" 2>/dev/null || true
}

@test "the verbs tools" {
  needs_fixture
  for ((number = 0; number < cases; number++)); do
    pick tool 'ib_send_bw -c UD' 'ib_send_bw -c UC' 'ib_write_bw -c UC' 'ib_write_bw -c UC --write_with_imm' 'ib_send_lat -c UD' \
      'ib_write_lat -c UC' 'ib_read_bw -c RC' 'ib_send_lat -c RC'
    if [[ $tool == *_bw* ]]; then
      pick mode '-n 600' '-n 20000' '-D 0.6' '-D 0.6 --rate_limit 3000 --rate_units p' '-n 600 --verify'
      pick extra '' -b '-q 3' '-l 4' '--repeat 2' '--threads 2'
    else
      pick mode '-n 230' '-n 600 --load 2000' '-D 0.5 --load 1000' '-n 230 --verify'
      extra=''
    fi
    pick fault healthy=1 healthy=1 stalls=1 "FAKE_LOSE_EVERY=$((70 + RANDOM % 100))" "dies=1 FAKE_LOSE_AFTER=$((200 + RANDOM % 20))" 'dies=1 FAKE_LOSE_AFTER=0'
    pick limit '' '--require lost<=100%'
    # Plain writes are not counted, so no limit on their loss can be met.
    if [[ $tool == 'ib_write_bw -c UC' && $mode != *verify ]]; then limit=''; fi
    # A short run that allows any loss cannot tell a dead path from its last messages' loss.
    [[ $fault != dies* || $mode == -D* ]] || limit=''

    start_pair ib "${tool%% *} --timeout 2" "$fault $tool -s 64 $mode $extra $limit --timeout 2 --format json"
    [[ $fault != stalls* ]] || stall
    conclude
    [[ $fault != healthy* || $passed ]]
    [[ -z $passed ]] || tells_truth client "$fault" "$(grep -c reason=injected client/log)"
  done
}

@test "the raw Ethernet tools" {
  make_switch
  for ((number = 0; number < cases; number++)); do
    pick mode 'bw -n 2000' 'bw -D 0.4' 'bw -D 0.4 --rate_limit 3000 --rate_units p' 'lat -n 400' 'lat -n 600 --load 2000' 'burst_lat -n 800'
    pick flows 1 4 9
    pick fault healthy healthy "mod $((100 + RANDOM % 100)) == 50" "mod 1000000000 >= $((100 + RANDOM % 200)) comment dies" \
      "mod 1000000000 10-$((11 + RANDOM % 4))" 'mod 1000000000 >= 5 comment one flow dies'
    pick limit '' '--require lost<=100%'
    match="numgen inc ${fault% comment*}"
    [[ $fault != healthy ]] || match="numgen inc mod 1000000000 == 999999999"
    [[ $fault != *flow* ]] || match="udp sport 5000 $match"
    switch_does "iifname near-port $match counter drop"

    line="raw_ethernet_$mode $udp --flows $flows --timeout 1.5 --format json"
    echo "$line $limit, $fault"
    serve "$line $([[ $mode == *load* || $mode == burst* ]] || echo "$limit")"
    call "$line $([[ $mode == bw* ]] || echo "$limit")"
    conclude
    [[ $fault != healthy || $passed ]]
    [[ -z $passed ]] || tells_truth "$([[ $mode == bw* ]] && echo server || echo client)" "$fault" "$(dropped)"
  done
}
