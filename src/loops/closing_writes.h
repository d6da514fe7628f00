#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "loops/control_write.h"
#include "loops/faults.h"
#include "loops/poisoned_places.h"
#include "loops/traffic.h"

namespace perftest {

// After a round of plain UC writes, the sender writes the start of its first message again on every
// queue pair, as often as the target asks. That shows which of them still have a path.
class ClosingWrites {
 public:
  // The target asks with this once it has seen enough.
  static constexpr std::uint64_t no_more = no_limit;

  [[nodiscard]] static std::uint32_t bytes_for(const Message& message) {
    return std::min(message.bytes, PoisonedPlaces::most_bytes);
  }

  ClosingWrites(const LoopContext& context, const StreamConfig& round)
      : context_(context), bytes_(bytes_for(round.message)) {}

  [[nodiscard]] bool finished() const {
    return context_.progress->peer_credits().closing_asked == no_more;
  }

  void answer_target() {
    const std::uint64_t asked = context_.progress->peer_credits().closing_asked;
    if (asked == answered_ || asked == no_more) return;
    context_.stop->throw_if_raised();
    for (const QpContext& lane : context_.lanes->qps) post(lane);
    for (std::size_t completed = 0; completed < context_.lanes->qps.size();) {
      context_.stop->throw_if_raised();
      for (const ibv_wc& completion : poll(context_.lanes->send_cq, completions_)) {
        check_status(completion);
        ++completed;
      }
    }
    answered_ = asked;
    context_.progress->show_closing_sent(asked);
  }

 private:
  void post(const QpContext& lane) const {
    post_control_write(lane.qp,
                       {.source = {.addr = lane.send_buf, .length = bytes_, .lkey = lane.send_lkey},
                        .remote_address = lane.remote,
                        .rkey = lane.rkey});
  }

  LoopContext context_;
  std::uint32_t bytes_;
  std::uint64_t answered_ = 0;
  std::array<ibv_wc, Queues::poll_batch> completions_{};
};

}  // namespace perftest
