#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "parameters/offer.h"
#include "parameters/options.h"
#include "parameters/raw_plan.h"
#include "stats/ticks.h"
#include "util/mapping.h"
#include "util/units.h"
#include "workload/address_pattern.h"
#include "workload/capabilities.h"

namespace perftest {

// One round of a plan.
struct Step {
  std::size_t size_index = 0;
  bool is_warm_up = false;
  std::size_t load_index = 0;
  std::uint32_t repeat = 0;
};

// What is measured; the same on both sides.
struct Workload {
  Test test;
  Transport transport = Transport::rc;
  AtomicOperation atomic = AtomicOperation::fetch_and_add;
  std::vector<std::uint32_t> sizes;  // ascending, one for each round
  bool all_sizes = false;
  std::uint64_t iterations = 0;  // for each QP and size; 0 in a timed run
  std::optional<Timing> timing;
  std::uint64_t added_warm_up = 0;  // messages before those
  std::uint64_t left_out = 0;       // of those, the first samples that are not measured
  bool bidirectional = false;
  std::uint32_t qps = 1;

  bool immediate = false;
  bool multicast = false;
  bool dual_port = false;
  bool per_port = false;                   // each port's messages are counted
  bool endless = false;                    // `timing` is then one period
  std::uint64_t announced_iterations = 0;  // what perftest would have, which it compares
  std::uint64_t own_warm_up = 0;           // messages for each QP, of which the peer is not told
  Duration think_time{};
  std::uint32_t threads = 1;
  std::uint32_t repeat_count = 1;
  std::vector<double> loads;  // requests a second, one for each round of a size
  Arrivals arrivals = Arrivals::fixed;
  double load_phase = 0;  // in one thread's plan, the part of a gap by which it starts late
  bool verifies = false;
  bool timestamps = false;
  bool allows_loss = false;  // since one side judges it with --require
  bool sizes_are_listed = false;
  bool walks_buffer = false;  // It has a --buffer-size.
  bool has_gpu = false;       // on either side
  bool is_paced = false;      // A side that sends has a --rate_limit.
  // In an unreliable stream between our own ends, the receiver tells the sender what has arrived.
  bool reports_arrivals = false;
  // That stream is of plain writes, so its target has only its buffer to go by.
  bool watches_writes = false;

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
  // Such a round offers more than the path may carry, so its loss is a result.
  [[nodiscard]] bool tests_overload(std::size_t load_index) const {
    return !verifies && (load_index > 0 || (timing && !test.is_latency() && !is_paced));
  }

  // The far side sends each request back as it came, and takes no times.
  [[nodiscard]] bool echoes() const {
    return test.is_ping_pong() && (test.raw ? !loads.empty() : loop() == LoopKind::request);
  }
  [[nodiscard]] bool checks_streams() const { return verifies && !test.is_latency() && !test.raw; }
  [[nodiscard]] std::size_t rounds() const {
    return sizes.size() * std::max<std::size_t>(loads.size(), 1) * repeat_count;
  }

  [[nodiscard]] bool reliable() const { return transport == Transport::rc || names_destination(); }
  [[nodiscard]] bool names_destination() const {
    return has_two_ends() || transport == Transport::srd;
  }
  // Each message takes a receive.
  [[nodiscard]] bool is_two_sided() const { return test.verb == Verb::send || immediate; }
  [[nodiscard]] bool both_run_loops() const {
    return is_two_sided() || bidirectional || test.is_ping_pong() || checks_streams();
  }
  // A QP is an initiator on one side and a target on the other, or in these tests both on both.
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
  // A write ping-pong with no immediate data does so, and that byte must land last.
  [[nodiscard]] bool watches_last_byte() const { return test.is_ping_pong() && !is_two_sided(); }
  [[nodiscard]] bool can_be_reordered() const {
    return (transport == Transport::rc || transport == Transport::dc) && !watches_last_byte() &&
           !numbers_messages();
  }
  [[nodiscard]] bool has_one_path() const { return !dual_port && threads == 1; }
  [[nodiscard]] std::uint32_t largest_size() const { return sizes.back(); }
};

// Of a workload with rings. A receive cannot be taken back, so unless it is known how many will be
// used, each has room for the largest size.
[[nodiscard]] inline bool keeps_receives_posted(const Workload& workload) {
  return workload.is_two_sided() &&
         (workload.timing || !workload.reliable() || workload.test.is_latency());
}
// This side's part in it.
struct Role {
  Side side = Side::client;
  PeerKind peer = PeerKind::perftest_ng;
  bool sends = false;
  bool receives = false;  // posts receives
  bool leads = false;     // sends without being prompted
  bool drives = false;    // it is what perftest calls the client, which --reversed makes the server

