#!/usr/bin/env bats
# run_perftest_loopback and run_perftest_multi_devices.
# shellcheck disable=SC2154,SC2016
load support

multi=$BATS_TEST_DIRNAME/../../src/scripts/run_perftest_multi_devices
core=$(awk '/Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)

@test "run_perftest_loopback runs both ends, each on its core" {
  "$loopback_script" "$core" "$core" ib_write_bw -d soft0 -p "$port" -n 50 --format json >client/out
  jq -es "length == 2 and all(.[]; .status == \"complete\" and .machines.local.cpus == \"$core\")" client/out
  run -3 "$loopback_script" 0 1
}

@test "it returns a failure of either end, and leaves no server waiting" {
  run -5 "$loopback_script" "$core" "$core" sh -c '[ "$1" ] || { sleep 1.5; exit 5; }' sh
  run -6 "$loopback_script" "$core" "$core" sh -c '[ -z "$1" ] || exit 6; exec sleep 600' sh
  run -1 "$loopback_script" "$core" "$core" ib_write_bw -d absent
}

@test "run_perftest_multi_devices gives each run its own arguments, as text" {
  run -0 "$multi" -d 'a,$(false)' -C 'echo "two words"' -c "$core,$core" -i 1,2 -x 3,4 -r 'far;away'
  diff <(LC_ALL=C sort <<<"$output") - <<'END'
two words -d $(false) -p 15001 -i 2 -x 4 far;away
two words -d a -p 15000 -i 1 -x 3 far;away
END
}

@test "it waits for every run, and returns a failure of any" {
  run -7 "$multi" --devices a,b --cmd "sh -c '[ \$1 = b ] || { sleep 0.3; exit 7; }'"
  [[ $output == *'the run on a exited with status 7' ]]
  run -1 "$multi" -d a,b -C true -i 1
  [[ $output == *'1 entries for 2 devices' ]]
  run -1 "$multi" -C true
  run -0 "$multi" --help
}
