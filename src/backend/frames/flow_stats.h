#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backend/frames/handshake.h"
#include "backend/frames/sequence_tracker.h"
#include "backend/frames/slow_flows.h"
#include "stats/flow_histograms.h"

namespace perftest {

// What became of a latency client's requests on each flow.
class FlowStats {
 public:
  FlowStats(const RawPlan& plan, TickRate rate);

  void open(const Handshake& handshake);
  // Of each request, one of these two. `sequence` is the number of its last frame.
  void answered(std::uint64_t sequence) {
    Outcomes& outcomes = outcomes_of(sequence);
    ++outcomes.answered;
    outcomes.lost_in_a_row = 0;
    if (sequence < last_answered_) return;
    last_answered_ = sequence;
    lost_in_a_row_ = 0;
  }
  void lose(std::uint64_t sequence);
  // A time near that of the answers that are entered next.
  void set_time(Ticks now) { sequences_.set_time(now); }

  // Nobody waits for an answer on a flow that has stopped giving any while others still do.
  [[nodiscard]] bool is_worth_waiting_for(std::uint64_t sequence) const;
  // Such a request is lost, unless its answer comes after all.
  void skip(std::uint64_t sequence);
  bool take_back_loss(std::uint64_t sequence);
  [[nodiscard]] bool has_skipped() const { return skipped_ > 0; }
  // Of every answer with a tag, however late. False for a copy, and in the warm-up.
  bool enter(const Tag& tag) {
    return !tag.warm_up && sequences_.enter(flow_schedule_.flow_of(tag.sequence), tag.sequence);
  }
  void came_late(std::uint64_t sequence) { ++outcomes_of(sequence).late; }
  void sample(std::uint64_t sequence, Ticks sample) {
    const std::uint32_t flow = flow_schedule_.flow_of(sequence);
    if (samples_) samples_->record(flow, sample.count);
    Outcomes& outcomes = outcomes_[flow];
    if (outcomes.samples++ > 0)
      outcomes.jitter.add_change(static_cast<std::int64_t>((sample - outcomes.last_sample).count));
    outcomes.last_sample = sample;
  }

  [[nodiscard]] bool can_tell_speed(std::uint64_t requests) const {
    return samples_ && requests >= fewest_samples_for_speed * flow_schedule_.flows;
  }
  [[nodiscard]] SlowSuspects slow_suspects() const;
  // Those whose samples alone leave no doubt.
  [[nodiscard]] std::vector<std::uint32_t> steadily_slow(const SlowSuspects& suspects) const;
  void name_slow(const std::vector<std::uint32_t>& flows);

  [[nodiscard]] std::uint64_t lost() const;
  // When the answers stopped for good on every flow. `in_flight` requests may be lost together.
  [[nodiscard]] std::optional<double> stopped_at(std::uint64_t in_flight) const;
  // For a run of the frames from `first` to before `end`, whose row has this latency.
  [[nodiscard]] std::vector<FlowResult> flows(std::uint64_t first, std::uint64_t end,
                                              const std::optional<Latency>& latency) const;
  [[nodiscard]] std::vector<FlowEnd> flow_ends() const;

 private:
  struct Outcomes {
    std::uint64_t answered = 0;
    std::uint64_t lost = 0;
    std::uint64_t late = 0;  // of the lost
    std::uint64_t lost_in_a_row = 0;
    std::uint64_t skipped_from = no_limit;  // The first request that was not waited for.
    std::uint64_t samples = 0;
    Ticks last_sample;
    Jitter jitter;  // A round trip is the transit time here.
    bool is_slow = false;
  };

  [[nodiscard]] Outcomes& outcomes_of(std::uint64_t sequence) {
    return outcomes_[flow_schedule_.flow_of(sequence)];
  }

  [[nodiscard]] std::uint64_t tries_charged(std::uint32_t flow) const;

  FlowSchedule flow_schedule_;
  bool has_ports_;
  std::uint64_t last_answered_ = 0;
  std::uint64_t lost_in_a_row_ = 0;  // Of the requests after that one.
  std::uint64_t skipped_ = 0;
  Handshake handshake_;
  std::vector<Outcomes> outcomes_;
  SequenceTracker sequences_;
  std::optional<FlowHistograms> samples_;
};

}  // namespace perftest
