#!/usr/bin/env bats
# Every tool on each of libfabric's providers that can run here, in the installed release and in a newer one.
# shellcheck disable=SC2034
load fabric

verifies_software_providers() {
  for provider in shm sockets 'tcp;ofi_rxm' 'udp;ofi_rxd'; do verifies_every_tool "$provider"; done
  verifies_every_tool tcp atomic
  verifies_every_tool udp write read atomic
}

@test "every tool verifies its data on each provider of the installed libfabric" {
  verifies_software_providers
}

@test "every tool verifies its data on each provider of libfabric 2" {
  use_library newer
  verifies_software_providers
  holds client/out '.libfabric.version | startswith("2.")'
}

@test "the efa provider runs on the fake adapter" {
  [[ -e ${NULLVERBS%/*}/fake_adapter.so ]] || skip "the fake adapter needs libmlx5 and libefa"
  launcher=("$BATS_TEST_DIRNAME/../fake_adapter/run" efa)
  over efa 'ib_write_bw --verify -n 20'
  use_library newer
  verifies_every_tool efa
  verifies_every_tool efa-direct atomic
  over efa 'ib_send_bw -c DGRAM -s 1000 --verify -n 20' '.results[0].lost == 0'
  # It would inject nothing if it had been offered a prefix.
  over efa 'ib_send_lat -n 20' '.device.inline_bytes > 0'
  over efa-direct 'ib_write_lat -n 20' '.device.inline_bytes == 0'
}
