#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "stats/ticks.h"
#include "workload/test.h"

namespace perftest {

// With no control connection, the peer is unknown.
enum class PeerKind : std::uint8_t { perftest_ng, perftest, unknown };

enum class Arrivals : std::uint8_t { fixed, poisson };
inline constexpr auto arrival_names =
    name_table<Arrivals>({{Arrivals::fixed, "fixed"}, {Arrivals::poisson, "poisson"}});

// One round of a search for the highest rate. The rate is of all threads, in each direction.
struct Trial {
  double per_second = 0;
  Duration duration{};
  bool catches_up = false;  // After a delay, the sender sends all that it has missed.
};

// One round of a plan.
struct Step {
  std::size_t size_index = 0;
  bool is_warm_up = false;
  std::size_t load_index = 0;
  std::uint32_t repeat = 0;
  std::optional<Trial> trial;
};

// What is measured; the same on both sides.
struct Workload {
  Test test;
  Transport transport = Transport::rc;
  AtomicOperation atomic = AtomicOperation::fetch_and_add;
  std::vector<std::uint32_t> sizes;  // The sizes ascend, and each has its own rounds.
  bool all_sizes = false;
  std::uint64_t iterations = 0;  // This is for each QP and size. It is 0 in a timed run.
  std::optional<Timing> timing;
  std::uint64_t added_warm_up = 0;  // These messages are sent before the measured iterations.
  std::uint64_t left_out = 0;       // This many of the iterations' first samples are not measured.
  bool bidirectional = false;
  std::uint32_t qps = 1;

  bool immediate = false;
  bool multicast = false;
  bool dual_port = false;
  bool per_port = false;                   // Each port's messages are counted separately.
  bool endless = false;                    // `timing` then describes one period.
  std::uint64_t announced_iterations = 0;  // Upstream perftest compares this with its own count.
  std::uint64_t own_warm_up = 0;  // Each QP sends this many messages without telling the peer.
  Duration think_time{};
  std::uint32_t threads = 1;
  std::uint32_t repeat_count = 1;
  // These are requests per second. Each size has one round for each load.
  std::vector<double> loads;
  // These are shares of the frames, and ascend. Each size has one search for each.
  std::vector<double> loss_goals;
  Arrivals arrivals = Arrivals::fixed;
  double load_phase = 0;  // A thread starts late by this fraction of the inter-arrival time.
  bool verifies = false;
  bool timestamps = false;
  bool allows_loss = false;    // One side judges the loss with --require.
  bool keeps_samples = false;  // This side lists them, for -H or -U.
  bool sizes_are_listed = false;
  bool walks_buffer = false;    // It has a --buffer-size.
  bool has_gpu = false;         // At least one side uses GPU memory.
  bool has_rate_limit = false;  // A side that sends has a --rate_limit.
  // In an unreliable stream between perftest-ng peers, the receiver reports what has arrived.
  bool reports_arrivals = false;
  // Plain writes make no completion at the target, so it watches its buffer to report arrivals.
  bool watches_writes = false;

  [[nodiscard]] bool searches() const { return !loss_goals.empty(); }
  [[nodiscard]] bool is_paced() const { return has_rate_limit || searches(); }
  [[nodiscard]] LoopKind loop() const {
    if (test.metric == Metric::bandwidth) return LoopKind::stream;
    if (test.metric == Metric::rule_rate) return LoopKind::rule_creation;
    // A ping-pong has one place for its message, and cannot tell one answer from another. Frames
    // have their tags for that.
    const bool needs_slots = !test.raw && (verifies || (walks_buffer && test.is_ping_pong()));
    return test.metric == Metric::burst_latency || !loads.empty() || timestamps || needs_slots
               ? LoopKind::request
               : LoopKind::ping_pong;
  }
  [[nodiscard]] Operation operation() const {
    if (test.verb == Verb::atomic)
      return atomic == AtomicOperation::fetch_and_add ? Operation::fetch_add
                                                      : Operation::compare_swap;
    if (test.verb == Verb::read) return Operation::read;
    return test.verb == Verb::write ? Operation::write : Operation::send;
  }
  // Each message in flight has a slot of its own in the buffer, until it is answered or checked.
  [[nodiscard]] bool numbers_messages() const {
    return !test.raw && (verifies || loop() == LoopKind::request);
  }