  bool checks = false;  // what the peer writes, reads or adds up here

  [[nodiscard]] bool passive() const { return !sends && !receives && !checks; }
};

enum class Posting : std::uint8_t { qp_ex, post_send };  // ibv_wr_* and ibv_post_send

struct Queues {
  static constexpr std::uint32_t poll_batch = 64;

  std::uint32_t send_depth = 1;
  std::uint32_t receive_depth = 1;
  std::uint32_t receive_bytes = 0;  // the room of each, where there are no rings
  std::uint32_t send_completions = 1;
  std::uint32_t receive_completions = 1;
  std::vector<std::uint32_t> cq_moderation;  // for each size
  std::uint32_t post_list = 1;
  std::uint32_t inline_bytes = 0;
  bool inline_is_typed = false;
  std::uint32_t outstanding_reads = 1;
  bool reads_are_typed = false;
  Posting posting = Posting::qp_ex;
  std::uint32_t receive_list = 1;
  std::uint32_t completions_per_poll = poll_batch;
  std::uint32_t vector = 0;
  bool lockless = false;
  // Credits are written on the data path: for receives on iWARP, and for slots under --verify.
  bool has_counters = false;
  bool shared_receive_queue = false;
  // What a receive's byte_len may leave out on this device.
  bool may_omit_grh = false;
  bool omits_write_length = false;
  bool events = false;
  bool reorders = false;
  bool no_enhanced_reorder = false;  // perftest wants it typed on both sides or on neither

  std::uint32_t num_sge = 1;

  // In each send queue, for the writes that give them.
  [[nodiscard]] std::uint32_t room_for_credits() const { return has_counters ? 16 : 0; }
};

struct Path {
  std::optional<std::string> device;
  bool is_mlx5 = false;
  std::uint8_t port = 1;
  std::optional<std::uint8_t> gid_index;
  std::optional<std::string> gid_kind;  // if the two sides agreed on one
  std::uint32_t mtu_bytes = 0;
  bool has_peers_mtu = false;  // the peer offered a lower one than this side
  std::uint8_t service_level = 0;
  std::uint8_t ack_timeout = 0;
  std::uint16_t pkey_index = 0;
  std::optional<std::uint16_t> destination_lid;
  std::uint8_t traffic_class = 0;
  std::vector<std::uint32_t> flow_labels;
  std::uint8_t static_rate = 0;
  std::optional<Gid> group;
  bool connects_through_cm = false;
  std::optional<std::uint8_t> tos;
  std::uint8_t retry_count = 0;
};

// PCIe's, for the adapter's accesses to the buffer.
struct ProcessingHints {
  std::uint8_t hint = 0;
  std::optional<std::uint32_t> cpu;  // whose steering tag is used
  bool is_persistent = false;
};

// The slots of one QP, which follow one another in its send buffer and in its receive buffer.
struct SlotRing {
  std::uint64_t stride = 0;
  std::uint32_t slots = 0;

  // Credits go back for a quarter of the slots at a time, so a longer list could wait for ever.
  [[nodiscard]] std::uint32_t longest_list() const { return std::max(slots / 2, 1U); }
};

// The receives that each QP keeps. An echo holds its receive until it has left, by when the next
// request may have come. Those that wait for their list to fill cannot take a message either.
[[nodiscard]] inline std::uint32_t receives_for(const Workload& workload, SlotRing ring,
                                                std::uint32_t receive_list) {
  return (ring.slots * (workload.echoes() ? 2 : 1)) + (receive_list > 1 ? receive_list : 0);
}

// Each QP has a slot to send from and a receive buffer for the peer to reach.
struct MemoryPlan {
  std::uint32_t page_bytes = 0;
  std::uint32_t cache_line_bytes = 0;
  std::uint64_t send_buf_bytes = 0;
  std::uint64_t recv_buf_bytes = 0;
  std::uint64_t buffer_bytes = 0;
  bool relaxed_ordering = true;
  bool mr_per_qp = false;
  bool huge_pages = false;
  bool on_demand = false;
  bool null_mr = false;
  bool stays_zeroed = false;
  std::optional<std::string> file;
  std::uint64_t file_offset = 0;
  std::optional<std::string> payload_path;
  std::optional<ProcessingHints> hints;
  std::optional<GpuPlan> gpu;
  std::uint32_t offset_bytes = 0;
  std::uint64_t walk_bytes = 0;  // for each QP
  bool walks_at_random = false;
  std::vector<SlotRing> rings;  // for each size, where they are used
};

struct Control {
  std::optional<std::string> host;
  bool loopback = false;
  std::uint16_t tcp_port = 0;
  Duration timeout{};
  std::optional<std::string> source;
  bool ipv6 = false;
  bool also_ipv6 = false;  // a server listens on both families, because its GID may be IPv6
  bool over_cm = false;
  bool connectionless = false;
  bool probes_client = false;  // The client must first show that its addresses are its own.
  Duration wait_before_release{};
  // How long each round may go without progress: more for more bytes in flight.
  std::vector<Duration> progress_timeouts;
};

struct Output {
  Format format = Format::table;
  std::optional<Figure> one_figure;
  std::optional<std::string> save_path;
  std::optional<std::string> perftest_json_path;
  bool details = false;
  bool gigabits = false;
  bool peak = true;
  bool cycles = false;
  bool list_sorted = false;
  bool list_unsorted = false;
  bool both_directions = false;
  bool cpu_use = false;
  std::vector<std::string> counters;
  std::optional<double> least_bandwidth;
  std::optional<double> least_mpps;
  std::optional<Duration> interval;
  std::vector<Requirement> requirements;

