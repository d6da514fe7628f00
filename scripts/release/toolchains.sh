# shellcheck shell=bash disable=SC2154,SC2034
# The parts of release-check that build with the oldest and the newest compiler and libraries, which
# come from conda-forge. Its compilers have their own C library and never look in /usr/include.

# These are about Ubuntu 22.04's and RHEL 9's. Ubuntu has rdma-core 39, but conda-forge has nothing
# between 28, which we cannot use, and 53. OLDEST_RDMA_CORE may name the prefix of an older one.
oldest_pins=(gxx_linux-64=11.4.0 fmt=8.1.1 boost-cpp=1.74.0 rdma-core=53.0 libhwloc=2.4.1
  nlohmann_json=3.10.5 gmock=1.11.0 openmpi=4.1.2 sysroot_linux-64=2.34)
newest_pins=(gxx_linux-64=15.2.0 fmt=12.2.0 libboost-devel=1.91.0 rdma-core=65.0 libhwloc=2.13.0
  nlohmann_json=3.12.0 gmock=1.17.0 openmpi=5.0.10 sysroot_linux-64=2.34)

# The functions below read these, which check_toolchain sets:
#   toolchain  the name of the set, and of its build folder
#   pins       its packages
#   pinned     the prefix that holds them
#   verbs      the prefix that holds rdma-core

# pin_of PATTERN: the version of the package that matches.
pin_of() { printf '%s\n' "${pins[@]}" | sed -n "s/^[^=]*$1[^=]*=//p"; }

installs_pins() {
  if ! command -v micromamba; then
    echo "This part needs micromamba in PATH, to install its compiler and libraries from conda-forge."
    return 1
  fi
  local from=(--yes --prefix "$pinned" --override-channels --channel conda-forge)
  micromamba create "${from[@]}" "${pins[@]}"
  # Its package asks for one version of GoogleTest, but its library links none.
  micromamba install "${from[@]}" --no-deps rapidcheck=2023.4.13
}

# builds_with_pins CONFIGURE-ARGUMENT...
builds_with_pins() {
  local compiler=$pinned/bin/x86_64-conda-linux-gnu folders=$verbs/lib:$pinned/lib
  if command -v ccache; then compiler="ccache $compiler"; fi
  PATH=$pinned/bin:$PATH
  configured "$toolchain" --enable-tests --with-mlx5 --with-efa --with-mpi "$@" \
    CC="$compiler-gcc" CXX="$compiler-g++" CFLAGS='-O1 -Werror' CXXFLAGS='-O1 -Werror' \
    CPPFLAGS="-isystem $verbs/include -isystem $pinned/include -isystem $pinned/include/libnl3" \
    LDFLAGS="-L$verbs/lib -L$pinned/lib -Wl,-rpath,$folders -Wl,-rpath-link,$folders"
  make -j"$(nproc)" all test-programs
}

# What the compiler read, what it says of itself, and what the loader finds.
used_only_pins() {
  cd "$work/$toolchain" || return
  find . -name '*.P*o' -exec cat {} + | tr -s ' :' '\n' | sort -u >headers
  if grep '^/usr/' headers; then return 1; fi
  local name
  for name in "$pinned"/include/{fmt/format.h,boost/version.hpp,hwloc.h,nlohmann/json.hpp,mpi.h} \
    "$verbs"/include/infiniband/{verbs,mlx5dv,efadv}.h; do
    grep -xF "$name" headers
  done

  readelf -p .comment .libs/libperftest-core.so | grep -E "GCC: .*conda-forge.* $(pin_of gxx)"

  ldd .libs/libperftest-core.so .libs/perftest-cluster tests/.libs/unit-tests >libraries
  for name in "$pinned"/lib/lib{fmt.so."$(pin_of fmt | cut -d. -f1)",boost_program_options.so."$(pin_of boost)"} \
    "$pinned"/lib/lib{stdc++,hwloc,mpi,gtest,rapidcheck}.so "$verbs"/lib/lib{ibverbs,rdmacm,ibumad,mlx5,efa}.so; do
    grep -F "=> $name" libraries
  done
  name=$(realpath "$verbs/lib/libibverbs.so")
  echo "# figure: g++ $(pin_of gxx), fmt $(pin_of fmt), Boost $(pin_of boost), ${name##*/}"
}

# The unit, device and command-line tests. The last take mpirun from PATH.
passes_with_pins() {
  cd "$work/$toolchain" || return
  PATH=$pinned/bin:$PATH make --keep-going check VERBOSE=1
  grep -x ':test-result: PASS' tests/{unit,device}-tests.trs
}

# check_toolchain NAME RDMA-CORE-PREFIX CONFIGURE-ARGUMENT...: an empty prefix takes the pinned one.
check_toolchain() {
  local toolchain=$1 pinned=$work/$1-pins
  local verbs=${2:-$pinned}
  local -n pins=$1_pins
  step "the $toolchain toolchain installs" installs_pins
  [[ -e $pinned/lib/librapidcheck.so ]] || return 0
  step "the $toolchain toolchain builds it with -Werror" builds_with_pins "${@:3}"
  [[ -x $work/$toolchain/tests/unit-tests ]] || return 0
  step "the $toolchain toolchain alone was used" used_only_pins
  step "the $toolchain toolchain's build passes the tests" passes_with_pins
}

check_oldest() { check_toolchain oldest "${OLDEST_RDMA_CORE:-}"; }
check_newest() { check_toolchain newest '' --with-enhanced-reorder --with-processing-hints; }
