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

// Converts a PCI address from the spelling of lspci, nvidia-smi or a GPU runtime to that of sysfs.
[[nodiscard]] std::optional<std::string> read_pci_address(std::string_view text);
// Takes a device's folder in sysfs. The result is empty if the device is not on PCI.
[[nodiscard]] std::string pci_address_of(const std::string& device_folder);
// Returns the PCI addresses of every device in the same sysfs class, including this one.
[[nodiscard]] std::vector<std::string> pci_addresses_beside(const std::string& device_folder);

class PciTree {
 public:
  PciTree();

  // Returns nothing if either device is not in the tree.
  [[nodiscard]] std::optional<PciPath> path(const std::string& from, const std::string& to) const;
  // Returns the index of the adapter's nearest GPU in `gpus`, which must not be empty. Cards that
  // have the same nearest GPUs are spread across them.
  [[nodiscard]] std::size_t nearest(const std::string& adapter, std::span<const std::string> gpus,
                                    std::span<const std::string> adapters) const;

 private:
  [[nodiscard]] std::vector<std::size_t> all_nearest(const std::string& adapter,
                                                     std::span<const std::string> gpus) const;

  HwlocTopology topology_;
};

}  // namespace perftest
