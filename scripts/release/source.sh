# shellcheck shell=bash disable=SC2154
# The parts of release-check that build from source.

# configured NAME [ARGUMENT...]: enters a new build folder for the unpacked tarball.
configured() {
  mkdir "$work/$1"
  cd "$work/$1" || return
  "../$release/configure" "${@:2}"
}

# It covers a build outside the sources, DESTDIR, uninstall and make check. The flags must reach
# every compilation and link.
distcheck_as_nobody() {
  mkdir "$work/distcheck"
  tar -xf "$tarball" -C "$work/distcheck" --strip-components 1
  chown -R nobody "$work/distcheck"
  cd "$work/distcheck" || return
  # shellcheck disable=SC2016
  unshare --net sh -c 'ip link set lo up && exec "$@"' - \
    setpriv --reuid nobody --regid nogroup --clear-groups env HOME="$PWD" \
    CXXFLAGS='-O2 -flto=auto' LDFLAGS='-flto=auto' \
    sh -c './configure && make -j"$(nproc)" distcheck DISTCHECK_CONFIGURE_FLAGS=--enable-tests'
}
check_distcheck() { step "make distcheck with LTO, and no root or network" distcheck_as_nobody; }

outlives_its_clone() {
  git clone "file://$top" "$work/clone"
  cd "$work/clone" || return
  ./autogen.sh
  ./configure --prefix="$work/prefix" --without-mlx5 --without-efa --without-mpi --without-zshcompletiondir \
    CXXFLAGS=-O1 LDFLAGS=-Wl,-z,now
  make -j"$(nproc)" install
  cd / && rm -rf "$work/clone"
  measures_soft0 "$work/prefix/bin/ib_send_lat"
  readelf -d "$work"/prefix/lib/*/*.so >"$work/dynamic"
  grep -q NOW "$work/dynamic"
  [[ $(grep -cE 'mlx5|efa' "$work/dynamic") == 0 && ! -e $work/prefix/share/zsh ]]
}
check_clone() { step "a clone without the optional parts, installed and deleted" outlives_its_clone; }

passes_with_clang() {
  configured clang --enable-tests --with-mpi MPICC=mpicc.mpich CC=clang CXX=clang++ CXXFLAGS='-O1 -Werror'
  make -j"$(nproc)" tests/unit-tests tests/device-tests perftest-cluster
  tests/unit-tests
  tests/device-tests
  mpirun.mpich -n 3 ./perftest-cluster -- ib_send_lat -d soft0 -n 50 | grep ^Pass
}
check_clang() { step "clang builds it with MPICH, and the tests pass" passes_with_clang; }

passes_on_aarch64() {
  local root=$work/arm64 triplet=aarch64-linux-gnu name libraries=()
  for name in $(packages_for build) $(packages_for optional) $(packages_for test); do
    [[ $name == *mpi* || ($name != lib*-dev:* && $name != nlohmann*) ]] || libraries+=("${name%:*}")
  done
  mmdebstrap --variant=extract --architectures=arm64 --include="${libraries[*]} libstdc++6" \
    "$(debian_suite)" "$root"
  local folders=("$root/usr/lib/$triplet" "$root/lib/$triplet")
  # The compiler has its own C library. This one's linker scripts name the host's folders.
  rm -f "${folders[0]}"/{lib{c,m}.{so,a},libc_nonshared.a,*crt*.o}
  configured cross --host=$triplet --enable-tests --without-mpi CXXFLAGS='-O1 -Wno-psabi' \
    CPPFLAGS="-idirafter $root/usr/include -idirafter $root/usr/include/$triplet" \
    LDFLAGS="-L${folders[0]} -Wl,-rpath-link,${folders[0]}:${folders[1]}"
  make -j"$(nproc)" tests/unit-tests install DESTDIR="$PWD/staged"
  [[ -s staged/usr/local/share/man/man1/ib_send_lat.1 && ! -e write-manual ]]
  local emulated=(qemu-aarch64 -L "$root" -E "LD_LIBRARY_PATH=$PWD/.libs")
  "${emulated[@]}" tests/.libs/unit-tests
  measures_soft0 "${emulated[@]}" .libs/ib_send_lat
}
check_cross() { step "a cross build for aarch64, under qemu-user" passes_on_aarch64; }

# A report ends the process with a status that no test expects. The device tests are left out: their
# two ends map one page at two addresses, between which it cannot follow a lock.
has_no_races() {
  configured races --enable-tests --prefix="$work/races/installed" CXXFLAGS='-O1 -g1 -fsanitize=thread'
  make -j"$(nproc)" install mocks tests/faulty-device
  export TSAN_OPTIONS="halt_on_error=1 exitcode=99 log_path=$logs/race"
  rm -f "$logs"/race.*
  TOOLS=$PWD/installed/bin NULLVERBS=$PWD/tests/.libs/nullverbs.so \
    bats "$top"/tests/cli/{study,tools}.bats
  ! compgen -G "$logs/race.*"
}
check_races() { step "ThreadSanitizer finds no race" has_no_races; }
