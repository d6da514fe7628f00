#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/conditions.h"
#include "host/hwloc_topology.h"

namespace perftest {

// As sysfs spells it, from any of the spellings of lspci, nvidia-smi and the runtimes.
[[nodiscard]] std::optional<std::string> read_pci_address(std::string_view text);
// Of a device's folder in sysfs. Empty if it is not on PCI.
[[nodiscard]] std::string pci_address_of(const std::string& device_folder);
// Of that device, and the others of its class.
[[nodiscard]] std::vector<std::string> pci_addresses_beside(const std::string& device_folder);

class PciTree {
 public:
  PciTree();

  // Nothing if either is not in the tree.
  [[nodiscard]] std::optional<PciPath> path(const std::string& from, const std::string& to) const;
  // A place in `gpus`, which is not empty. Cards that have the same nearest GPUs share them out.
  [[nodiscard]] std::size_t nearest(const std::string& adapter, std::span<const std::string> gpus,
                                    std::span<const std::string> adapters) const;

 private:
  [[nodiscard]] std::vector<std::size_t> all_nearest(const std::string& adapter,
                                                     std::span<const std::string> gpus) const;

  HwlocTopology topology_;
};

}  // namespace perftest
