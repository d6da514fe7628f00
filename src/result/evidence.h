#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "result/measurement.h"
#include "util/error.h"
#include "workload/plan.h"

// The verdict reads only these types. A live run, a result file and a log each produce them.
namespace perftest {

struct FlowEvidence {
  FlowPorts ports;
  Health health = Health::good;
  std::optional<std::uint64_t> lost;
  std::optional<std::uint64_t> delivered;
  std::uint64_t late = 0;
  std::optional<double> stopped_at;
  std::optional<double> median_ns;
  std::string place_of_loss;
};

// Counts the flows in each state of health, and keeps the first few in each bad state.
class FlowTotals {
 public:
  static constexpr std::size_t most_named = 8;

  void add(const FlowEvidence& flow);

  [[nodiscard]] std::size_t total() const { return total_; }
  [[nodiscard]] std::size_t count(Health health) const {
    return counts_.contains(health) ? counts_.at(health) : 0;
  }
  [[nodiscard]] const std::vector<FlowEvidence>& named() const { return named_; }
  // Returns the median latency that a slow flow is compared with.
  [[nodiscard]] std::optional<double> reference_ns() const;

 private:
  std::size_t total_ = 0;
  std::map<Health, std::size_t> counts_;
  std::vector<FlowEvidence> named_;
  std::vector<FlowMedian> medians_;
};

// A member with the same name as one of `Measurement` has the same meaning.
struct RowEvidence {
  std::uint64_t size_bytes = 0;
  bool is_measured = true;
  bool has_answered_frames = false;  // A raw latency server saw its client.
  bool partial = false;
  std::optional<double> stopped_at;
  std::uint64_t unreached_qps = 0;
  std::optional<std::size_t> empty_thread;  // This thread lost all of its messages.

  std::uint64_t lost = 0;  // This counts only the known losses.
  std::uint64_t offered_messages = 0;
  std::uint64_t unsent = 0;  // `lost` includes this and `dropped_by_receiver`.
  std::uint64_t dropped_by_receiver = 0;
  std::string cause_of_loss;
  std::shared_ptr<const SearchResult> search;
  DirectionTotals to_server;
  DirectionTotals to_client;
  bool is_overload_test = false;
  bool is_confirmed = true;
  std::uint64_t duplicated = 0;
  bool is_untimed = false;              // Its messages arrived all at once, so it has no rate.
  bool lacks_sequence_numbers = false;  // The receiver then cannot know what was lost.
  std::uint64_t frames_before_joining = 0;

  std::optional<double> limit_per_second;
  std::optional<double> outward_per_second;
  double credit_wait = 0;
  std::optional<double> background_bits_per_second;

  FlowTotals flows;
  std::optional<double> seconds_for_all_flows;  // One pass over all flows takes this long.
  std::vector<DeviceShare> devices;
  std::uint64_t samples = 0;
  std::uint64_t impossible_timestamps = 0;
  double stalled_seconds = 0;

  std::vector<std::string> missed_limits;
  std::optional<std::string> missed_loss_limit;
};

struct Evidence {
  std::optional<Error> stop;  // Why it ended early, or why it is already known to have failed.
  std::optional<std::string> peer_failure;
  std::optional<double> background_limit_bits_per_second;
  bool needs_rows = true;  // Some servers have no figures of their own.
  bool is_timed = false;
  bool is_raw = false;
  bool receives_into_socket = false;  // The socket's buffer is the receive queue that counts.
  bool times_rules = false;
  bool allows_loss = false;
  bool has_one_load = false;
  bool may_be_idle = false;  // Senders come and go while a multicast group's receiver listens.
  bool goes_on = false;      // The rows are a period of an endless run that has not ended.
  bool has_separate_periods = false;  // Its times count from the start of a period.
  std::optional<std::string> shared_cpus;
  std::vector<RowEvidence> rows;
  std::vector<std::string> missed_limits;  // These limits apply to the run as a whole.
};

// Returns the evidence of a run that has no rows yet.
[[nodiscard]] Evidence evidence_of(const Plan& plan);
// Returns the part of a row's evidence that does not depend on the plan.
[[nodiscard]] RowEvidence evidence_of(const Measurement& row);
void add_evidence(Evidence& evidence, const Measurement& row, const Plan& plan);

}  // namespace perftest