  // The queues of a plain stream stay full from one period to the next. Where the two ends compare
  // their counts, or latency is measured, each period is a round of its own.
  [[nodiscard]] bool is_one_endless_round() const {
    return endless && loop() == LoopKind::stream && !reports_arrivals && !numbers_messages();
  }
  // True if the round offers more than the path may carry, so that loss is a result and not a
  // fault.
  [[nodiscard]] bool tests_overload(std::size_t load_index) const {
    return searches() ||
           (!verifies && (load_index > 0 || (timing && !test.is_latency() && !has_rate_limit)));
  }

  // The far side sends each request back as it came, and takes no times.
  [[nodiscard]] bool echoes() const {
    return test.is_ping_pong() && (test.raw ? !loads.empty() : loop() == LoopKind::request);
  }
  [[nodiscard]] bool checks_streams() const { return verifies && !test.is_latency() && !test.raw; }
  [[nodiscard]] std::size_t rounds() const {
    return sizes.size() * std::max<std::size_t>({loads.size(), loss_goals.size(), 1}) *
           repeat_count;
  }

  [[nodiscard]] bool reliable() const {
    return transport == Transport::rc || names_destination() || transport == Transport::rdm ||
           transport == Transport::msg;
  }
  [[nodiscard]] bool names_destination() const {
    return has_two_ends() || transport == Transport::srd;
  }
  // Each message takes a receive.
  [[nodiscard]] bool is_two_sided() const { return test.verb == Verb::send || immediate; }
  [[nodiscard]] bool both_run_loops() const {
    return is_two_sided() || bidirectional || test.is_ping_pong() || checks_streams();
  }
  // A libfabric provider may need the target of a write, a read or an atomic to poll.
  [[nodiscard]] bool both_spin() const { return both_run_loops() || is_fabric(transport); }
  // XRC and DC have separate initiator and target QPs. `has_both_ends` tests need both on each
  // side.
  [[nodiscard]] bool has_two_ends() const {
    return transport == Transport::xrc || transport == Transport::dc;
  }
  [[nodiscard]] bool has_both_ends() const {
    return has_two_ends() && (bidirectional || test.is_latency());
  }
  [[nodiscard]] std::uint32_t qps_on_wire() const { return has_both_ends() ? 2 * qps : qps; }
  [[nodiscard]] bool needs_qp_ex() const {
    return transport == Transport::dc || (transport == Transport::srd && test.verb != Verb::send);
  }
  // A write ping-pong with no immediate data polls the last byte, so that byte must land last.
  [[nodiscard]] bool watches_last_byte() const { return test.is_ping_pong() && !is_two_sided(); }
  [[nodiscard]] bool can_be_reordered() const {
    return (transport == Transport::rc || transport == Transport::dc) && !watches_last_byte() &&
           !numbers_messages();
  }
  [[nodiscard]] bool has_one_path() const { return !dual_port && threads == 1; }
  [[nodiscard]] std::uint32_t largest_size() const { return sizes.back(); }
};

// This applies to workloads with rings. A posted receive cannot be withdrawn, so each has room for
// the largest size unless it is known how many will be used.
[[nodiscard]] inline bool keeps_receives_posted(const Workload& workload) {
  return workload.is_two_sided() &&
         (workload.timing || !workload.reliable() || workload.test.is_latency());
}
// This side's part in the workload.
struct Role {
  Side side = Side::client;
  PeerKind peer = PeerKind::perftest_ng;
  bool sends = false;
  bool receives = false;  // This side posts receives.
  bool leads = false;     // This side sends without being prompted.
  bool drives = false;    // Upstream calls this side the client. --reversed makes it the server.

  bool checks = false;  // This side verifies the peer's writes, reads or atomics.

  [[nodiscard]] bool passive() const { return !sends && !receives && !checks; }
};

}  // namespace perftest
