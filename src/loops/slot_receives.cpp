#include "loops/slot_receives.h"

#include "loops/faults.h"
#include "util/mapping.h"

namespace perftest {

SlotReceives::SlotReceives(const QpSet& lanes, const Plan& plan)
    : lanes_(&lanes),
      header_bytes_(plan.workload.transport == Transport::ud ? grh_bytes : 0),
      payload_offset_(
          static_cast<std::uint32_t>(round_up(header_bytes_, plan.memory.cache_line_bytes))),
      per_slot_(receives_per_slot(plan.workload)),
      stay_posted_(keeps_receives_posted(plan.workload)),
      is_write_(plan.workload.test.verb == Verb::write),
      length_(plan) {}

void SlotReceives::prime(SlotRing ring, std::uint64_t each) {
  if (stay_posted_ && !to_post_.empty()) return;
  ring_ = ring;
  to_post_.assign(lanes_->qps.size(), stay_posted_ ? UINT64_MAX : each);
  for (std::uint64_t lane = 0; lane < to_post_.size(); ++lane)
    for (std::uint32_t slot = 0; slot < ring.slots * per_slot_; ++slot) post(lane << 32U | slot);
}

void SlotReceives::replace(const ibv_wc& arrival) { post(arrival.wr_id); }

void SlotReceives::post(std::uint64_t label) {
  const QpContext& lane = lanes_->qps[label >> 32U];
  std::uint64_t& left = to_post_[label >> 32U];
  if (left == 0) return;
  --left;
  const std::uint32_t unused = payload_offset_ - header_bytes_;
  ibv_sge sge{.addr = slot_of(label) + unused,
              .length = is_write_ ? 0 : static_cast<std::uint32_t>(ring_.stride - unused),
              .lkey = lane.lkey};
  ibv_recv_wr request{.wr_id = label, .sg_list = &sge, .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  check_posted(lanes_->srq != nullptr ? ibv_post_srq_recv(lanes_->srq, &request, &refused)
                                      : ibv_post_recv(lane.qp, &request, &refused));
}

}  // namespace perftest
