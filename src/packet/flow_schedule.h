#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace perftest {

// Assigns each frame of a run to a flow. The flows take turns, one burst each.
struct FlowSchedule {
  std::uint32_t flows = 1;
  std::uint32_t burst = 1;
  // From this frame on, each burst is a single frame.
  std::uint64_t tail = std::numeric_limits<std::uint64_t>::max();

  // Returns a schedule that deals the last, partial round one frame at a time, so that the flows'
  // totals differ by at most one.
  [[nodiscard]] FlowSchedule evened_for(std::uint64_t frames) const {
    return {.flows = flows, .burst = burst, .tail = frames - (frames % round())};
  }

  [[nodiscard]] std::uint32_t burst_at(std::uint64_t frame) const {
    return frame < tail ? burst : 1;
  }
  [[nodiscard]] std::uint32_t flow_of(std::uint64_t frame) const {
    return flows == 1 ? 0 : static_cast<std::uint32_t>(frame / burst_at(frame) % flows);
  }

  // Counts the flow's frames in [first, end).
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
