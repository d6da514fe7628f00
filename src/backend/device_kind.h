#pragma once

#include <cstdint>

#include "util/names.h"

namespace perftest {

enum class DeviceKind : std::uint8_t {
  adapter,
  kernel_software,
  shared_memory,
  af_packet,
  af_xdp,
  libfabric
};
inline constexpr auto device_kind_names =
    name_table<DeviceKind>({{DeviceKind::adapter, "adapter"},
                            {DeviceKind::kernel_software, "kernel-software"},
                            {DeviceKind::shared_memory, "shared-memory"},
                            {DeviceKind::af_packet, "af-packet"},
                            {DeviceKind::af_xdp, "af-xdp"},
                            {DeviceKind::libfabric, "libfabric"}});

// Such a device is a network interface, on which we emulate raw packet QPs.
[[nodiscard]] constexpr bool is_interface(DeviceKind kind) {
  return kind == DeviceKind::af_packet || kind == DeviceKind::af_xdp;
}

}  // namespace perftest
