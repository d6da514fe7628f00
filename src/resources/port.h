#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "devices/device.h"
#include "parameters/capabilities.h"
#include "resources/endpoint.h"

namespace perftest {

// An active port, and the address that it is reached at.
struct Port {
  DeviceIdentity device;
  std::string firmware;
  bool is_ethernet = false;
  std::uint16_t lid = 0;
  std::optional<Gid> gid;
  Capabilities capabilities;
};

// Throws if the port is absent or down, or the GID's entry is empty.
[[nodiscard]] Port inspect_port(const Device& device, std::uint8_t number,
                                std::optional<std::uint8_t> gid_index);

// The same for raw packet QPs, which need Ethernet and no GID.
[[nodiscard]] Port inspect_raw_port(Device& device, std::uint8_t number);

// As perftest 6.29 ranks them: IPv4, then not link-local, then RoCE v2, then the lowest index.
[[nodiscard]] const ibv_gid_entry* best_gid(std::span<const ibv_gid_entry> entries);

}  // namespace perftest
