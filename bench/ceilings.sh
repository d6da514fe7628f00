# shellcheck shell=bash disable=SC2154
# What CI holds the instruction counts to. It prints TAP.

# under_ceiling CEILING NAME 'COUNT ...': a run that gave no count fails.
under_ceiling() {
  awk -v ceiling="$1" -v name="$2" -v count="${3%% *}" 'BEGIN {
    print (count + 0 > 0 && count <= ceiling + 0 ? "ok " : "not ok ") name ": " count " instructions, at most " ceiling }'
}

ceiling_row() { under_ceiling "$2" "$3" "$(cost "$ours" "$3 -s 8" "$4" "$5")"; }

fabric_ceiling_row() { under_ceiling "$2" "$3 over libfabric" "$(fabric_cost "$3")"; }

frame_ceiling_row() { under_ceiling "$2" "raw_ethernet_bw $3" "$(frame_cost "${@:3}" "$ours")"; }

ceilings() {
  each_workload ceiling_row
  each_fabric_workload fabric_ceiling_row
  each_frame_workload frame_ceiling_row
  under_ceiling 285 'ib_write_bw with libmlx5' "$(provider_cost "$ours" ib_write_bw)"
}
