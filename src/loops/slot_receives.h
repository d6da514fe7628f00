#pragma once

#include <cstdint>
#include <vector>

#include "backend/verbs/setup/qp_set.h"
#include "loops/message_length.h"

namespace perftest {

// Keeps a receive posted on each slot of each QP's ring. It lasts from round to round.
class SlotReceives {
 public:
  SlotReceives(const QpSet& lanes, const Plan& plan);

  // For a round that brings `each` messages to each QP.
  void prime(SlotRing ring, std::uint64_t each);
  void replace(const ibv_wc& arrival);

  [[nodiscard]] static std::uint32_t lane_of(const ibv_wc& arrival) {
    return static_cast<std::uint32_t>(arrival.wr_id >> 32U);
  }
  // The address and the length of what a send brought.
  [[nodiscard]] std::uint64_t payload_of(const ibv_wc& arrival) const {
    return slot_of(arrival.wr_id) + payload_offset_;
  }
  [[nodiscard]] std::uint32_t bytes_of(const ibv_wc& arrival, std::uint32_t expected) {
    return length_.of(arrival, expected);
  }

 private:
  [[nodiscard]] std::uint64_t slot_of(std::uint64_t label) const {
    return lanes_->qps[label >> 32U].recv_buf + (static_cast<std::uint32_t>(label) * ring_.stride);
  }
  void post(std::uint64_t label);

  const QpSet* lanes_;
  std::uint32_t header_bytes_;
  std::uint32_t payload_offset_;
  std::uint32_t per_slot_;
  bool stay_posted_;
  bool is_write_;
  MessageLength length_;
  SlotRing ring_;
  std::vector<std::uint64_t> to_post_;
};

}  // namespace perftest
