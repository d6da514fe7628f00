#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "engine/loop.h"
#include "engine/loss_timer.h"
#include "engine/pacer.h"
#include "engine/samples.h"
#include "engine/stream_config.h"
#include "stats/running_time.h"
#include "stats/schedule.h"

namespace perftest {

// What was exchanged to find the peer. It counts as the start of the round.
struct Opening {
  std::uint64_t messages = 0;
  std::optional<Ticks> round_trip;
  std::optional<LossTimer> loss_timer;
};

// What is left of the round after a message.
struct Remainder {
  std::uint64_t messages = 0;
  bool is_due = false;  // No pause comes before the end.
};

// A payload passes each answer to this, before it checks the data.
class AnswerSink {
 public:
  // Returns false if the request is not awaited. `now` was read after the poll.
  virtual bool take_answer(std::uint64_t request, Ticks now) = 0;

 protected:
  ~AnswerSink() = default;
};

// The messages of a `RequestLoop`. Messages and requests are each numbered from 0 after the
// opening. Only `open` and `probe_flows` may wait.
class RequestPayload : boost::noncopyable {
 public:
  virtual ~RequestPayload() = default;

  // Returns nothing at a stop.
  [[nodiscard]] virtual std::optional<Opening> open() { return Opening{}; }
  [[nodiscard]] virtual std::uint32_t max_outstanding() const = 0;
  // So many more messages tell the peer that a timed round is over.
  [[nodiscard]] virtual std::uint64_t closing_messages() const { return 0; }

  // Builds a message, before its time starts. False if there is no room for it.
  [[nodiscard]] virtual bool prepare(std::uint64_t message, Remainder remainder) = 0;
  // Posts what has been prepared. False if the queue was busy, and they must be prepared again.
  [[nodiscard]] virtual bool post() = 0;
  // Polls once. False if no answer came.
  virtual bool collect(AnswerSink& sink) = 0;
  // True once none of its own messages awaits a completion.
  [[nodiscard]] virtual bool is_quiet() const = 0;
  // The age of the device's timestamp of the latest answer, in seconds.
  [[nodiscard]] virtual double answer_age() = 0;

  // If this is true, `probe_flows` gets the path to itself before the closing messages.
  [[nodiscard]] virtual bool wants_to_probe(std::uint64_t /*requests*/) const { return false; }
  virtual void probe_flows() {}

  // These let it keep figures of its own. `waited` is the time since the request was posted.
  virtual void lost(std::uint64_t /*request*/, Ticks /*now*/, Ticks /*waited*/) {}
  virtual void sampled(std::optional<std::uint64_t> /*request*/, Ticks /*sample*/) {}
  virtual void add_to(SideCounts& /*counts*/) const {}
  virtual void add_to(Measurement& /*measurement*/, const SideCounts& /*local*/,
                      const SideCounts& /*remote*/) const {}
};

// Times numbered requests, of which several may be outstanding. Under --load they follow a
// schedule, and each is timed from when it was due. Otherwise they leave singly or in bursts, and
// each is timed from its post.
class RequestLoop final : public Loop, AnswerSink {
 public:
  RequestLoop(const LoopContext& context, const StreamConfig& config,
              std::unique_ptr<RequestPayload> payload);

  void run(Ticks start) override;
  void drain() override {}
  void finish() override;
  [[nodiscard]] SideCounts counts() const override;
  [[nodiscard]] std::optional<Measurement> measurement(const SideCounts& local,
                                                       const SideCounts& remote) override;

 private:
  struct Outstanding {
    Ticks timed_from;
    Ticks posted_at;
    Ticks posted_running;  // This is by the clock that leaves out our own pauses.
    bool is_measured = false;
    bool is_settled = true;
  };

  [[nodiscard]] Outstanding& outstanding(std::uint64_t request) {
    return outstanding_[request % outstanding_.size()];
  }
  [[nodiscard]] Ticks ticks(Duration duration) const { return rate_.ticks(duration); }
  [[nodiscard]] Ticks scheduled_at() const { return schedule_origin_ + schedule_->due(); }

  void begin(const Opening& opening);
  void end_warm_up(Ticks now);
  [[nodiscard]] std::uint64_t released(Ticks now);
  [[nodiscard]] Ticks wake_at(Ticks now) const;
  [[nodiscard]] bool has_room_for(std::uint64_t message) const;
  bool post_due(Ticks now);
  void enter_requests(Ticks due, Ticks posted_at);
  void keep_schedule(Ticks due, Ticks posted_at, bool is_measured);
  void probe_flows(Ticks due);
  void close(Ticks due);

  bool take_answer(std::uint64_t request, Ticks now) override;
  void split(Ticks sample, Ticks round_trip, Ticks seen_at);
  void retire(Ticks running);

  LoopContext context_;
  StreamConfig config_;
  TickRate rate_;
  std::unique_ptr<RequestPayload> payload_;
  Limit limit_;  // It counts the messages after the opening.
  LossTimer loss_timer_;
  RunningTime running_;
  std::optional<Schedule> schedule_;
  std::optional<Pacer> pacer_;
  std::uint32_t per_request_;
  std::uint64_t max_outstanding_;
  std::vector<Outstanding> outstanding_;
  Samples samples_;
  std::optional<std::pair<Samples, Samples>> split_samples_;

  // These count messages.
  std::uint64_t opening_ = 0;
  std::uint64_t warm_up_end_ = 0;
  std::uint64_t paced_from_ = 0;
  std::uint64_t released_ = 0;
  std::uint64_t posted_ = 0;

  // These count requests.
  std::uint64_t first_measured_ = 0;
  std::uint64_t requests_ = 0;
  std::uint64_t oldest_ = 0;
  std::uint64_t overtaken_ = 0;  // The unanswered requests before this one take no room.
  std::uint64_t answered_ = 0;
  std::uint64_t measured_ = 0;
  std::uint64_t lost_ = 0;
  std::uint64_t impossible_timestamps_ = 0;
  std::uint64_t requests_at_last_answer_ = 0;
  Load load_;

  Ticks started_at_;
  Ticks warmed_up_at_;
  Ticks schedule_origin_;  // A pause for probes moves this.
  Ticks last_answer_at_;
  Ticks last_reading_;
  Ticks resume_at_;  // The think time lasts until this.
  Ticks span_start_;
  Ticks span_end_;
  Ticks blocked_since_;
  Ticks had_room_at_;
  Ticks slowest_;
  bool was_blocked_ = false;
  bool is_closing_ = false;
  bool has_probed_ = false;
};

}  // namespace perftest
