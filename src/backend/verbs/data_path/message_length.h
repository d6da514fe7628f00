#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstdint>

#include "workload/stream_plan.h"

namespace perftest {

// Reads a message's length from its receive completion. Most providers pass on the adapter's
// byte_len as it is, and adapters differ in what they count.
class MessageLength {
 public:
  explicit MessageLength(const StreamPlan& plan)
      : grh_bytes_(plan.workload.transport == Transport::ud ? grh_bytes : 0),
        may_omit_grh_(plan.queues.may_omit_grh),
        is_write_(plan.workload.test.verb == Verb::write),
        is_unreported_(plan.queues.omits_write_length) {}

  // Returns `expected` if the completion agrees with that length, or reports no length.
  [[nodiscard]] std::uint32_t of(const ibv_wc& arrival, std::uint32_t expected) {
    const std::uint32_t stated = arrival.byte_len;
    if (stated == grh_bytes_ + expected) [[likely]] {
      may_omit_grh_ = false;
      return expected;
    }
    if (is_unreported_ || (is_write_ && stated == 0) || (may_omit_grh_ && stated == expected))
      return expected;
    return stated - std::min(stated, grh_bytes_);
  }

 private:
  std::uint32_t grh_bytes_;
  bool may_omit_grh_;  // This is cleared once the device is seen to count the GRH.
  bool is_write_;
  bool is_unreported_;
};

}  // namespace perftest
