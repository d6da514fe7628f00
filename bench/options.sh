# shellcheck shell=bash disable=SC2154
# bench/run's tables for the modes that must cost nothing, for rate limits and for many queue pairs.

# mode_row 'OPTIONS' SHORT LONG [STOP-SHORT STOP-LONG]: on the mock that has thread domains and counters.
mode_row() {
  local nullverbs=${nullverbs%/*}/featureverbs.so:$nullverbs
  echo "| \`ib_write_bw ${1% }\` | $({
    stop_after=${4:-} profile "$ours" "ib_write_bw -s 8 $1 $2" && stop_after=${5:-} profile "$ours" "ib_write_bw -s 8 $1 $3"
  } | per_message | cut -d' ' -f1) |"
}

# off_by FOLDER MESSAGES-A-SECOND 'OPTIONS': the measured rate's distance from the limit.
off_by() {
  on_null0 "$1" "ib_write_bw -s 1M --rate_limit $2 --rate_units p --rate_limit_type SW $3"
  column 4 | awk -v asked="$2" '{ printf "%+.2f%%", ($1 / asked - 1) * 100 }'
}

wall_time() { resource %e "ib_read_bw -s 8 -n 5 -q $1" "$2"; }

options_tables() {
  mkdir -p "$scratch/ports/1"
  echo 0 >"$scratch/ports/1/counter"
  export FEATUREVERBS_SYSFS=$scratch
  echo "| On null0, 8 bytes | Instructions a message |"
  echo "| --- | --- |"
  for options in '' --no_lock '-W counter'; do mode_row "-Q 100 $options" '-n 80000' '-n 480000'; done
  for options in '' --cpu_util; do mode_row "-f 0 $options" '-D 1' '-D 3'; done
  mode_row '--run_infinitely -D 1' '' '' 4 8
  ln -s "${nullverbs%/*}/gpus.so" "$scratch/libcuda.so.1"
  LD_LIBRARY_PATH=$scratch mode_row '-Q 100 --use_cuda 0' '-n 80000' '-n 480000'

  echo
  echo "| Limit, messages a second | perftest, \`-D 4\` | Ours | Ours, \`-q 8 -n\` for a second |"
  echo "| --- | --- | --- | --- |"
  for rate in 1000 33333 1234567; do
    echo "| $rate | $(off_by "$theirs" "$rate" '-D 4') | $(off_by "$ours" "$rate" '-D 4') | $(off_by "$ours" "$rate" "-q 8 -n $((rate / 8))") |"
  done

  echo
  echo "| A whole run on null0, s | perftest | Ours |"
  echo "| --- | --- | --- |"
  for count in 1024 4096 16384; do echo "| \`ib_read_bw -n 5 -q $count\` | $(in_turn 3 wall_time "$count") |"; done
  echo "| \`ib_write_bw -n 100 -q 1024\`, with the peak | $(peak=1 in_turn 1 resource %e 'ib_write_bw -s 8 -n 100 -q 1024') |"
}
