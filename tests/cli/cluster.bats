#!/usr/bin/env bats
# perftest cluster, under a real mpirun. The ranks take turns on few cores, so only a gross fault is
# ever judged by its figure.
# shellcheck disable=SC2154,SC2016
load support
load saved

tool=(-- ib_write_bw -d soft0 -s 64 -n 20)

setup() {
  enter_folders
  command -v mpirun >/dev/null || skip "this needs MPI"
  [[ -x $TOOLS/perftest-cluster || -x $TOOLS/perftest-cluster${MPI_SUFFIX:-} ]] || skip "this build has no MPI"
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_plm_rsh_agent=false
  # Open MPI 4 reads the first, and Open MPI 5 the second.
  export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  # An uninstalled perftest starts the real perftest-cluster, and not libtool's script for it.
  [[ ! -d $TOOLS/.libs ]] || export LD_LIBRARY_PATH=$TOOLS/.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  # MPI frees little at exit.
  export LSAN_OPTIONS=detect_leaks=0
}

launch() { timeout 120 mpirun --bind-to none "$@" </dev/null 3>&-; }

# ranks COUNT OPTION...
ranks() { launch -n "$1" perftest cluster --save result "${@:2}"; }

@test "every pattern runs with 2, 5 and 8 ranks" {
  for count in 2 5 8; do
    for pattern in "all-pairs $((count * (count - 1) / 2))" "ring $count" "bisection $(((count + 1) / 2))" {in,out}"cast $((count - 1))"; do
      ranks "$count" --pattern "${pattern% *}" "${tool[@]}" >client/out
      holds result ".status == \"complete\" and (.pairs | length == ${pattern#* } and all(.local and .bits_per_second > 0))"
      holds result "[.pairs[] | .client, .server] | unique | length == $count"
    done
  done
  [[ $(grep -c '(rank 0) .*bit/s$' client/out) == 7 && ! -e result.partial ]]
  grep -q 'Fairness: [01]\.' client/out
  ranks 3 --pattern incast "${tool[@]}" -D 0.3 -f 0 | grep '^Total: .*bit/s'
  fits_schema result
}

