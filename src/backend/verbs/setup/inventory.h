#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/verbs/setup/gids.h"
#include "host/conditions.h"
#include "host/interface.h"
#include "memory/gpu/runtime.h"
#include "util/error.h"

namespace perftest {

struct PortInventory {
  std::uint8_t number = 1;
  ibv_port_attr attributes{};
  Conditions conditions;
  std::vector<GidEntry> gids;
  std::optional<std::uint8_t> default_gid;
  std::optional<Error> obstacle;  // to any test on it
};

struct DeviceInventory {
  DeviceIdentity identity;
  std::optional<ibv_device_attr> attributes;  // unless it cannot be opened
  std::vector<PortInventory> ports;
  std::optional<Error> obstacle;
};

struct GpuInventory {
  GpuKind kind = GpuKind::cuda;
  GpuFacts facts;
  bool has_peer_memory = false;
  std::vector<std::pair<std::string, PciPath>> paths;  // to each adapter that is on PCI
};

// What this machine offers this user.
struct Inventory {
  std::vector<DeviceInventory> devices;  // soft0 is the last
  std::vector<Interface> interfaces;     // that carry Ethernet
  std::vector<GpuInventory> gpus;
  std::optional<std::uint64_t> lockable_bytes;
  std::vector<Error> obstacles;  // that are no one device's
  std::string command;           // that would work
};

[[nodiscard]] Inventory take_inventory();

}  // namespace perftest
