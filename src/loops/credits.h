#pragma once

#include <endian.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "backend/verbs/setup/qp_set.h"
#include "loops/control_write.h"
#include "loops/faults.h"
#include "util/mapping.h"

namespace perftest {

// iWARP cannot retry a send that finds no receive. So the receiver writes its count to the sender
// three times in each queue's worth, and the sender keeps within the queue. It is perftest's
// scheme.

[[nodiscard]] inline CreditCounters& counters_of(const QpContext& lane) {
  return *pointer_to<CreditCounters>(lane.credits);
}

// How many more may follow `sent`.
[[nodiscard]] inline std::uint64_t credit_on(const QpContext& lane, std::uint64_t sent) {
  const std::uint32_t in_flight =
      static_cast<std::uint32_t>(sent) -
      le32toh(std::atomic_ref(counters_of(lane).granted).load(std::memory_order_acquire));
  // A count from the round before may land late.
  const std::uint64_t owed = in_flight > lane.peer_depth ? sent : in_flight;
  return lane.peer_depth - 1 - std::min<std::uint64_t>(owed, lane.peer_depth - 1);
}

class CreditGiver {
 public:
  CreditGiver(const QpSet& lanes, std::uint32_t depth)
      : lanes_(&lanes), depth_(depth), step_(std::max(depth / 3, 1U)) {
    for (const QpContext& lane : lanes.qps) counters_of(lane).received = 0;
  }

  // Once the receive has been replaced. The write's completion stands for no message of the QP.
  void count(std::uint64_t index) {
    const QpContext& lane = lanes_->qps[index];
    std::uint32_t& received = counters_of(lane).received;
    received = htole32(le32toh(received) + 1);
    if (le32toh(received) % depth_ % step_ != 0) return;
    if (takes_completions_) static_cast<void>(poll(lanes_->send_cq, completions_));
    post_control_write(lane.qp, {.id = index,
                                 .source = {.addr = address_of(&received),
                                            .length = sizeof(received),
                                            .lkey = lane.credits_lkey},
                                 .remote_address = lane.remote_credits,
                                 .rkey = lane.remote_credits_rkey});
  }

  // For when no sender polls that queue.
  void take_completions(bool wanted) { takes_completions_ = wanted; }

 private:
  const QpSet* lanes_;
  std::uint32_t depth_;
  std::uint32_t step_;
  bool takes_completions_ = false;
  std::array<ibv_wc, Queues::poll_batch> completions_{};
};

}  // namespace perftest
