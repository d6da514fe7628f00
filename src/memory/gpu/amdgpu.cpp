#include "memory/gpu/amdgpu.h"

#include <fmt/format.h>

#include <fstream>

#include "util/error.h"

namespace perftest::amdgpu {
namespace {

void check_configuration(std::ifstream& file) {
  bool has_peer_to_peer = false;
  for (std::string line; std::getline(file, line);) {
    has_peer_to_peer = has_peer_to_peer || line == "CONFIG_PCI_P2PDMA=y";
    // A kernel that does not know this option at all always has the feature.
    if (line == "# CONFIG_DMABUF_MOVE_NOTIFY is not set")
      throw Error("the buffer would move to host memory",
                  "this kernel lacks CONFIG_DMABUF_MOVE_NOTIFY");
  }
  if (!has_peer_to_peer)
    throw Error("the buffer would move to host memory", "this kernel lacks CONFIG_PCI_P2PDMA");
}

}  // namespace

void require_peer_to_peer_kernel(const std::string& release, const std::string& root) {
  for (const std::string& path :
       {"/boot/config-" + release, "/usr/lib/modules/" + release + "/config",
        "/lib/modules/" + release + "/build/.config", "/usr/lib/kernel/config-" + release,
        "/usr/lib/ostree-boot/config-" + release, "/usr/src/linux-headers-" + release + "/.config",
        "/usr/src/linux-" + release + "/.config"}) {
    std::ifstream file(root + path);
    if (!file) continue;
    check_configuration(file);
    return;
  }
  throw Error("the buffer might move to host memory",
              fmt::format("/boot/config-{} is not there to show that this kernel has "
                          "CONFIG_DMABUF_MOVE_NOTIFY and CONFIG_PCI_P2PDMA",
                          release));
}

std::optional<MemoryUse> memory_use(const std::string& folder) {
  MemoryUse use;
  if (std::ifstream(folder + "/mem_info_vram_used") >> use.vram &&
      std::ifstream(folder + "/mem_info_gtt_used") >> use.gtt)
    return use;
  return std::nullopt;
}

bool has_moved_to_host(MemoryUse before, MemoryUse after, std::uint64_t bytes) {
  return after.gtt >= before.gtt + (bytes / 2) && after.vram + (bytes / 2) <= before.vram;
}

}  // namespace perftest::amdgpu
