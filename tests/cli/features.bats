#!/usr/bin/env bats
# What only InfiniBand, mlx5 and EFA adapters have, on a stand-in that records and checks the calls.
# shellcheck disable=SC2154,SC2030,SC2031
load support

stand_in=(env "LD_PRELOAD=${NULLVERBS%/*}/featureverbs.so:$NULLVERBS" FEATUREVERBS_LOG=calls)

# featured 'LINE' [SERVER-FOLDER CLIENT-FOLDER]
featured() {
  local line
  read -ra line <<<"$1"
  echo "$*"
  start_server "${stand_in[@]}" "${2:-$TOOLS}/${line[0]}" "${line[@]:1}" -F
  start_client "${stand_in[@]}" "${3:-$TOOLS}/${line[0]}" "${line[@]:1}" -F
}

good() {
  featured "$@"
  expect_statuses 0 0
}

# numbers SIDE KIND: of its QPs.
numbers() { awk -v kind="$2" '$1 == "create_qp" && $3 == kind { print $2 }' "$1/calls"; }

@test "XRC joins each initiator to a target, and each request names the receive queue" {
  for line in ib_{send,write,read,atomic}_bw 'ib_send_bw --use_old_post_send' 'ib_write_bw -b -q 2' ib_send_lat; do
    good "$line -c XRC -n 20"
    diff <(numbers server xrc_recv) <(numbers client xrc_send | while read -r qp; do
      sed -n "s/^aim_qp $qp at=\([^ ]*\) .*/\1/p" client/calls
    done)
    grep -q 'addressed=20 lid=0 number=0x5000' client/calls
    [[ $(tail -n 1 server/calls) == close_xrcd ]]
  done
}

@test "each DC request names the peer's target and its key" {
  for line in ib_{send,write,read,atomic}_bw 'ib_write_bw -b -q 2' ib_send_lat ib_read_lat; do
    good "$line -c DC -n 20"
    grep -qx 'dct_access_key 0xffeeddcc' server/calls
    for target in $(numbers server dct); do
      grep -q "addressed=20 lid=1 number=$target key=0xffeeddcc" client/calls
    done
  done
}

@test "each SRD request is addressed as a datagram is" {
  stand_in+=(FEATUREVERBS_LACKS=reads)
  for line in ib_{send,write,read}_bw 'ib_send_bw --use_old_post_send' ib_send_lat 'ib_write_lat --write_with_imm'; do
    good "$line -c SRD -n 20"
    grep -q "addressed=20 lid=1 number=$(numbers server srd) key=0x11111111" client/calls
  done
  featured 'ib_read_bw -c SRD -s 2M'
  expect_statuses 1 1
  grep -q 'at most 1048576 bytes' client/err
}

@test "XRC and DC keep step with perftest in both roles" {
  [[ -x /usr/bin/ib_write_bw ]] || skip "perftest is not installed"
  # perftest leaves these behind, and only their owner can open them.
  for file in /tmp/xrc_domain_{client,server}; do
    [[ ! -e $file || -O $file ]] || skip "another user has $file"
    litter+=("$file")
  done
  for line in {'ib_read_bw -q 2','ib_read_bw -b',ib_read_lat,ib_send_bw}' -n 20 -c '{XRC,DC}; do
    good "$line" "$TOOLS" /usr/bin
    good "$line" /usr/bin "$TOOLS"
    if [[ $line == *XRC ]]; then target=0x5000; else target=$(numbers server dct | head -n 1); fi
    grep -q "addressed=20 .* number=$target " client/calls
  done
}

@test "two ports each take half of the queue pairs, and have their columns" {
  good 'ib_write_bw -O -q 2 -D 0.2 --report-per-port --save result'
  [[ $(sed -n 's/^aim_qp .* dlid=\(.\) port=\(.\) .*/\1\2/p' client/calls | xargs) == '11 11 22 22' ]]
  # Columns 4, 6 and 8 are the whole average and each port's.
  awk '$1 == 65536 { found = NF == 9 && $6 > 0 && $8 > 0 && ($6 + $8) / $4 > 0.999 && ($6 + $8) / $4 < 1.001 }
       END { exit !found }' client/out
}

@test "the path's options reach the queue pairs" {
  good 'ib_write_bw -q 3 -x 0 --dlid 77 --pkey_index 1 --tclass 96 --flow_label 5,6'
  [[ $(grep -c '^init_qp .* pkey_index=1$' client/calls) == 3 ]]
  [[ $(sed -n 's/^aim_qp .* dlid=77 .* tclass=96 flow_label=//p' client/calls | xargs) == '5 6 5' ]]
  good 'ib_read_bw -e -X 3'
  grep -qx 'create_cq vector=3' client/calls
  good 'ib_read_bw --force-link ethernet'
  grep -q 'Link type       : Ethernet' client/out
}

@test "the memory options reach the registration" {
  good 'ib_write_bw -q 3'
  [[ $(grep reg_mr client/calls) == 'reg_mr on_demand=0 relaxed=1' ]]
  good 'ib_write_bw -q 3 --odp --disable_pcie_relaxed --mr_per_qp'
  [[ $(grep -cx 'reg_mr on_demand=1 relaxed=0' client/calls) == 3 ]]
  good 'ib_read_bw --use-null-mr'
  grep -q null_key=1 client/calls
  featured 'ib_atomic_bw --odp'
  expect_statuses 1 1
  grep -q 'no on-demand paging' client/err
}

@test "--no_lock makes the queues in a thread domain" {
  for option in --no_lock --use_res_domain; do
    good "ib_send_bw $option"
    grep -q '^create_qp .* parent=1$' client/calls
    [[ $(grep create_cq server/calls | sort -u) == 'create_cq parent=1' ]]
    grep -qx dealloc_td server/calls
  done
}

@test "a rate that hardware has is set on the path, and software stands in unless HW was named" {
  paced() { holds client/result '.results[0].seconds >= 100 * 65536 * 8 / 2.5e9'; }
  line='ib_write_bw -n 100 --save result --rate_limit'
  good "$line 2.5"
  grep -q '^aim_qp .* rate=2 ' client/calls
  good "$line 2.4"
  grep -q '^aim_qp .* rate=0 ' client/calls
  paced
  stand_in+=(FEATUREVERBS_LACKS=rate)
  good "$line 2.5"
  paced
  featured "$line 2.5 --rate_limit_type HW"
  expect_statuses 1 1
  grep -q 'did not take that --rate_limit' client/err
}

# These two depend on the build's rdma-core, which the stand-in is built with too.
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

@test "an adapter's timestamps split each round trip by the age of its completion" {
  FEATUREVERBS_AGE=0 good 'ib_read_lat --timestamps adapter --format json'
  holds client/out '.results[0] | .timestamps_ns.in_host.max == 0 and .timestamps_ns.to_completion.mean == .latency_ns.mean'
  FEATUREVERBS_AGE=50000 good 'ib_read_lat --timestamps adapter --format json'
  holds client/out '.results[0] | .timestamps_ns.to_completion.p50 == 0 and .timestamps_ns.in_host.p50 == .latency_ns.p50'
  FEATUREVERBS_AGE=100000000 featured 'ib_read_lat --timestamps adapter'
  expect_statuses 1 1
  grep -q 'timestamps cannot be trusted' client/err
}
