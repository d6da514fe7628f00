#!/usr/bin/env bats
# libfabric as cxi, opx and efa have it, on a mock that exits with 99 at any breach of their rules.
# shellcheck disable=SC2154,SC2030,SC2031
load fabric

# calls PROVIDER 'LINE': the mock's counts for both ends are then in the file "calls".
calls() {
  rm -f calls
  STRICT_FABRIC_LOG=$PWD/calls over "$@"
  cat calls
}

@test "the mock catches each breach" {
  use_library strict
  breaker=${NULLVERBS%/*}/../fabric-rule-breaker
  "$breaker" none
  for breach in $("$breaker" list); do run -99 "$breaker" "$breach"; done
  [[ -n $breach ]]
}

@test "every tool verifies its data, whatever the provider refuses or reorders" {
  use_library strict
  for provider in cxi opx efa ordered; do
    STRICT_FABRIC_SEED=$((++seed)) verifies_every_tool "$provider"
  done
  verifies_every_tool efa-direct atomic
  for tool in ib_send_{lat,bw}; do over efa "$tool -c DGRAM --verify -n 40" '.results[0].lost == 0'; done
}

@test "the options that are not particular to verbs work" {
  use_library strict
  for provider in cxi efa-direct; do
    for line in ib_{send,write,read}_lat' --sizes 1,64,8K -n 20' 'ib_write_bw -a -n 5 --verify' 'ib_send_bw -b -D 0.1 -f 0' \
      'ib_read_bw -b -q 3 -n 40 --verify' 'ib_send_bw -l 4 -s 8 -n 80 --verify' \
      'ib_send_bw --threads 2 -n 40 --verify' 'ib_write_lat --load 2k -D 0.1' 'ib_write_bw --write_with_imm -n 40 --verify' \
      'ib_send_bw --recv_post_list 4 -n 40' 'ib_read_lat --background 8K -n 20'; do
      over "$provider" "$line" '.results | all(.messages > 0 and .lost == 0)'
    done
  done
  over cxi 'ib_atomic_bw -A CMP_AND_SWAP -b --verify -n 40'
  over efa 'ib_write_bw --sge 3 --offset 1 -s 4099 --verify -n 40'
  over cxi/cxi0,ofi:cxi/cxi1 'ib_write_bw -n 40' '.libfabric.domain == "cxi0,cxi1"'
  fails_over cxi 'ib_write_bw -n 40 --require bandwidth>=1000Gbit/s' '1000'
}

@test "each option reaches the provider" {
  use_library strict
  calls cxi 'ib_write_bw -n 40'
  grep 'fi_writemsg=40' calls | grep 'level_transmit=41'
  calls cxi 'ib_write_bw -n 40 --completion delivery'
  grep 'level_delivery=41' calls
  calls cxi 'ib_write_bw -n 64 -s 1K --completion inject'
  grep 'level_inject=63' calls
  calls cxi 'ib_send_lat -n 40 --tagged'
  grep fi_tinject= calls
  calls cxi 'ib_send_lat -n 40 -I 0'
  run -1 grep inject calls
  calls cxi 'ib_send_bw -n 40 -l 4'
  grep more= calls
  calls cxi 'ib_send_bw -n 1000 -s 1K'
  grep 'fi_tinject=15' calls
  for options in '-s 8 -l 8' '-s 8 -b -q 2' '-s 8 -b --tagged -r 2' '--sizes 1,2,300'; do over efa "ib_send_bw -n 1000 $options"; done
  calls cxi 'ib_write_bw -n 64 -s 8 --write_with_imm'
  grep fi_inject_writedata=62 calls
}

@test "write latency watches the last byte only where the provider places it last" {
  use_library strict
  calls ordered 'ib_write_lat -n 20'
  run -1 grep data= calls
  calls efa 'ib_write_lat -n 20'
  grep fi_inject_writedata= calls
  for provider in cxi opx; do over "$provider" 'ib_write_lat -n 20'; done
}

@test "what a provider lacks is refused by name, and nothing takes its place" {
  use_library strict
  fails_over ordered 'ib_write_bw --completion delivery' 'lack FI_DELIVERY_COMPLETE'
  fails_over opx 'ib_send_bw --completion delivery' 'lack FI_DELIVERY_COMPLETE'
  fails_over opx 'ib_send_bw -c DGRAM' 'lacks FI_EP_DGRAM'
  FI_CXI_ENABLE_WRITEDATA=0 fails_over cxi ib_write_lat 'FI_CXI_ENABLE_WRITEDATA=1 on both sides'
  fails_over cxi 'ib_write_bw --write_with_imm -l 4' 'calls that have no flags'
  fails_over efa 'ib_send_bw --completion inject' 'lack FI_INJECT_COMPLETE'
  fails_over efa-direct 'ib_send_bw --tagged' 'lack FI_TAGGED'
  fails_over efa 'ib_send_bw -c DGRAM --send_with_imm' 'lack FI_REMOTE_CQ_DATA'
  fails_over cxi 'ib_send_bw -c MSG' 'lacks FI_EP_MSG'
  fails_over cxi 'ib_send_bw -I 193' 'the inject size of ofi:cxi is 192'
  fails_over cxi 'ib_write_bw --sge 2' 'ofi:cxi takes 1'
  fails_over cxi 'ib_write_bw --odp' '--odp is only for verbs devices'
}

@test "damaged data, a failed request and a lost datagram are all noticed" {
  use_library strict
  for tool in "${all_tools[@]}"; do
    start_server "$tool" -d ofi:cxi
    STRICT_FABRIC_FAULT=flip:5 start_client "$tool" -d ofi:cxi --verify -n 20
    expect_statuses 1 1
    grep -e '--verify failed on message 3 ' client/err
  done
  STRICT_FABRIC_FAULT=drop:10 over efa 'ib_send_bw -c DGRAM -n 100 --require lost<=20%' '.results[0].lost == 10'
  STRICT_FABRIC_FAULT=drop:10 fails_over efa 'ib_send_bw -c DGRAM -n 100' '10 messages were lost'
  for tool in ib_write_bw 'ib_send_lat -I 0'; do
    STRICT_FABRIC_FAULT=error:20 fails_over cxi "$tool -n 100" 'a request over libfabric failed: Input/output error'
  done
}

@test "GPU memory is registered with FI_HMEM, and is never injected" {
  use_library strict
  mkdir lib
  for name in libcuda.so.1 libamdhip64.so; do ln -s "${NULLVERBS%/*}/gpus.so" "lib/$name"; done
  LD_LIBRARY_PATH+=:$PWD/lib
  for tool in "${all_tools[@]}"; do
    calls efa "$tool --use_cuda=0 --verify -n 20" '.gpus[0] | .registration == "FI_HMEM" and .gpudirect == null'
    grep hmem_cuda= calls
  done
  calls cxi 'ib_send_lat --use_rocm=0 -n 20'
  grep hmem_rocr= calls
  for line in ib_send_bw 'ib_send_lat --tagged'; do over opx "$line --use_cuda=0 --verify -n 20"; done
  fails_over ordered 'ib_write_bw --use_cuda=0' 'lack FI_HMEM'
}
