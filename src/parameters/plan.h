#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "measure/ticks.h"
#include "parameters/capabilities.h"
#include "parameters/offer.h"
#include "parameters/raw_plan.h"
#include "parameters/request.h"

namespace perftest {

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

  [[nodiscard]] bool reliable() const { return transport == Transport::rc; }
  [[nodiscard]] std::uint32_t largest_size() const { return sizes.back(); }
};

// This side's part in it.
struct Role {
  Side side = Side::client;
  PeerKind peer = PeerKind::perftest_ng;
  bool sends = false;
  bool receives = false;  // posts receives
  bool leads = false;     // sends without being prompted

  [[nodiscard]] bool passive() const { return !sends && !receives; }
};

enum class Posting : std::uint8_t { builder, classic };  // ibv_wr_* and ibv_post_send

struct Queues {
  static constexpr std::uint32_t poll_batch = 64;

  std::uint32_t send_depth = 1;
  std::uint32_t receive_depth = 1;
  std::uint32_t send_completions = 1;
  std::uint32_t receive_completions = 1;
  std::vector<std::uint32_t> cq_moderation;  // for each size
  std::uint32_t post_list = 1;
  std::uint32_t inline_bytes = 0;
  bool inline_is_typed = false;
  std::uint32_t outstanding_reads = 1;
  Posting posting = Posting::builder;
  bool shared_receive_queue = false;
  bool events = false;
  bool no_enhanced_reorder = false;  // perftest wants it typed on both sides or on neither
};

struct Path {
  std::optional<std::string> device;
  std::uint8_t port = 1;
  std::optional<std::uint8_t> gid_index;
  std::uint32_t mtu_bytes = 0;
  std::uint8_t service_level = 0;
  std::uint8_t ack_timeout = 0;
};

// Each QP has a slot to send from and a landing for the peer to reach.
struct MemoryPlan {
  std::uint32_t page_bytes = 0;
  std::uint32_t cache_line_bytes = 0;
  std::uint64_t slot_bytes = 0;
  std::uint64_t landing_bytes = 0;
  std::uint64_t buffer_bytes = 0;
  bool relaxed_ordering = true;
};

struct Control {
  std::optional<std::string> host;
  bool loopback = false;
  std::uint16_t tcp_port = 0;
  Duration timeout{};
  // How long each round may go without progress: more for more bytes in flight.
  std::vector<Duration> patience;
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
  std::vector<std::string> changes;  // to values that were typed

  // The server of reads, atomics or timed bursts takes no time of its own.
  [[nodiscard]] bool has_figures() const {
    return !workload.test.is_latency() || workload.test.is_ping_pong() || role.leads;
  }
};

// The most memory that options typed only on the other side can make us allocate.
inline constexpr std::uint64_t most_memory_for_peer = gibibyte;
// A datagram's receive starts with room for the global route header.
inline constexpr std::uint32_t route_header_bytes = 40;

// Every default, adjustment and refusal. Without a peer, it checks this side's line alone.
[[nodiscard]] Plan make_plan(const Request& typed, Side side, const Capabilities& capabilities,
                             const std::optional<Offer>& peer);

}  // namespace perftest
