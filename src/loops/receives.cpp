#include "loops/receives.h"

namespace perftest {

Receives::Receives(const Lanes& lanes, const Workload& workload, const Queues& queues,
                   const MemoryPlan& memory)
    : shared_(lanes.shared_receives),
      key_(lanes.each.front().local_key),
      header_bytes_(workload.transport == Transport::ud ? route_header_bytes : 0),
      payload_offset_(static_cast<std::uint32_t>(round_up(header_bytes_, memory.cache_line_bytes))),
      room_bytes_(header_bytes_ + workload.largest_size()),
      may_be_late_(workload.all_sizes && !workload.reliable()) {
  const auto sharers = static_cast<std::uint32_t>(shared_ != nullptr ? lanes.each.size() : 1);
  for (const Lane& lane : lanes.each) {
    const bool takes_remainder = inlets_.size() < queues.receive_depth % sharers;
    inlets_.push_back({.qp = lane.qp,
                       .landing = lane.landing + payload_offset_ - header_bytes_,
                       .depth = (queues.receive_depth / sharers) + (takes_remainder ? 1 : 0)});
  }
}

void Receives::prime(std::uint32_t size, Layout layout, std::uint64_t each) {
  size_ = size;
  layout_ = layout;
  for (Inlet& inlet : inlets_) {
    inlet.offset = 0;
    inlet.to_post = each - std::min<std::uint64_t>(each, inlet.posted);
    for (; inlet.posted < inlet.depth && inlet.to_post > 0; ++inlet.posted) post(inlet);
  }
}

}  // namespace perftest