  [[nodiscard]] bool keeps_samples() const { return list_sorted || list_unsorted; }
};

struct Plan {
  Workload workload;
  Role role;
  Queues queues;
  Path path;
  MemoryPlan memory;
  Control control;
  Output output;
  std::optional<RawPlan> raw;
  std::vector<Pace> paces;                     // for each size, under a rate limit
  std::vector<std::string> unavailable;        // options that only --dry-run takes
  std::vector<std::string> changes;            // to values that were typed
  std::optional<double> line_bits_per_second;  // in one direction
  bool realtime = false;
  // As they were typed, since they make another test of it for `compare`.
  std::optional<std::set<unsigned>> pinned_cpus;
  std::optional<unsigned> numa_node;
  // The two ends spin on these, which are too few for both.
  std::optional<std::string> shared_cpus;
  std::vector<Plan> background;  // one at most

  // On this side.
  [[nodiscard]] std::uint32_t busy_threads() const {
    return role.passive() ? 0 : workload.threads + (!background.empty() && role.drives ? 1 : 0);
  }

  // As in upstream perftest, messages of up to half a page step through one page by whole cache
  // lines, and larger ones all start at the beginning. Slots and --buffer-size take more room.
  [[nodiscard]] AddressPattern addresses(std::size_t size_index) const {
    const std::uint32_t size = workload.sizes.at(size_index);
    SlotRing ring{.stride = round_up(size, memory.cache_line_bytes), .slots = 1};
    if (!memory.rings.empty()) ring = memory.rings.at(size_index);
    if (!memory.rings.empty() || workload.walks_buffer)
      return {.step = ring.stride,
              .places = std::max<std::uint64_t>(ring.slots, memory.walk_bytes / ring.stride),
              .is_random = memory.walks_at_random};
    if (size > memory.page_bytes / 2) return {};
    return {.step = ring.stride, .places = memory.page_bytes / ring.stride};
  }

  // That the plan itself puts between two messages.
  [[nodiscard]] Duration longest_pause(std::size_t size_index) const {
    // One Poisson gap in ten thousand million is longer than 23 of the mean.
    const std::chrono::duration<double> offered(
        workload.loads.empty() ? 0 : 23.0 * workload.threads / std::ranges::min(workload.loads));
    return std::chrono::ceil<Duration>(offered) + workload.think_time +
           (paces.empty() ? Duration::zero() : paces.at(size_index).longest_pause());
  }

  // About what the queues take, which an adapter pins as it does the buffer.
  [[nodiscard]] std::uint64_t queue_bytes() const {
    constexpr std::uint64_t entry_bytes = 128;
    return entry_bytes *
           ((std::uint64_t{queues.send_depth} * workload.qps) + queues.receive_completions);
  }

  // The server of reads, atomics or timed bursts takes no time of its own.
  [[nodiscard]] bool has_figures() const {
    return !workload.test.is_latency() || (workload.test.is_ping_pong() && !workload.echoes()) ||
           role.leads;
  }
};

// The most memory that options typed only on the other side can make us allocate.
inline constexpr std::uint64_t most_memory_for_peer = gibibyte;
// A datagram's receive starts with room for the global route header.
inline constexpr std::uint32_t grh_bytes = 40;

// Every default, adjustment and refusal. Without a peer, it checks this side's line alone.
[[nodiscard]] Plan make_plan(const Options& typed, Side side, const Capabilities& capabilities,
                             const std::optional<Offer>& peer);

}  // namespace perftest
