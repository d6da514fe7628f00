#!/usr/bin/env bats
# GPU memory: CUDA and ROCm on a mock whose memory faults when the CPU touches it, and OpenCL on PoCL.
# shellcheck disable=SC2154,SC2030,SC2031,SC2016
load support

adapter=(env "LD_PRELOAD=${NULLVERBS%/*}/featureverbs.so:$NULLVERBS" FEATUREVERBS_LOG=calls)

setup() {
  enter_folders
  mkdir lib
  for name in libcuda.so.1 libamdhip64.so; do ln -s "${NULLVERBS%/*}/gpus.so" "lib/$name"; done
  export LD_LIBRARY_PATH=$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} POCL_CACHE_DIR=$PWD/cache
}

# on_adapter 'CLIENT LINE' STATUS: against a server with host memory.
on_adapter() {
  local line
  read -ra line <<<"$1"
  echo "$1"
  start_server "${adapter[@]}" "${line[0]}"
  start_client "${within[@]}" "${adapter[@]}" "${line[@]}" --save result
  expect_statuses "$2" "$2"
}

registers() { on_adapter "$1" 0 && holds client/result ".gpus[0].registration == \"$2\""; }

# The client then sees a kernel with these settings, and a GPU with counts of its memory in sysfs.
with_kernel() {
  gpu_folder=/sys/bus/pci/devices/0000:3b:00.0
  mkdir -p boot "devices/${gpu_folder##*/}"
  printf '%s\n' "$@" >"boot/config-$(uname -r)"
  echo $((1 << 30)) >"devices/${gpu_folder##*/}/mem_info_vram_used"
  echo 0 >"devices/${gpu_folder##*/}/mem_info_gtt_used"
  within=(unshare --user --map-root-user --mount sh -ec
    'mount --bind "$1/boot" /boot; mount -t tmpfs none /sys/bus; mkdir /sys/bus/pci; ln -s "$1/devices" /sys/bus/pci; shift; exec "$@"' - "$PWD")
  "${within[@]}" true || skip "this needs user namespaces"
}
peer_to_peer=('CONFIG_'{PCI_P2PDMA,DMABUF_MOVE_NOTIFY}'=y')

needs_opencl() {
  compgen -G '/etc/OpenCL/vendors/pocl*' >/dev/null || skip "this needs PoCL"
  mkdir vendors && cp /etc/OpenCL/vendors/pocl* vendors
  # It frees little at exit.
  export OCL_ICD_VENDORS=$PWD/vendors LSAN_OPTIONS=detect_leaks=0
}

@test "every tool runs on CUDA and ROCm memory, and its data is right" {
  for gpu in --use_cuda=0 --use_rocm=0; do
    for tool in "${all_tools[@]}"; do
      loopback "$tool $gpu -n 20" '.results[0].messages == 20 and (.gpus[0] | .registration == "copied" and (.gpudirect | not))'
      loopback "$tool $gpu -n 20 --verify" '.results[0].messages == 20'
    done
  done
}

@test "the CPU touches GPU memory in no mode" {
  echo 0xdeadbeef >words
  for line in ib_{send,write}_{lat,bw}' -c UC' ib_send_{lat,bw}' -c UD' ib_{send,write,read}_lat' --sizes 1,64,300K' \
    'ib_send_lat -e' ib_{send,write}_lat' --load 1000' 'ib_write_bw -b -q 3 --mr_per_qp --verify' 'ib_read_bw --sge 3 -s 99 --verify' \
    'ib_send_bw --payload_file_path words' 'ib_write_bw --use_old_post_send -l 5' 'ib_read_bw --buffer-size 1M --offset 1' \
    ib_write_bw' --verify --cuda_mem_type '{1,4}; do
    loopback "$line --use_cuda -n 10" 'all(.results[]; .messages >= 10)'
  done
  ib_write_bw -d soft0,soft0 --loopback --use_cuda --verify -n 10
  ib_read_lat -d soft0 --loopback --use_rocm 0 --background 4K -n 10
}

@test "one side may have host memory, and a write ping-pong says that it has immediate data" {
  for line in "${all_tools[@]/%/ --verify}" 'ib_send_lat -c UD' 'ib_write_lat -c UC' ib_write_lat; do
    pair "${line%% *} --use_cuda" "$line -n 20"
    expect_statuses 0 0
    pair "${line%% *}" "$line -n 20 --use_rocm 0"
    expect_statuses 0 0
  done
  grep -q 'RDMA_Write_imm Latency Test' server/out
}

@test "against perftest, a write ping-pong on GPU memory is refused" {
  perftest=${PERFTEST:-/usr/bin}/ib_write_lat
  [[ -x $perftest && $("$perftest" --version) != *perftest-ng* ]] || skip "this needs upstream perftest"
  start_server env "LD_PRELOAD=$NULLVERBS" "$perftest"
  start_client env "LD_PRELOAD=$NULLVERBS" ib_write_lat --use_cuda
  expect_statuses 1 1
  grep -q 'on GPU memory needs perftest-ng on both sides' client/err
}

