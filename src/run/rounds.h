#pragma once

#include <boost/core/noncopyable.hpp>
#include <optional>

#include "run/counter_sampler.h"
#include "run/environment_recorder.h"
#include "run/evidence_log.h"
#include "run/receiver_drops.h"
#include "run/run.h"
#include "run/streams.h"

namespace perftest {

// The measuring part of a run, between two ends that are connected.
class Rounds : boost::noncopyable {
 public:
  struct Parts {
    const Plan* plan;
    const LocalHost* local_host;
    Streams* streams;
    ControlProtocol* peer;
    Watchdog* watchdog;
    EvidenceLog* evidence;
    EnvironmentRecorder* environment;
    Observer* observer;
  };

  explicit Rounds(const Parts& parts)
      : parts_(parts),
        stream_(&parts.plan->measured()),
        workers_(&parts.streams->measured()),
        stop_(&parts.watchdog->stop()),
        counter_sampler_(*parts.plan, *parts.local_host, *parts.watchdog),
        drops_(*parts.plan, *parts.local_host) {}

  ~Rounds() { parts_.observer->rounds_ended(); }

  // Throws if the run is stopped, after reporting what was measured until then.
  void measure();

 private:
  void watch(Step step, const auto& job);
  void measure_size(std::size_t size_index);
  void search_rates(std::size_t size_index);
  void report(std::optional<Measurement> row) const;
  void warm_up_alone(std::size_t size_index);
  [[nodiscard]] std::optional<Measurement> run_round(Step step);
  void drive(Loop& loop, Ticks start);
  void run_endless();
  void run_periods();
  void report_period(std::optional<Measurement> row);
  void report_cut_period(std::optional<Measurement> row);
  void judge_last_wait();
  void count_cut_round(Loop& loop, SideCounts& own, SideCounts& theirs);
  [[nodiscard]] std::optional<Measurement> period_of(Loop& loop, SideCounts own,
                                                     const SideCounts& theirs);
  [[nodiscard]] std::unique_ptr<Loop> prepare(Step step);
  void watch_passively(Loop& loop);
  [[nodiscard]] std::optional<Measurement> row_of(Loop& loop, Step step, const SideCounts& own,
                                                  const SideCounts& theirs);
  void announce_loop(Step step) const;
  [[nodiscard]] Ticks await_start(Step step);

  Parts parts_;
  const StreamPlan* stream_;
  WorkerPool* workers_;
  Stop* stop_;
  CounterSampler counter_sampler_;
  ReceiverDrops drops_;
  Instant next_round_at_;
};

}  // namespace perftest
