#pragma once

#include <cstdint>

#include "backend/verbs/devices/device.h"
#include "workload/capabilities.h"

namespace perftest {

// Where a port's true rate can be read.
enum class RateSource : std::uint8_t {
  // The speed of its network interface, if it is Ethernet. Most drivers round that to a few of
  // InfiniBand's rates for sysfs, or give a constant.
  interface,
  sysfs,
  // EFA's sysfs rate is a constant in older kernels, and stops at 400 Gbit/s in later ones.
  efa,
};

// What cannot be asked of a device. As it stands: one that we know nothing of.
struct Quirks {
  InlineDefaults inline_defaults{.write = 0, .send = 0, .datagram = 0};
  bool prefers_qp_ex = false;
  bool signals_every_send = false;
  bool in_kernel_software = false;
  bool is_mlx5 = false;
  bool has_connections = true;  // EFA has only UD and SRD
  std::uint32_t largest_default_mtu = 4096;
  // A depth that the device takes although `max_qp_wr` may be lower.
  std::uint32_t known_queue_depth = 0;
  // The source shows that a UD receive's `byte_len` includes the 40 bytes for the GRH.
  bool counts_grh = false;
  RateSource rate_source = RateSource::interface;
};

[[nodiscard]] Quirks quirks_of(const ibv_device_attr& attributes);

// soft0 has no PCI identity. It answers with this one, which is wider than any real vendor's.
inline constexpr std::uint32_t soft_vendor = 0x736f6674;

}  // namespace perftest
