# shellcheck shell=bash disable=SC2154
# bench/run's table for the suite, compare, report and the cluster.

# cost_of COMMAND...: its seconds, and its resident MiB.
cost_of() {
  /usr/bin/time -f '%e %M' -o "$scratch/time" "$@" >"$scratch/out"
  awk '{ printf "%s | %.0f", $1, $2 / 1024 }' "$scratch/time"
}

# launched OPTION...: the seconds of a cluster whose pairs have next to nothing to do.
launched() {
  /usr/bin/time -f %e mpirun --allow-run-as-root --oversubscribe --bind-to none -n 4 "$ours/perftest" cluster \
    "$@" -- ib_write_bw -d soft0 -s 8 -n 5 2>&1 >/dev/null | tail -n 1
}

commands_tables() {
  local runs
  echo "| Work | Seconds | MiB | Target |"
  echo "| --- | --- | --- | --- |"
  echo "| The quick suite, on soft0 | $(cost_of "$ours/perftest" suite -d soft0 --loopback --save "$scratch/suite") | 10 s |"
  for runs in 1000 10000; do
    jq -c --argjson runs "$runs" '.runs as $each | range($runs) as $index | $each[$index % 16] |
      .machines.remote.host = "node\($index / 16 | floor)"' "$scratch/suite" >"$scratch/runs"
    echo "| \`compare\`, two files of $runs runs | $(cost_of "$ours/perftest" compare "$scratch"/runs{,}) | $((runs / 500)) s |"
    echo "| \`report\`, $runs runs | $(cost_of "$ours/perftest" report "$scratch/runs" -o "$scratch/page") | $((runs / 500)) s |"
  done
  make_in build/default bench/cluster
  echo "| 1,024 simulated ranks: schedule, judge and save | $(cost_of build/default/bench/cluster 1024) | 30 s and 1 GiB, with the next |"
  mv "$scratch/out" "$scratch/fleet"
  echo "| \`report\` of those | $(cost_of "$ours/perftest" report "$scratch/fleet" -o "$scratch/page") | |"
  for _ in {1..5}; do echo "$(launched) $(launched --rounds 1)"; done | awk '{ printf "%.2f\n", ($1 - $2) / 2 }' | median |
    xargs printf '| A round of four real ranks, beyond its traffic | %s | | |\n'
}