@test "scripts find the words and the options that they look for" {
  ib_write_bw -d soft0 --loopback --use_rocm=0 -n 10 --out_json --details >client/out 2>&1
  grep -q 'bytes of GPU buffer' client/out
  grep -q 'not GPUDirect' client/out
  run -1 grep -iE 'error|fail' client/out
  holds perftest_out.json '.test_info.Use_ROCm_memory == "ON"'
  GPUS=0000:01:00.0,0000:02:00.0 ib_write_bw -d soft0 --loopback --use_cuda_bus_id 00000000:02:00.0 -n 10 --out_json
  holds perftest_out.json '.test_info.cuda_device == 1'
  [[ $("${adapter[@]}" ib_write_bw --help | grep -cE -- '^ +--(use_rocm_dmabuf|use_cuda_dmabuf|use_data_direct)') == 3 ]]
}

@test "without the peer-memory module dma-buf is used, with nothing scattered to a completion" {
  with_kernel "${peer_to_peer[@]}"
  for gpu in --use_cuda=0 --use_rocm=0; do
    registers "ib_send_lat $gpu" dma-buf
    grep -q 'reg_dmabuf_mr data_direct=0 scatter=0' client/calls
    holds client/result '.gpus[0].gpudirect and .plan.queues.inline_bytes == 0'
    GPUS_LACK=dmabuf registers "ib_write_bw $gpu" peer-memory
  done
  GPUS_LOG=log registers 'ib_write_bw --use_data_direct --use_cuda_dmabuf --use_cuda 0' data-direct
  grep -q 'data_direct=1' client/calls
  grep -q '^export 1' client/log
  registers 'ib_write_bw --use_cuda 0 --cuda_mem_type 1 --odp' shared-virtual
}

@test "where the peer-memory module is loaded it is used, unless dma-buf is asked for" {
  within=(unshare --user --map-root-user --mount sh -ec 'mount -t tmpfs none /sys/module; mkdir /sys/module/nvidia_peermem; exec "$@"' -)
  "${within[@]}" true || skip "this needs user namespaces"
  registers 'ib_write_bw --use_cuda' peer-memory
  registers 'ib_write_bw --use_cuda --use_cuda_dmabuf' dma-buf
}

@test "a ROCm dma-buf that would land in host memory is never called GPUDirect" {
  with_kernel CONFIG_PCI_P2PDMA=y '# CONFIG_DMABUF_MOVE_NOTIFY is not set'
  on_adapter 'ib_write_bw --use_rocm 0 --use_rocm_dmabuf' 1
  grep -q 'would move to host memory: this kernel lacks CONFIG_DMABUF_MOVE_NOTIFY' client/err
  registers 'ib_write_bw --use_rocm 0' peer-memory

  with_kernel "${peer_to_peer[@]}"
  registers 'ib_write_bw --use_rocm 0 --use_rocm_dmabuf' dma-buf
  GPUS_MOVE=$gpu_folder on_adapter 'ib_write_bw --use_rocm 0 --use_rocm_dmabuf' 1
  grep -q 'amdgpu moved the buffer to host memory' client/err
}

@test "a registration that fails says what each way lacks, on both sides" {
  with_kernel "${peer_to_peer[@]}"
  export FEATUREVERBS_LACKS=peers
  GPUS_LACK=dmabuf on_adapter 'ib_write_bw --use_cuda' 1
  grep -q 'dma-buf, the GPU cannot export one.*peer memory, the module nvidia_peermem is not loaded' server/err
  FEATUREVERBS_LACKS=peers,dmabuf on_adapter 'ib_write_bw --use_rocm 0' 1
  grep -q "dma-buf, the adapter's driver takes none.*amdgpu's peer-memory client is not loaded" client/err
  GPUS_VERSION=12040 on_adapter 'ib_write_bw --use_cuda --use_cuda_dmabuf --use_cuda_pcie_mapping' 1
  grep -q 'the driver is of CUDA 12.4, and this needs 12.8' client/err
}

@test "on an adapter, no GPU call is made for a message" {
  for tool in "${all_tools[@]}"; do
    for count in 10 500; do GPUS_LOG=$tool.$count on_adapter "$tool --use_cuda -n $count" 0; done
    cmp client/"$tool".{10,500}
  done
}

