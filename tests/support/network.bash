# shellcheck shell=bash
# A private network namespace, which needs no root and goes with its holder.

# BPF needs a privilege that no user namespace gives.
is_real_root() { [[ $(awk '{ print $3 }' /proc/self/uid_map) == 4294967295 ]] && unshare --net true 2>/dev/null; }

# new_namespace [COMMAND-PREFIX...]: sets $holder, and $inside to a prefix that runs a command there.
# With $keeps_root set, it makes no user namespace.
new_namespace() {
  local tries own=(--user --map-root-user) entered=(--user --preserve-credentials)
  (($# == 0)) || own=()
  [[ -z ${keeps_root:-} ]] || own=() entered=()
  command -v ip >/dev/null || return
  "$@" unshare "${own[@]}" --net sleep 900 >/dev/null 2>&1 3>&- &
  holder=$!
  inside=(nsenter --target "$holder" --net "${entered[@]}")
  for ((tries = 0; tries < 500; tries++)); do
    [[ -e /proc/$holder ]] || return
    [[ $(cat "/proc/$holder/comm" 2>/dev/null) != sleep ]] || break
    sleep 0.01
  done
  # So that the kernel sends nothing of its own.
  "${inside[@]}" sh -c 'echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6' 2>/dev/null || true
}
