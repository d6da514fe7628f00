# shellcheck shell=bash disable=SC2154
# bench/run's table of what a message costs with the real libmlx5 included, on the fake adapter.

# provider_profile FOLDER 'TOOL OPTION...': prints the client's instructions, and those of them that
# are the tool's own. The fake adapter's are in neither.
provider_profile() {
  local line port server preload=''
  local launcher=(env "NULLVERBS=$nullverbs" "FAKE_FABRIC=$scratch" FAKE_SINK=1 tests/fake_adapter/run ib)
  read -ra line <<<"$1/$2"
  port=$(free_port)
  line+=(-F -p "$port")
  if [[ $1 == "$theirs" ]]; then preload=$steady_time; fi
  if [[ ${line[0]} == "$theirs"/*_bw ]]; then line+=(-N); fi
  "${launcher[@]}" "${line[@]}" >/dev/null 2>&1 &
  server=$!
  await_listener "$port" "$server"
  if ! LD_PRELOAD=$preload "${launcher[@]}" "${callgrind[@]}" "${line[@]}" 127.0.0.1 >"$scratch/out" 2>"$scratch/err"; then
    kill "$server" 2>/dev/null
    cat "$scratch/err" >&2
    return 1
  fi
  wait "$server"
  all_and_own
}

# What the provider calls in the C library, such as its locks and copies, is the provider's.
all_and_own() {
  awk '/^ob=/ { fake = /fake_adapter/; provider = /libmlx5/ } /^cob=/ { to_libc = /libc\.so/ }
       /^calls=/ { getline; if (provider && to_libc) own -= $2; to_libc = 0; next }
       /^[0-9]/ && !fake { all += $2; if (!provider) own += $2 }
       END { printf "%.0f %.0f\n", all, own }' "$scratch/callgrind"
}

# cost_by PROFILE FOLDER LINE: the two figures for each message.
cost_by() {
  { "$1" "$2" "$3 -n 16000" && "$1" "$2" "$3 -n 176000"; } |
    awk 'NR == 1 { all = $1; own = $2 } NR == 2 { printf "%.1f %.1f", ($1 - all) / 160000, ($2 - own) / 160000 }'
}
provider_cost() { cost_by provider_profile "$1" "$2 -s 8"; }

provider() {
  local line peer own
  echo "| Under libmlx5, 8 bytes | perftest, in all | Its own | Ours, in all | Our own |"
  echo "| --- | --- | --- | --- | --- |"
  for line in ib_write_bw 'ib_write_bw -l 16' 'ib_write_bw --use_old_post_send' ib_read_lat; do
    peer=$(provider_cost "$theirs" "$line")
    own=$(provider_cost "$ours" "$line")
    echo "| \`$line\` | ${peer/ / | } | ${own/ / | } |"
  done
}
