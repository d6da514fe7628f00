#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "backend/verbs/devices/device.h"
#include "backend/verbs/setup/gids.h"
#include "workload/capabilities.h"

namespace perftest {

// An active port, and the address that it is reached at.
struct Port {
  DeviceIdentity device;
  std::uint8_t number = 1;
  std::string firmware;
  bool is_ethernet = false;
  std::uint16_t lid = 0;
  std::optional<Gid> gid;
  std::vector<GidEntry> usable_gids;  // The best entry comes first.
  std::optional<double> link_bits_per_second;
  Capabilities capabilities;

  [[nodiscard]] PortInfo info() const {
    return {.device = device.name,
            .kind = device.kind,
            .is_hardware = device.kind == DeviceKind::adapter,
            .sysfs_path = device.sysfs_path,
            .number = number,
            .firmware = firmware,
            .is_ethernet = is_ethernet,
            .link_bits_per_second = link_bits_per_second,
            .capabilities = capabilities};
  }
};

struct PortSelector {
  std::uint8_t number = 1;
  GidSelector gid;
  std::optional<bool> is_ethernet;  // This overrides the link layer that the port reports.
};

// Throws if the port is absent or down, or the GID's entry is empty.
[[nodiscard]] Port inspect_port(Device& device, const PortSelector& selector);

// Inspects a port for raw packet QPs, which need Ethernet but no GID.
[[nodiscard]] Port inspect_raw_port(Device& device, const PortSelector& selector);

}  // namespace perftest
