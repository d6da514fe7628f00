# shellcheck shell=bash disable=SC2154
# The part of release-check that fuzzes our parsers, side by side for $FUZZ_SECONDS. What it finds is left
# in build/release.
source tests/support/captures.bash
source tests/support/ports.bash

builds_fuzzers() {
  local target flags=(-O1 -g1 '-fsanitize=address,undefined' -fno-sanitize-recover=all)
  configured fuzz CXX=clang++ CXXFLAGS="${flags[*]} -fsanitize=fuzzer-no-link" --without-mlx5 --without-efa --without-mpi
  make -j"$(nproc)" core-objects
  for target in protocols command_line frames; do
    clang++ -std=c++20 "${flags[@]}" -fsanitize=fuzzer -I"$top/src" -I"$top/tests" -DHAVE_MLX5=0 -DHAVE_EFA=0 \
      "$top/tests/fuzz/$target.cpp" units/.libs/*.o -o "$target" \
      -libverbs -lrdmacm -libumad -lhwloc -lnl-route-3 -lnl-3 -lboost_program_options -lfmt
  done
}

seed_ours() {
  local line number=0
  for line in ib_send_lat 'ib_send_bw -b -q 2 -c UD -n 50' 'ib_atomic_bw -D 0.1 -A CMP_AND_SWAP' 'ib_write_bw -a -n 5'; do
    read -ra line <<<"$top/build/bin/$line -d soft0 -p $(free_port)"
    "${line[@]}" &
    LD_PRELOAD=$top/build/default/tests/.libs/tripwire.so TRIPWIRE_LOG=$1/$((++number)) "${line[@]}" 127.0.0.1
    wait $!
  done
}

seed_perftests() {
  local capture
  for capture in tests/samples/*.wire.txt; do
    entries "$capture" | sed -n 's/^C //p' | tr -d '\n' | tr a-f A-F | basenc --base16 --decode >"$1/${capture##*/}"
  done
}

seed_lines() {
  { grep -v '^#' tests/samples/command-lines.txt && echo 'serve --allow 192.0.2.0/24,::1 --max-memory 1G -x eth0'; } |
    awk -v folder="$1" '{ printf "%s", $0 >(folder "/" NR) }'
}

# fuzzes TARGET NAME SEEDER
fuzzes() {
  local corpus=$work/corpus-$2
  mkdir "$corpus"
  "$3" "$corpus"
  SEEDS=$corpus "$work/fuzz/$1" "$corpus" -max_total_time="${FUZZ_SECONDS:-600}" -max_len=8192 \
    -timeout=10 -rss_limit_mb=1024 -artifact_prefix="$logs/$2-" 2>&1 | sed "s/^Done /# figure: $2: /"
}

check_fuzz() {
  step "the fuzzers build" builds_fuzzers
  step "fuzz our protocol" fuzzes protocols ours seed_ours &
  step "fuzz perftest's protocol" fuzzes protocols perftest seed_perftests &
  step "fuzz the command line" fuzzes command_line lines seed_lines &
  step "fuzz received frames" fuzzes frames frames true &
  wait
}
