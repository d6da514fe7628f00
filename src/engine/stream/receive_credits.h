#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "engine/stream/counter_link.h"

namespace perftest {

// iWARP cannot retry a message that finds no receive. So the receiver writes its count to the
// sender three times for each queue's worth, and the sender keeps within the receive queue.
// Upstream perftest does the same, so the counter's format is fixed.
class ReceiveCredits {
 public:
  // `peer_depth` is the depth of each of the peer's receive queues.
  ReceiveCredits(CounterLink& link, std::size_t qps, std::uint32_t depth, std::uint32_t peer_depth)
      : link_(&link), depth_(depth), peer_depth_(peer_depth), received_(qps) {
    link.clear_from_peer(counter);
  }

  // For the sender: how many more messages may follow `sent` on this QP.
  [[nodiscard]] std::uint64_t credit(std::uint32_t qp, std::uint64_t sent) const {
    const std::uint32_t in_flight =
        static_cast<std::uint32_t>(sent) - link_->from_peer(qp, counter);
    // A count from the round before may arrive late.
    const std::uint64_t owed = in_flight > peer_depth_ ? sent : in_flight;
    return peer_depth_ - 1 - std::min<std::uint64_t>(owed, peer_depth_ - 1);
  }

  // For the receiver, once it has replaced the receive.
  void count_arrival(std::uint32_t qp) {
    const std::uint32_t received = ++received_[qp];
    if (received % depth_ % std::max(depth_ / 3, 1U) == 0) link_->set(qp, counter, received, true);
  }

 private:
  static constexpr std::uint32_t counter = 0;

  CounterLink* link_;
  std::uint32_t depth_;
  std::uint32_t peer_depth_;
  std::vector<std::uint32_t> received_;
};

}  // namespace perftest
