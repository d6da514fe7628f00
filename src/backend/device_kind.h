#pragma once

#include <cstdint>

#include "util/names.h"

namespace perftest {

enum class DeviceKind : std::uint8_t {
  adapter,
  kernel_software,
  shared_memory,
  af_packet,
  libfabric
};
inline constexpr auto device_kind_names =
    name_table<DeviceKind>({{DeviceKind::adapter, "adapter"},
                            {DeviceKind::kernel_software, "kernel-software"},
                            {DeviceKind::shared_memory, "shared-memory"},
                            {DeviceKind::af_packet, "af-packet"},
                            {DeviceKind::libfabric, "libfabric"}});

}  // namespace perftest
