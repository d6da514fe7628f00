#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "loops/checked/lane_window.h"
#include "loops/pattern.h"
#include "loops/traffic.h"

namespace perftest {

// The other half of a checked stream. It checks what is sent or written here, lays out what is to
// be read, and at the end checks the sum of atomics.
class Target {
 public:
  Target(const LoopContext& context, const StreamConfig& round);

  bool step();
  void idle(Ticks now);

  [[nodiscard]] bool finished() const;
  // Only where some may be lost. Otherwise the initiator's count is the row's.
  [[nodiscard]] std::optional<Count> count() const;
  void check_sums() const;

 private:
  bool take_arrivals();
  void take(const ibv_wc& arrival);
  bool check_writes(std::uint32_t lane);
  bool lay_out(std::uint32_t lane);
  [[nodiscard]] std::optional<std::uint64_t> end() const;
  [[nodiscard]] Pattern pattern_of(std::uint32_t lane, std::uint64_t number) const;
  [[nodiscard]] std::uint64_t slot_of(std::uint32_t lane, std::uint64_t number) const;
  [[nodiscard]] std::byte* message_at(std::uint32_t lane, std::uint64_t address) const;
  void lay_out_next(std::uint32_t lane);
  void publish();

  LoopContext context_;
  StreamConfig round_;
  std::vector<LaneWindow> lanes_;
  std::vector<ibv_wc> completions_;
  std::uint64_t done_on_all_ = 0;
  std::uint64_t delivered_ = 0;
  bool has_lost_ = false;
  // Those before `overdue_` have had their time to land since the initiator said that they left.
  std::uint64_t overdue_ = 0;
  std::uint64_t announced_ = 0;
  Ticks announced_at_;
};

}  // namespace perftest
