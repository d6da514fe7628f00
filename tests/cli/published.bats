#!/usr/bin/env bats
# perftest's options, and the command lines that its users have published.
# shellcheck disable=SC2154
load frames
load ../support/published.bash

top=$BATS_TEST_DIRNAME/../..

@test "every published line passes --dry-run" {
  count=0
  while read -ra line; do
    echo "${line[*]}"
    "${line[@]}" --dry-run >client/out
    holds client/out '.workload'
    count=$((count + 1))
  done < <(published_lines)
  ((count > 50))
}

@test "each that needs no kernel device runs on soft0" {
  while read -r typed; do
    [[ $(needs "$typed") == nothing && $typed != raw_* ]] || continue
    read -ra line <<<"$(shortened "$typed")"
    [[ $typed != *' -x '* ]] || line+=(-x 0)
    [[ $typed != *--run_infinitely* ]] || line=(timeout --preserve-status -s INT 2 "${line[@]}")
    echo "${line[*]}"
    "${line[@]}" -d soft0 --loopback --save client/result >client/out </dev/null
    holds client/result '.status == "complete" and .results[0].messages > 0'
  done < <(published_lines)
}

@test "each raw Ethernet line runs on an interface, against its other role" {
  # The lines use one MAC at either end.
  "${inside[@]}" ip link set switch type bridge ageing_time 0
  while read -r typed; do
    read -ra line <<<"$(shortened "$typed")"
    echo "${line[*]}"
    read -ra swapped <<<"$(sed 's/ -B / -_ /; s/ -E / -B /; s/ -_ / -E /' <<<"${line[*]}")"
    launch_server "${inside[@]}" "${swapped[@]}" --server -d far --format json
    await listens
    launch_client "${inside[@]}" "${line[@]}" --client -d near
    expect_statuses 0 0
    result server '.messages > 0'
  done < <(published_lines | grep ^raw_ | sed -E 's/ (--client|--server|-P|-Z) / /')
}

@test "every option of the classes core, rdma_cm and memory is known, and every one is in the manual" {
  while IFS='|' read -r name _ takes_value class tools value _; do
    grep -qF "\`--$name\`" "$top/docs/compatibility.md"
    [[ $class == core || $class == rdma_cm || $class == memory ]] || continue
    # The manual gives the reason for each of these.
    [[ $name =~ ^(dont_xchg_versions|ph|tph_mem|cpu_id|use_ib_dm_dmabuf)$ ]] && continue
    option=("--$name")
    ((takes_value == 0)) || option+=("$value")
    run "${tools%%,*}" "${option[@]}" --dry-run
    echo "${option[*]}: ${lines[0]}"
    ((status == 0)) || [[ $output == *' needs '* || $output == *' is for a server with '* ]]
  done < <(tail -n +2 "$top/tests/samples/options.tsv" | tr '\t' '|')
}

@test "the manual's table of options is the one that the code gives" {
  diff <(sed -n '/^| State | Options |$/,$p' "$top/docs/compatibility.md") <("${NULLVERBS%/.libs/*}/option-table")
}
