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
  std::optional<Error> obstacle;  // This says why no test can run on the port.
};

struct DeviceInventory {
  DeviceIdentity identity;
  std::optional<ibv_device_attr> attributes;  // This is absent if the device cannot be opened.
  std::vector<PortInventory> ports;
  std::optional<Error> obstacle;
};

struct GpuInventory {
  GpuKind kind = GpuKind::cuda;
  GpuFacts facts;
  bool has_peer_memory = false;
  std::vector<std::pair<std::string, PciPath>> paths;  // There is one path to each PCI adapter.
};

// The devices, interfaces, GPUs and limits that `perftest info` reports.
struct Inventory {
  std::vector<DeviceInventory> devices;  // soft0 comes last.
  std::vector<Interface> interfaces;     // Only Ethernet interfaces are listed.
  std::vector<GpuInventory> gpus;
  std::optional<std::uint64_t> lockable_bytes;
  std::vector<Error> obstacles;  // These problems are not specific to one device.
  std::string command;           // This is a test command that should work here.
};

[[nodiscard]] Inventory take_inventory();

}  // namespace perftest
