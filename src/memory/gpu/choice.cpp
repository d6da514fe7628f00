#include "memory/gpu/choice.h"

#include <fmt/format.h>

#include <algorithm>

#include "util/error.h"
#include "util/text.h"

namespace perftest {
namespace {

[[noreturn]] void refuse_absent(const GpuPlan& plan, std::span<const GpuFacts> gpus) {
  std::vector<std::string> present;
  for (const GpuFacts& gpu : gpus)
    present.push_back(fmt::format("{} ({}{}{})", gpu.index, gpu.name,
                                  gpu.pci_address.empty() ? "" : " at ", gpu.pci_address));
  throw Error(fmt::format("there is no {} device {}", name_in(gpu_kind_names, plan.kind),
                          plan.index ? std::to_string(*plan.index) : "at " + *plan.pci_address),
              "this process sees " + join(present, ", "));
}

}  // namespace

// The runtime numbers only the GPUs that it may see, so they are found in the tree by address.
Gpu choose_gpu(std::shared_ptr<const GpuRuntime> runtime, const GpuPlan& plan, const PciTree& tree,
               const std::string& folder) {
  const std::string adapter = pci_address_of(folder);
  const std::vector<GpuFacts> gpus = runtime->gpus();
  std::vector<std::string> addresses(gpus.size());
  std::ranges::transform(gpus, addresses.begin(), &GpuFacts::pci_address);
  const std::size_t nearest = tree.nearest(adapter, addresses, pci_addresses_beside(folder));
  std::size_t chosen = plan.index ? *plan.index : nearest;
  if (plan.pci_address)
    chosen = static_cast<std::size_t>(std::ranges::find(addresses, *plan.pci_address) -
                                      addresses.begin());
  if (chosen >= gpus.size()) refuse_absent(plan, gpus);
  return {.runtime = std::move(runtime),
          .facts = gpus[chosen],
          .path = tree.path(adapter, addresses[chosen]),
          .nearest_index = gpus[nearest].index,
          .nearest_path = tree.path(adapter, addresses[nearest])};
}

}  // namespace perftest
