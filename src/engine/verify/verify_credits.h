#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "engine/loop.h"
#include "engine/stream/counter_link.h"
#include "engine/stream_config.h"

namespace perftest {

// Under --verify a slot is filled again only once its message has been checked. So the side that
// fills slots tells how many it has produced, and the other how many it has consumed.
//
// On RC each QP's counts are written on the data path. Other transports may lose or reorder such a
// write, or cannot send it back. There the least of the QPs' counts crosses the control connection.
class VerifyCredits {
 public:
  enum class Kind : std::uint8_t { produced = 0, consumed = 1 };  // These index a CounterBlock.

  // `link` is null where the control connection carries the counts.
  VerifyCredits(const LoopContext& context, const StreamConfig& config, std::size_t qps,
                CounterLink* link);

  [[nodiscard]] bool is_on_data_path() const { return link_ != nullptr; }

  // Sets one of this side's counts. `is_last` has it written without delay.
  void set(Kind kind, std::uint32_t qp, std::uint64_t count, bool is_last = false);
  // Passes on what has been set. Small changes wait for `publish_all`.
  void publish(Kind kind);
  void publish_all(Kind kind);
  [[nodiscard]] bool is_publishing(Kind kind) const;

  [[nodiscard]] std::uint64_t from_peer(Kind kind, std::uint32_t qp);

 private:
  struct Counts {
    std::uint64_t own = 0;
    std::uint64_t urged = 0;  // The latest value of `own` that was to be written without delay.
    std::uint64_t peer = 0;
  };

  [[nodiscard]] static std::uint32_t index_of(Kind kind) {
    return static_cast<std::uint32_t>(kind);
  }
  [[nodiscard]] static std::uint64_t Credits::* member_of(Kind kind) {
    return kind == Kind::produced ? &Credits::produced : &Credits::consumed;
  }

  Progress* progress_;
  CounterLink* link_;
  std::uint32_t round_tag_;
  std::uint64_t step_;
  std::array<std::vector<Counts>, CounterBlock::counters> counts_;
  std::array<bool, CounterBlock::counters> has_changed_{};
};

}  // namespace perftest
