#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace perftest {

// Which flow each frame of a run is on: a burst on each in turn.
struct FlowSchedule {
  std::uint32_t flows = 1;
  std::uint32_t burst = 1;
  // From this frame on, the bursts are of one.
  std::uint64_t tail = std::numeric_limits<std::uint64_t>::max();

  // With the frames that do not fill a round dealt singly, so that no two flows differ by two.
  [[nodiscard]] FlowSchedule evened_for(std::uint64_t frames) const {
    return {.flows = flows, .burst = burst, .tail = frames - (frames % round())};
  }

  [[nodiscard]] std::uint32_t burst_at(std::uint64_t frame) const {
    return frame < tail ? burst : 1;
  }
  [[nodiscard]] std::uint32_t flow_of(std::uint64_t frame) const {
    return flows == 1 ? 0 : static_cast<std::uint32_t>(frame / burst_at(frame) % flows);
  }

  // How many of the frames from `first` to before `end` are on the flow.
  [[nodiscard]] std::uint64_t share(std::uint32_t flow, std::uint64_t first,
                                    std::uint64_t end) const {
    return end > first ? before(flow, end) - before(flow, first) : 0;
  }

 private:
  [[nodiscard]] std::uint64_t round() const { return std::uint64_t{flows} * burst; }

  [[nodiscard]] std::uint64_t before(std::uint32_t flow, std::uint64_t end) const {
    const auto dealt = [&](std::uint64_t frames, std::uint64_t each) {
      const std::uint64_t rest = frames % (flows * each);
      return (frames / (flows * each) * each) + std::min(each, rest - std::min(rest, flow * each));
    };
    return dealt(std::min(end, tail), burst) + dealt(end - std::min(end, tail), 1);
  }
};

}  // namespace perftest
