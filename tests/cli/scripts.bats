#!/usr/bin/env bats
# The project's own checks must be able to fail.
load support

top=$BATS_TEST_DIRNAME/../..

@test "the folder order refuses an include from above" {
  mkdir -p src/base src/run
  echo '#include "base/error.h"' >src/run/run.cpp
  "$top/scripts/check-folder-order" src
  echo '#include "run/run.h"' >src/base/error.cpp
  run ! "$top/scripts/check-folder-order" src
  [[ $output == *'base/ may not include run/'* ]]
}

tally() { TALLY=$PWD/tally CI=$1 bash -c ": >tally; source '$top/scripts/lib/tally.sh'; $2; end_tally"; }

@test "the tally counts a crash, a silent runner and, in CI, a skip as failures" {
  run -0 tally '' "counted a printf 'ok 1\nok 2 # skip why\n'"
  [[ ${lines[-1]} == '1 passed, 0 failed, 1 skipped' ]]
  run -1 tally true "counted a printf 'ok 1\nok 2 # skip why\n'"
  run -1 tally '' "counted a sh -c 'echo ok 1; exit 3'"
  run -1 tally '' 'counted a true'
}
