#!/usr/bin/env bats
# The project's own checks must be able to fail.
# shellcheck disable=SC2016
load support

top=$BATS_TEST_DIRNAME/../..

@test "the folder order refuses an include from above" {
  mkdir -p src/util src/run
  echo '#include "util/error.h"' >src/run/run.cpp
  "$top/scripts/check-folder-order" src
  echo '#include "run/run.h"' >src/util/error.cpp
  run ! "$top/scripts/check-folder-order" src
  [[ $output == *'util/ may not include run/'* ]]
  rm src/util/error.cpp
  mkdir src/engine
  echo '#include "control/tcp.h"' >src/engine/loop.cpp
  echo '#include <infiniband/verbs.h>' >src/engine/queue.h
  run ! "$top/scripts/check-folder-order" src
  [[ $output == *'engine/ may not include control/'*'may not include a verbs or libfabric header'* ]]
}

# slip LINE...: src/util/slip.cpp is refused.
slip() {
  printf '%s\n' "$@" >src/util/slip.cpp
  run -1 "$top/scripts/check-includes" src
}

@test "the check of includes refuses what only some versions of a library compile" {
  mkdir -p src/util
  printf '%s\n' '#include <cstdint>' '#include "util/own.h"' >src/util/own.h
  printf '%s\n' '#include <fmt/format.h>' '#include "util/own.h"' \
    'std::uint8_t a = fmt::format("std::array");  // not fmt::join' >src/util/good.cpp
  "$top/scripts/check-includes" src

  slip '#include <fmt/core.h>'
  [[ $output == 'src/util/slip.cpp:1: <fmt/core.h> differs'* ]]
  slip '#include <fmt/format.h>' 'auto a = fmt::format("{}", fmt::join(b, ","));'
  [[ $output == 'src/util/slip.cpp:2: fmt::join needs <fmt/ranges.h>' ]]
  slip '#include <fmt/format.h>' 'auto a = fmt::format("{:%F}", now);'
  [[ $output == *'needs <fmt/chrono.h>' ]]
  slip '#include <fmt/format.h>' 'fmt::println("new in fmt 10");'
  [[ $output == *'fmt::println is not known'* ]]
  slip '#include "util/own.h"' 'std::ranges::sort(a);'
  [[ $output == *'needs <algorithm>' ]]
}

tally() { TALLY=$PWD/tally CI=$1 bash -c ": >tally; source '$top/scripts/lib/tally.sh'; $2; end_tally"; }

@test "the tally counts a crash, a silent runner and, in CI, a skip as failures" {
  run -0 tally '' "counted a printf 'ok 1\nok 2 # skip why\n'"
  [[ ${lines[-1]} == '1 passed, 0 failed, 1 skipped' ]]
  run -1 tally true "counted a printf 'ok 1\nok 2 # skip why\n'"
  run -1 tally '' "counted a sh -c 'echo ok 1; exit 3'"
  run -1 tally '' 'counted a true'
}

# installs_without NAME SET...: with a mock of dnf that offers every package but that one.
installs_without() {
  mkdir -p mocks
  ln -sf "$(command -v cat)" mocks
  PATH=$PWD/mocks ABSENT=$1 "$BASH" -c 'source "$0"
    as_root() { "$@"; }
    dnf() { [[ ${*: -1} == "$ABSENT" ]] || echo "dnf $*"; }
    install_packages "$@"' "$top/scripts/lib/packages.sh" "${@:2}"
}

@test "a package that the system lacks stops only a build that needs it" {
  run -0 installs_without pocl build test
  [[ ${lines[0]} == 'Going on without pocl'* && ${lines[-1]} == 'dnf -q -y install '*fmt-devel* ]]
  [[ ${lines[-1]} != *pocl* ]]
  run -1 installs_without fmt-devel build test
  [[ $output == *'needs fmt-devel'*EPEL* && $output != *'dnf -q -y install'* ]]
}
