#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "result/flows.h"
#include "result/latency.h"
#include "result/rate_search.h"
#include "result/rule_costs.h"
#include "stats/outage.h"
#include "stats/rate_meter.h"

namespace perftest {

// One end's view of one direction.
struct Count {
  std::uint64_t total = 0;  // It includes the margins.
  std::optional<MeasuredSpan> span;
  std::vector<std::uint64_t> by_qp;  // This splits `total`, if a sender has several QPs.
  std::optional<LastArrival> last_arrival;
  // The share of the time for which a shallow receive queue held the sender back.
  double credit_wait = 0;
  // The most messages that a receiver took without emptying its queue.
  std::uint64_t backlog = 0;
  std::uint64_t paced_burst = 0;  // This is set if a sender kept up with its rate limit.
  std::uint64_t bytes = 0;        // A receiver of mixed sizes sets this.
};

// What one side tells the other after a round. What it did not do, or does not say, is absent.
struct SideCounts {
  std::uint32_t size_bytes = 0;
  std::optional<Count> sent;
  std::optional<Count> received;
  std::optional<std::uint64_t> pings_lost;
  bool partial = false;
  std::optional<Strays> strays;
  std::vector<FlowCount> flows;  // These are counted at the receiver.
  std::vector<FlowEnd> flow_ends;
  std::uint32_t receive_queues = 0;
  ArrivalClock arrival_clock = ArrivalClock::poll;
  std::optional<double> background_bits_per_second;  // This much of it arrived here.
  std::vector<std::uint64_t> series;
  std::vector<SideCounts> threads;  // It is empty unless there are several threads.
  // How often the target of plain UC writes saw its buffer change.
  std::optional<std::uint64_t> changes_seen;
  std::uint64_t unreached_qps = 0;  // No closing write arrived on these.
  std::optional<std::uint64_t> dropped_by_receiver;
  std::uint64_t dropped_by_interface = 0;
  std::optional<double> stopped_at;  // When a latency client's answers stopped for good.
  double descheduled_seconds = 0;
  std::optional<double> period_seconds;  // How long this side took over a period of an endless run.
};

// How an open loop kept to its schedule.
struct Load {
  double offered_per_second = 0;
  std::uint64_t late = 0;    // The generator itself posted these requests late.
  std::uint64_t held = 0;    // These requests had to wait for room in the queue.
  std::uint64_t unsent = 0;  // These were due in a timed run, but were never sent.
};

// A round trip in two parts, at the device's timestamp of its answer.
struct Split {
  Latency to_completion;
  Latency in_host;
};

// One device's part in a row, where there are several.
struct DeviceShare {
  std::string name;
  std::uint32_t threads = 0;
  double messages_per_second = 0;
  double seconds = 0;
  double descheduled_seconds = 0;
  std::optional<double> link_bits_per_second;
  std::optional<double> offered_per_second;
};

struct Point {
  double x = 0;
  double y = 0;
};

// The result for one message size, whether it was just measured or was read from a file. What is
// unknown is absent. result/fields.cpp says how each member is saved and merged.
struct Measurement {
  std::uint32_t size_bytes = 0;
  std::optional<double> mean_size_bytes;  // With a --size-mix, this is of the frames that arrived.
  std::uint64_t messages = 0;
  std::optional<std::uint64_t> lost;
  std::optional<double> seconds;
  std::optional<double> messages_per_second;
  std::optional<double> peak_messages_per_second;
  std::optional<Latency> latency;
  bool both_directions = false;
  bool partial = false;
  std::optional<Strays> strays;
  std::optional<MeasuredSpan> outward;  // `outward` and `inward` are set with -b.
  std::optional<MeasuredSpan> inward;
  std::optional<double> second_port_share;
  std::optional<double> cpu_percent;
  std::vector<std::pair<std::string, std::uint64_t>> counters;
  std::vector<FlowResult> flows;  // The worst flow comes first.
  DirectionTotals to_server;
  DirectionTotals to_client;
  // `lost` is out of this total, which covers both directions and the margins.
  std::uint64_t offered_messages = 0;
  std::uint32_t repeat = 0;
  std::optional<Load> load;
  std::shared_ptr<const Split> split;  // Few rows have this, and a long log has many rows.
  std::shared_ptr<const RuleCosts> rule_costs;
  // A search's row is that of its confirming trial, with the rate found.
  std::optional<TrialResult> trial;
  std::shared_ptr<SearchResult> search;
  std::optional<double> background_bits_per_second;
  std::vector<std::uint64_t> series;
  std::vector<std::uint64_t> qp_messages;
  std::vector<Measurement> threads;
  std::vector<DeviceShare> devices;
  std::string device;                // Only a thread's own row names its device.
  std::optional<double> stopped_at;  // Nothing got through after this many seconds.
  std::uint64_t unreached_qps = 0;
  std::uint64_t duplicated = 0;
  std::optional<std::uint64_t> dropped_by_receiver;  // These are among `lost`.
  bool is_confirmed = true;       // If false, the rate counts what was sent, not what arrived.
  bool is_overload_test = false;  // It offers more than the path may carry, so loss is a result.
  // Under a rate limit: that limit, and what this side's direction achieved.
  std::optional<double> limit_per_second;
  std::optional<double> outward_per_second;
  double credit_wait = 0;
  std::uint64_t frames_before_joining = 0;  // A raw stream began before its server listened.
  std::uint64_t impossible_timestamps = 0;
  double stalled_seconds = 0;  // One side of an endless run kept the other waiting so long.

  // `add_figures` derives these from the above. A saved result or a log states them.
  std::optional<double> bits_per_second;
  std::optional<double> lost_share;
  std::uint64_t samples = 0;
  LatencyFigures latency_ns;

  // A saved result's histogram is reduced to this: one in x samples is above y nanoseconds.
  std::vector<Point> tail;

  [[nodiscard]] std::optional<double> offered_load() const {
    return load ? std::optional(load->offered_per_second) : std::nullopt;
  }
  [[nodiscard]] std::optional<double> loss_goal() const {
    return search ? std::optional(search->loss_goal) : std::nullopt;
  }
  [[nodiscard]] std::optional<double> share_lost() const {
    if (!lost) return std::nullopt;
    return static_cast<double>(*lost) /
           static_cast<double>(std::max({offered_messages, *lost, std::uint64_t{1}}));
  }
  // More than one request in a hundred left late, through no fault of the peer's.
  [[nodiscard]] bool generator_fell_behind() const { return load && load->late * 100 > messages; }

  [[nodiscard]] double bytes(double message_count) const {
    return message_count * mean_size_bytes.value_or(size_bytes);
  }
  [[nodiscard]] double bits(double message_count) const { return bytes(message_count) * 8; }
};

}  // namespace perftest