@test "ranks meet over libfabric, each on the domain of its place" {
  strict_fabric=${NULLVERBS%/*}/../strict/.libs
  [[ -e $strict_fabric/libfabric.so.1 ]] || skip "this build has no libfabric back end"
  ranks 3 -- ib_write_bw -d ofi:shm -s 64 -n 20 --verify
  holds result '.status == "complete" and (.pairs | length == 3 and all(.bits_per_second > 0))'
  LD_LIBRARY_PATH=$strict_fabric OMPI_MCA_mtl=^ofi OMPI_MCA_btl=^ofi ranks 2 -- ib_send_lat -d ofi:cxi/cxi0,ofi:cxi/cxi1 -n 20
  holds result '[.ranks[].device] == ["ofi:cxi/cxi0", "ofi:cxi/cxi1"]'
}

@test "a hub raises its limit on descriptors, and blames no pair if it cannot" {
  (ulimit -Sn 80 && ranks 8 --pattern incast "${tool[@]}")
  holds result '.status == "complete" and (.pairs | length == 7)'
  rm result
  hub=(prlimit --nofile=80 perftest cluster --pattern incast --save result "${tool[@]}")
  run -1 launch -n 1 "${hub[@]}" : -n 7 "${hub[@]:2}"
  [[ $output == *'rank 0 cannot meet 7 others at once: it may open 80 descriptors'* && $output != *Bad* && ! -e result ]]
}

@test "any verbs tool runs, on a sample of the rounds and on rails" {
  for name in "${all_tools[@]}"; do
    ranks 2 -- "$name" -d soft0 -n 20 --verify
    holds result '.pairs[0] | (.p50_ns // .bits_per_second) > 0'
  done
  ranks 6 --rails --rounds 2 -- ib_send_bw -d soft0,soft0 -n 20
  holds result '.pairs | length == 4 and all((.client - .server) % 2 == 0)'
}

@test "one slowed rank is named alone, with its direction" {
  judged=(perftest cluster --judge-local --tolerance 90 --bad-hosts bad --junit junit.xml --save result -- ib_write_bw -d soft0 -s 64 -n 40)
  run -1 launch -n 2 "${judged[@]}" : -n 1 "${judged[@]}" --rate_limit 100 --rate_units p --burst_size 1 : -n 2 "${judged[@]}"
  [[ $(<bad) == "$(uname -n)" ]]
  holds result '[.verdict[] | select(test("^(Bad|Suspect)"))] | length == 1 and (.[0] | test("^Bad endpoint: .*rank 2., sending: "))'
  junit_has junit.xml '5 1 0'
}

@test "a device that one rank lacks is that rank's result, and the rest go on" {
  line=(perftest cluster --save result --bad-hosts bad "${tool[@]}")
  run -1 launch -n 2 "${line[@]}" : -n 1 "${line[@]}" -d absent : -n 1 "${line[@]}"
  holds result '(.pairs | length == 3 and all(.reason == null)) and (.ranks[2].reason | test("absent"))'
  [[ $(grep -c '^Unusable: .* absent (rank 2)' <<<"$output") == 1 && -s bad ]]
}

@test "a pair that fails is a result, and a missed limit fails within one host too" {
  line=(perftest cluster --save result "${tool[@]}")
  run -1 launch -n 3 "${line[@]}" : -n 1 "${line[@]}" -s 128
  holds result '[.pairs[] | select(.retest | not)] | length == 6 and all((.reason == null) == (.client != 3 and .server != 3))'
  [[ $(grep -c '^Bad' <<<"$output") == 1 && $output == *'(rank 3), both ways: '*disagree* ]]
  run -1 ranks 2 "${tool[@]}" --require 'rate>1e6Mpps'
  [[ $output == *'Bad path: '*'is not met'* ]]
}

@test "a mistake is told once" {
  for words in '--patern ring -- ib_write_bw' '-- ib_write_bw -d absent' '--save /absent/file -- ib_write_bw -d soft0' '-- ib_write_bw -a'; do
    read -ra line <<<"$words"
    run -1 launch -n 3 perftest cluster "${line[@]}"
    [[ $(grep -c '^perftest cluster: ' <<<"$output") == 1 ]]
  done
  run -1 launch -n 1 perftest cluster "${tool[@]}"
  [[ $output == *'mpirun -n 64 --bind-to none perftest cluster -- ib_write_bw'* ]]
}

@test "a lost rank loses no finished round" {
  line=(perftest cluster --save ../result -- ib_write_bw -d soft0 -D 1 -f 0)
  launch_client timeout 60 mpirun --bind-to none -n 5 "${line[@]}" : -n 1 sh -c 'echo $$ >victim; exec "$@"' - "${line[@]}"
  await_text result.partial '"round":0'
  kill -KILL "$(<client/victim)"
  finish "$client" || true
  [[ ! -e result ]]
  perftest report result.partial
  grep -q 'did not finish' report.html
  (($(grep -c 'bit/s</title></rect>' report.html) >= 3))
}

@test "a frozen rank is named, and the finished rounds are saved" {
  line=(perftest cluster --save ../result --bad-hosts ../bad -- ib_write_bw -d soft0 -D 0.5 -f 0 --timeout 2)
  marked=(sh -c 'echo $$ >victim; exec "$@"' - "${line[@]}")
  freeze() {
    rm -f result result.partial
    launch_client timeout 25 mpirun --bind-to none "$@"
    await_text result.partial '"round":0'
    helpers+=("$(<client/victim)")
    kill -STOP "${helpers[-1]}"
    code=0 && finish "$client" || code=$?
    ((code != 0 && code != 124))
  }
  freeze -n 5 "${line[@]}" : -n 1 "${marked[@]}"
  grep -q '^Frozen: .*(rank 5)' client/out
  holds result '.status == "failed" and (.pairs | length >= 3) and [.ranks[].reason != null] == [range(6) | . == 5]'
  [[ $(<bad) == "$(uname -n)" ]]
  freeze -n 1 "${marked[@]}" : -n 5 "${line[@]}"
  grep -q 'rank 0 on .* has stopped answering' client/err
  perftest report result.partial
}

@test "so is a rank whose work is stuck, though its process runs" {
  mkdir stuck
  mkfifo stuck/payload
  echo 0x11111111 >payload
  line=(perftest cluster --save "$PWD/result" -- ib_write_bw -d soft0 -n 50 --timeout 1 --payload_file_path payload)
  run timeout 40 mpirun --bind-to none -n 2 "${line[@]}" : -n 1 sh -c 'cd stuck && exec "$@"' - "${line[@]}"
  ((status != 0 && status != 124))
  [[ $output == *'rank 2'* && $output != *'rank 1'*'rank 2'* ]]
}

@test "loss that a cluster's pairs may have is told" {
  run -0 launch -n 2 perftest cluster -- ib_send_bw -d soft0 -c UD -r 1 -D 0.2
  [[ $output == *'Loss: '*' lost '* ]]
}

@test "a round that outlasts the timeout freezes nobody" {
  ranks 3 --pattern incast -- ib_write_bw -d soft0 -D 5 --timeout 2 --rate_limit 0.1
  holds result 'now - (.started_at | fromdate) | . >= 5 and . < 600'
}

@test "a fleet that is uniformly slow fails, where its links should be full" {
  [[ -e ${NULLVERBS%/*}/fake_adapter.so ]] || skip "the fake adapter needs libmlx5 and libefa"
  slow() {
    launch -n 2 env "FAKE_FABRIC=$PWD" FAKE_SLOW_LID=1 "$BATS_TEST_DIRNAME/../fake_adapter/run" ib \
      perftest cluster --bad-hosts bad -- ib_write_bw -n 20 "$@"
  }
  run -1 slow
  [[ $output == *'Slow fleet: '*'under half of the 100 Gbit/s'* && ! -s bad ]]
  slow -s 32K
  slow --require 'bandwidth>1Mbit/s'
}

@test "a percentile that needs more samples is refused, and no host is blamed" {
  run -1 launch -n 2 perftest cluster -- ib_send_lat -d soft0 -n 50 --require 'p99<1s'
  [[ $output == *'p99 needs 100 samples, and each pair would take 45'* && $output != *Bad* ]]
  run -1 launch -n 2 perftest cluster -- ib_send_lat -d soft0 -D 1 -f 0 --load 50 --require 'p99<1s'
  [[ $output == *'each pair would take 50'* ]]
}

# hostname(1) refuses the names that the tests need, and only the real root may set one through /proc.
needs_to_set_hostname() {
  unshare --user --map-root-user --uts --mount sh -c 'echo name >/proc/sys/kernel/hostname' ||
    skip "this needs root and user namespaces"
}

@test "a host whose name does not resolve is named alone" {
  needs_to_set_hostname
  line=(perftest cluster --save result --bad-hosts bad "${tool[@]}")
  # The C library refuses this name without asking any server.
  renamed() { launch -n 2 "${line[@]}" : -n 1 unshare --user --map-root-user --uts sh -c 'echo no..name >/proc/sys/kernel/hostname && exec "$@"' - "${line[@]}"; }
  OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo run -1 renamed
  [[ $(<bad) == no..name && $output == *'Unusable: no..name'*'--bind_source_ip'* && $output != *Suspect* ]]
}

@test "so is a host that alone cannot resolve a name" {
  needs_to_set_hostname
  echo 'hosts: files' >nsswitch
  : >hosts
  # shellcheck disable=SC2016
  named=(unshare --user --map-root-user --uts --mount sh -c 'echo "$0" >/proc/sys/kernel/hostname &&
    mount --bind nsswitch /etc/nsswitch.conf && { [ "$0" != 127.0.0.2 ] || mount --bind hosts /etc/hosts; } && exec "$@"')
  line=(perftest cluster --bad-hosts bad "${tool[@]}")
  OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo run -1 launch -n 1 "${named[@]}" 127.0.0.2 "${line[@]}" : \
    -n 1 "${named[@]}" localhost "${line[@]}" : -n 1 "${named[@]}" 127.0.0.3 "${line[@]}"
  [[ $output == *"Unusable: 127.0.0.2"*"check this one's resolver"* && $output != *'Unusable: localhost'* ]]
}

@test "only perftest-cluster links MPI, and without it perftest names the package" {
  ldd "$(real_program perftest)" >linked
  run -1 grep -i 'libmpi' linked
  cp "$(real_program perftest)" alone
  run -1 env PATH=/absent "LD_LIBRARY_PATH=$(dirname "$(core_library)")" ./alone cluster "${tool[@]}"
  [[ $output == *perftest-ng-cluster* ]]
}

# Fedora's layout under usr/, with scripts that print their names in place of the variants.
packaged() {
  local mpi
  install -D "$(real_program perftest)" usr/bin/perftest
  for mpi; do
    install -D /dev/stdin "usr/lib64/$mpi/bin/perftest-cluster_$mpi" <<<$'#!/bin/sh\necho "${0##*/}" "$@"'
  done
}

# packaged_cluster VARIABLE=VALUE...
packaged_cluster() {
  env -u MPI_SUFFIX "LD_LIBRARY_PATH=$(dirname "$(core_library)")" "$@" usr/bin/perftest cluster --rails
}

@test "it starts the variant of the loaded MPI, even on a host that was given only PATH" {
  packaged openmpi mpich site
  [[ $(packaged_cluster PATH=usr/lib64/mpich/bin) == 'perftest-cluster_mpich --rails' ]]
  [[ $(packaged_cluster PATH=usr/lib64/openmpi/bin) == 'perftest-cluster_openmpi --rails' ]]
  [[ $(packaged_cluster PATH=usr/lib64/openmpi/bin:usr/lib64/site/bin MPI_SUFFIX=_site) == *_site* ]]
}

@test "with no MPI loaded, it names the modules that it has a variant for" {
  packaged mpich
  run -1 packaged_cluster PATH=/absent
  [[ $output == *"first run 'module load mpi/mpich-$(uname -m)'"* && $output != *openmpi* ]]
  touch usr/bin/perftest-cluster
  run -1 packaged_cluster PATH=/absent
  [[ $output == *'usr/bin/perftest-cluster'*'Permission denied'* ]]
}
