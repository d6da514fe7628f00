#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backend/frames/frame_port.h"
#include "engine/stream/sender.h"

namespace perftest {

// The tagged payload of a stream: frames that are numbered in one sequence, and dealt to the flows.
class FrameTransmitter final : public Transmitter {
 public:
  // `frames` is the count of a counted round. The frames of a warm-up are numbered apart.
  FrameTransmitter(FramePort& port, const LoopContext& context, const StreamConfig& config,
                   std::uint64_t frames, bool is_warm_up);

  std::uint64_t collect() override;
  std::uint64_t post(Allowance allowance) override;
  void close() override;
  void idle(Ticks now) override { tx_->check_progress(now); }

  [[nodiscard]] bool has_posted_all() const override { return next_ == end_; }
  [[nodiscard]] bool awaits_completion() const override { return !tx_->is_empty(); }
  [[nodiscard]] bool is_flushing(Ticks now) override;
  [[nodiscard]] bool waits_without_event() const override {
    return closing_since_ || flushing_since_;
  }

  [[nodiscard]] std::uint64_t sent_on(std::uint32_t flow) const {
    return flow_schedule_.share(flow, 0, next_);
  }

 private:
  [[nodiscard]] std::uint64_t closing_frames_due() const;
  [[nodiscard]] std::uint32_t qp_of(std::uint64_t frame) const;
  [[nodiscard]] std::uint64_t frames_on_same_qp() const;
  // Each adds the frames before `end`, as far as there is room. The first is false if frames differ
  // too much to be written in runs.
  bool add_runs(Tag tag, std::uint64_t end);
  void add_singly(Tag tag, std::uint64_t end, std::uint64_t closing_from);

  FramePort* port_;
  TxQueue* tx_;
  const Clock* clock_;
  FlowSchedule flow_schedule_;
  std::uint32_t list_;
  std::vector<std::uint32_t> sizes_;  // This is one period of a --size-mix.
  // After so many frames the sizes shift by one against the flows, so that each flow gets them all.
  std::uint64_t mix_cycle_ = 1;
  StreamKind kind_;
  bool is_warm_up_;
  bool spreads_closing_frames_;
  std::uint64_t next_ = 0;
  std::uint64_t completed_ = 0;
  std::uint64_t end_;
  std::optional<Ticks> closing_since_;  // This is set while the closing frames are spread out.
  std::optional<Ticks> flushing_since_;
};

}  // namespace perftest
