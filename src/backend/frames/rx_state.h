#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "backend/frames/sequence_tracker.h"
#include "packet/flow_schedule.h"
#include "packet/rx_filter.h"

namespace perftest {

// What a receiver is told of the run by its own command line.
struct RxConfig {
  FlowSchedule flow_schedule;
  bool has_ports = false;
  std::uint32_t size_bytes = 0;
  std::optional<std::uint64_t> frames;  // nothing in a timed run
  std::uint64_t warm_up = 0;
  bool count_is_given = false;  // or else tags overrule it
  bool stops_at_count = false;  // what comes after that many is no part of the run
  bool may_join_late = false;   // the run starts at the first frame that is seen
  bool is_endless = false;      // so its loss is counted while frames are in flight
  TickRate rate;
};

// Follows the peer's run from its frames alone: how much of it has come, and whether it is over.
class RxState {
 public:
  enum class Entry : std::uint8_t {
    counted,
    uncounted,  // the peer's, such as a warm-up or an earlier try
    refused,    // a stray, a copy, or past the end
  };

  explicit RxState(const RxConfig& rx_config)
      : rx_config_(rx_config), sequences_(rx_config.flow_schedule.flows, rx_config.rate) {}

  // The time of the frames that are admitted next.
  void set_time(Ticks now) { sequences_.set_time(now); }
  // This side was listening before the peer's first frame, so those before the first seen are lost.
  void count_from_start() { first_ = 0; }

  // Throws if the tags show that the peer's command line does not go with ours.
  [[nodiscard]] Entry admit(const ClassifiedFrame& seen, std::uint32_t size);

  // These two are the sequence tracker's, for frames that are like the last one counted.
  [[nodiscard]] SequenceTracker::Run begin_run() {
    SequenceTracker::Run run = sequences_.begin_run();
    // The frame that reaches the limit ends the round, so it must be admitted in full.
    run.room = limit_ ? *limit_ - std::min(*limit_, run.next + 1) : UINT64_MAX;
    return run;
  }
  void end_run(const SequenceTracker::Run& run) {
    sequences_.end_run(run);
    seen_end_ = std::max(seen_end_, run.next);
  }
  // A latency client counts its warm-up pings too, but not its later probes of slow flows.
  [[nodiscard]] bool is_clients_ping(const ClassifiedFrame& seen, Entry entry) const {
    return entry == Entry::counted ||
           (seen.tag && seen.tag->warm_up && !seen.tag->frames_left && delivered() == 0);
  }
  // Follows each frame of a stream that was counted.
  void add_arrival(const ClassifiedFrame& seen, std::uint32_t qp_index, std::uint32_t arrival_ns);
  [[nodiscard]] std::optional<double> jitter_ns(std::uint32_t flow) const {
    return sequences_.jitter_ns(flow);
  }

  // A control connection has said how many were sent.
  void end_after(std::uint64_t frames);
  // This side's time is up: of a tagged run, only frames that are overdue still count.
  void stop_here();
  // The frames before the announced end have had their time to come.
  void stop_waiting() { has_waited_ = true; }
  // Nothing more will come, though more was expected.
  void give_up();
  // Throws if the peer's run was not as long as the count that was typed here.
  void check_count() const;

  [[nodiscard]] bool has_begun() const { return has_begun_; }
  [[nodiscard]] bool is_tagged() const { return is_tagged_; }
  [[nodiscard]] bool knows_end() const { return end_.has_value(); }
  // Those after the latest that has come. It needs the end.
  [[nodiscard]] std::uint64_t frames_to_come() const { return *end_ - std::min(*end_, seen_end_); }
  [[nodiscard]] bool is_complete() const;
  [[nodiscard]] StreamKind kind() const { return kind_; }
  // The number of the first frame that is part of the run, of the first that came, and after the
  // latest that came.
  [[nodiscard]] std::uint64_t first() const { return first_; }
  [[nodiscard]] std::uint64_t first_seen() const { return first_seen_; }
  [[nodiscard]] std::uint64_t seen_end() const { return seen_end_; }
  // A timed sender's closing frames come after its time, and so are no part of its rate.
  [[nodiscard]] std::uint64_t delivered_in_time() const {
    return delivered() -
           (kind_ == StreamKind::paced || kind_ == StreamKind::overload ? closing_ : 0);
  }
  // Whether the frames that are still missing of a typed count are no more than these.
  [[nodiscard]] bool lacks_at_most(std::uint64_t frames) const;

  [[nodiscard]] std::uint64_t delivered() const { return sequences_.total(); }
  [[nodiscard]] std::optional<std::uint64_t> lost() const;
  [[nodiscard]] std::vector<FlowCount> flows() const;
  // That were counted until a tagged peer came, or came beside it.
  [[nodiscard]] std::uint64_t foreign() const { return foreign_; }

 private:
  [[nodiscard]] Entry admit_untagged(std::uint32_t flow);
  [[nodiscard]] Entry admit_tagged(std::uint32_t flow, const Tag& tag);
  void meet(const Tag& tag);
  void note_misfit(const ClassifiedFrame& seen, std::uint32_t size);
  [[nodiscard]] std::optional<std::uint64_t> accounted_end() const;
  // An endless run can be stopped at any moment, also amid the peer's closing frames.
  [[nodiscard]] bool may_have_frames_in_flight() const {
    return rx_config_.is_endless && !(end_ && has_waited_);
  }
  [[nodiscard]] std::uint64_t in_flight_on(std::uint32_t flow) const;

  RxConfig rx_config_;
  SequenceTracker sequences_;
  FlowSchedule flow_schedule_ = rx_config_.flow_schedule;  // as the peer deals its frames
  bool has_begun_ = false;
  bool is_tagged_ = false;
  bool is_open_ = false;  // past the tries
  bool knows_flow_schedule_ = false;
  bool misses_end_ = false;  // so whatever came last may not have been the last
  bool has_waited_ = false;
  StreamKind kind_ = StreamKind::unknown;
  std::uint64_t closing_ = 0;
  std::uint64_t first_ = 0;
  std::uint64_t first_seen_ = 0;
  std::uint64_t seen_end_ = 0;
  std::optional<std::uint64_t> end_;
  std::optional<std::uint64_t> limit_;  // where this side ends, if the peer goes on
  std::uint64_t untagged_warm_up_ = 0;
  std::uint64_t foreign_ = 0;
  std::uint64_t misfits_ = 0;
  std::uint64_t last_misfit_ = 0;
};

}  // namespace perftest