@test "what is missing is named" {
  GPUS='' refuses_line 'ib_write_bw --use_cuda' 'CUDA finds no GPU'
  GPUS='' refuses_line 'ib_write_bw --use_rocm 0' 'ROCm finds no GPU'
  GPUS_LACK=driver refuses_line 'ib_write_bw --use_cuda' "CUDA's driver does not start: DRIVER_MISMATCH"
  refuses_line 'ib_write_bw --use_cuda 1' 'no CUDA device 1: this process sees 0 (Mock 0 at 0000:3b:00.0)'
  refuses_line 'ib_write_bw --use_cuda_bus_id 4:0.0' 'no CUDA device at 0000:04:00.0'
  refuses_line 'ib_write_bw --use_rocm 0 -s 600M' 'it can give 1 GiB'
  refuses_line 'ib_write_bw --use_opencl 0 --use_rocm 0' '--use_rocm and --use_opencl each say'
  refuses_line 'ib_write_bw --use_cuda --use_cuda_dmabuf' 'takes no dma-buf'
  refuses_line 'ib_write_bw --use_cuda --use-null-mr' 'cannot run with GPU memory'
  refuses_line 'ib_write_bw --use_cuda --gpu_touch once' '--gpu_touch cannot run'
  run -1 perftest serve -d soft0 --use_cuda 1 -p "$port"
  [[ $output == *'no CUDA device 1'* ]]
  run -1 perftest serve -d soft0 --use_cuda --use_cuda_dmabuf -p "$port"
  [[ $output == *'takes no dma-buf'* ]]
  rm lib/libcuda.so.1 && touch lib/libcuda.so.1
  refuses_line 'ib_write_bw --use_cuda' 'cannot load libcuda.so.1'
  [[ $(perftest info) == *'cannot load libcuda.so.1'* ]]
}

@test "perftest serve answers from GPU memory" {
  start_server perftest serve -d soft0 --use_cuda auto
  for tool in ib_write_lat ib_read_bw; do "$tool" -d soft0 -p "$port" 127.0.0.1 --verify -n 20 --save result; done
  holds result '.machines.remote.gpu == "Mock 0"'
}

@test "auto gives each of eight adapters its own GPU, and a distant one is a finding" {
  "$BATS_TEST_DIRNAME/../support/gpu_machine" >machine.xml
  for bus in {1..4}{5,6}; do
    mkdir -p class/"$bus"{,b} pci/"0000:$bus:00".{0,1}
    ln -s "$PWD/pci/0000:$bus:00.0" "class/$bus/device"
    ln -s "$PWD/pci/0000:$bus:00.1" "class/${bus}b/device"
  done
  # The runtime's order is not that of the addresses.
  addresses=(0000:{4,3,2,1}{4,3}:00.0)
  GPUS=$(IFS=, && echo "${addresses[*]}")
  export GPUS HWLOC_XMLFILE=$PWD/machine.xml FEATUREVERBS_SYSFS
  for bus in {1..4}{5,6}; do
    FEATUREVERBS_SYSFS=$PWD/class/$bus
    on_adapter 'ib_write_bw --use_cuda auto -n 5' 0
    holds client/result ".gpus[0].pci_address == \"0000:$((bus - 2)):00.0\" and all(.findings[]; .kind != \"distant_gpu\")"
  done
  evidence() { jq -r '.findings[] | select(.kind == "distant_gpu").evidence' client/result; }
  on_adapter 'ib_write_bw --use_rocm 7 -n 5' 0
  [[ $(evidence) == 'the adapter reaches GPU 7 across sockets, and GPU 0 through PCIe switches alone' ]]
  GPUS=0000:13:00.0,0000:33:00.0 on_adapter 'ib_write_bw --use_rocm auto -n 5' 0
  [[ $(evidence) == 'the adapter reaches GPU 1 through the CPU, and no visible GPU is nearer' ]]

  "${adapter[@]}" perftest info --format json >client/out
  holds client/out '[.gpus[] | select(.runtime == "CUDA").paths.null0] == ["switch", "switch", "cpu", "cpu"] + [range(4) | "sockets"]'
  "${adapter[@]}" perftest info | grep -E '^ROCm 2 +Mock 2 +0000:34:00.0 +no +cpu$'
}

@test "OpenCL carries verified data for every tool" {
  needs_opencl
  for tool in "${all_tools[@]}"; do
    loopback "$tool --use_opencl 0 -n 20 --verify" '.gpus[0].runtime == "OpenCL" and .results[0].messages == 20'
  done
  refuses_line 'ib_write_bw --use_opencl 9' 'no OpenCL device 9: this process sees 0 ('
  refuses_line 'ib_write_bw --opencl_platform_id 9 --use_opencl 0' 'the last is 0'
}

@test "a run that asks for no GPU loads no GPU library, though hwloc has plug-ins for them" {
  compgen -G '/usr/lib/*/hwloc/hwloc_opencl.so' >/dev/null || skip "this needs hwloc's plug-ins"
  LD_DEBUG=files ib_write_bw -d soft0 --loopback -n 5 2>client/err
  grep -q libhwloc client/err
  run -1 grep -E 'file=.*lib(OpenCL|cuda|amdhip|nvidia|XNVCtrl|rocm)' client/err
}
