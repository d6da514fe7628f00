#pragma once

#include <optional>

#include "run/crew.h"
#include "run/evidence_log.h"
#include "run/gauges.h"
#include "run/receiver_drops.h"
#include "run/run.h"
#include "run/witness.h"

namespace perftest {

// The measuring part of a run, between two ends that are connected.
class Rounds {
 public:
  struct Parts {
    const Plan* plan;
    const Station* station;
    Crew* crew;
    Dialect* peer;
    Watchdog* watchdog;
    EvidenceLog* evidence;
    Witness* witness;
    Observer* observer;
  };

  explicit Rounds(const Parts& parts)
      : parts_(parts),
        stop_(&parts.watchdog->stop()),
        gauges_(*parts.plan, *parts.station, *parts.watchdog),
        drops_(*parts.plan, *parts.station) {}

  // Throws at a stop, once what came before it has been reported.
  void measure();

 private:
  void watch(Step step, const auto& loop);
  void measure_size(std::size_t size_index);
  void warm_up_alone(std::size_t size_index);
  [[nodiscard]] std::optional<Row> run(Step step);
  void run_for_ever();
  void repeat_for_ever();
  void report_period(std::optional<Row> row);
  void report_cut_period(std::optional<Row> row);
  void count_cut_round(Traffic& traffic, Tally& own, Tally& theirs);
  [[nodiscard]] std::optional<Row> period_of(Traffic& traffic, Tally own, const Tally& theirs);
  [[nodiscard]] std::unique_ptr<Traffic> prepare(Step step);
  void watch_passively(Traffic& traffic);
  [[nodiscard]] std::optional<Row> row_of(Traffic& traffic, Step step, const Tally& own,
                                          const Tally& theirs);
  void announce_loop(Step step) const;
  [[nodiscard]] Ticks await_start(Step step);

  Parts parts_;
  Stop* stop_;
  Gauges gauges_;
  ReceiverDrops drops_;
  Instant next_round_at_;
};

}  // namespace perftest
