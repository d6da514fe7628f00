#include "backend/verbs/xdp/flow_map.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <atomic>

namespace perftest::packet {

FlowMap::FlowMap(PortRange ports) : ports_(ports) {
  libbpf_set_print(nullptr);
  const bpf_map_create_opts options{.sz = sizeof(options), .map_flags = BPF_F_MMAPABLE};
  map_ = Descriptor(bpf_map_create(BPF_MAP_TYPE_ARRAY, "perftest_flows", sizeof(std::uint32_t),
                                   sizeof(Entry), ports.count, &options));
  if (map_)
    entries_ =
        Mapping::shared(map_.get(), {.bytes = round_up(ports.count * sizeof(Entry), page_bytes())});
}

void FlowMap::steer(PortRange ports, std::uint32_t link) const {
  for (std::uint32_t port = ports.first; ports.contains(port); ++port)
    std::atomic_ref(entry(port).link).store(link + 1);
}

RxPlace FlowMap::place_of(std::uint32_t port, bool has_true_queues) const {
  const auto number = [](std::uint32_t& member) {
    const std::uint32_t value = std::atomic_ref(member).load();
    return value > 0 ? std::optional(value - 1) : std::nullopt;
  };
  return {.queue = has_true_queues ? number(entry(port).queue) : std::nullopt,
          .cpu = number(entry(port).cpu)};
}

}  // namespace perftest::packet
