#pragma once

#include <cstdint>

#include "devices/device.h"
#include "parameters/capabilities.h"

namespace perftest {

// What cannot be asked of a device. As it stands: one that we know nothing of.
struct Quirks {
  InlineDefaults inline_defaults{.write = 0, .send = 0, .datagram = 0};
  bool prefers_builder = false;
  bool signals_every_send = false;
  bool in_kernel_software = false;
  std::uint32_t largest_default_mtu = 4096;
};

[[nodiscard]] Quirks quirks_of(const ibv_device_attr& attributes);

// soft0 has no PCI identity. It answers with this one, which is wider than any real vendor's.
inline constexpr std::uint32_t soft_vendor = 0x736f6674;

}  // namespace perftest
