#pragma once

#include <cstdint>

#include "backend/verbs/devices/device.h"
#include "workload/capabilities.h"

namespace perftest {

// Where a port's true rate can be read.
enum class RateSource : std::uint8_t {
  // Use the network interface's speed on Ethernet. In sysfs, most drivers round it to an InfiniBand
  // rate or report a constant.
  interface,
  sysfs,
  // EFA's sysfs rate is a constant in older kernels, and stops at 400 Gbit/s in later ones.
  efa,
};

// Facts about a device that verbs cannot query. The defaults describe an unknown device.
struct Quirks {
  InlineDefaults inline_defaults{.write = 0, .send = 0, .datagram = 0};
  bool prefers_qp_ex = false;
  bool signals_every_send = false;
  bool in_kernel_software = false;
  bool is_mlx5 = false;
  bool has_connections = true;  // EFA has only UD and SRD.
  std::uint32_t largest_default_mtu = 4096;
  // A depth that the device takes although `max_qp_wr` may be lower.
  std::uint32_t known_queue_depth = 0;
  // The driver's source shows that a UD receive's `byte_len` includes the 40-byte GRH.
  bool counts_grh = false;
  RateSource rate_source = RateSource::interface;
};

[[nodiscard]] Quirks quirks_of(const ibv_device_attr& attributes);

// soft0 has no PCI identity, so it reports this vendor ID, which is wider than any real one.
inline constexpr std::uint32_t soft_vendor = 0x736f6674;

}  // namespace perftest
