#!/usr/bin/env bats
# What the fake adapter cannot show, because it needs the ioctl interface or a newer provider, or never
# reaches the kernel. These run on a mock that records the calls.
# shellcheck disable=SC2154,SC2030,SC2031
load support

stand_in=(env "LD_PRELOAD=${NULLVERBS%/*}/featureverbs.so:$NULLVERBS" FEATUREVERBS_LOG=calls)

# good 'LINE'
good() {
  local line
  read -ra line <<<"$1"
  echo "$*"
  start_server "${stand_in[@]}" "${line[@]}" -F
  start_client "${stand_in[@]}" "${line[@]}" -F
  expect_statuses 0 0
}

# numbers SIDE KIND: of its QPs.
numbers() { awk -v kind="$2" '$1 == "create_qp" && $3 == kind { print $2 }' "$1/calls"; }

@test "each SRD write is addressed as a datagram is" {
  stand_in+=(FEATUREVERBS_LACKS=reads)
  for line in ib_write_bw 'ib_write_lat --write_with_imm'; do
    good "$line -c SRD -n 20"
    grep -q "addressed=20 lid=1 number=$(numbers server srd) key=0x11111111" client/calls
  done
}

@test "--no_lock makes the queues in a thread domain" {
  for option in --no_lock --use_res_domain; do
    good "ib_send_bw $option"
    grep -q '^create_qp .* parent=1$' client/calls
    [[ $(grep create_cq server/calls | sort -u) == 'create_cq parent=1' ]]
    grep -qx dealloc_td server/calls
  done
}

# These two depend on the build's rdma-core, which the mock is built with too.
has_symbol() { grep -qa "$1" "${NULLVERBS%/*}/featureverbs.so"; }

@test "enhanced reorder is used by both sides or by neither, and only where the library has it" {
  reorders() { cat server/calls client/calls | grep -cE 'mlx5dv_create_qp flags=0x[89a-f].$' || true; }
  expected=0
  if has_symbol mlx5dv_query_device; then expected=2; fi
  for line in ib_send_bw 'ib_send_bw -c DC'; do
    good "$line"
    [[ $(reorders) == "$expected" && $(cat ./*/out | grep -c 'Enhanced Reorder *: ON') == "$expected" ]]
  done
  start_server "${stand_in[@]}" ib_send_bw --no_enhanced_reorder
  start_client "${stand_in[@]}" ib_send_bw
  expect_statuses 0 0
  [[ $(reorders) == 0 ]]
}

@test "processing hints reach the registration, or are refused by name" {
  if has_symbol ibv_reg_mr_ex; then
    good 'ib_write_bw --ph 2 --tph_mem PM --cpu_id 1'
    grep -qx 'alloc_dmah mask=7 ph=2 cpu=1 memory=1' client/calls
    grep -qx reg_mr_ex client/calls
  else
    run -1 ib_write_bw --ph 2
    [[ $output == *'--ph '*'needs rdma-core'* ]]
  fi
}
