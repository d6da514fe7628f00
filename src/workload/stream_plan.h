#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "util/mapping.h"
#include "util/units.h"
#include "workload/address_pattern.h"
#include "workload/fabric.h"
#include "workload/gid.h"
#include "workload/gpu.h"
#include "workload/pace.h"
#include "workload/raw_plan.h"
#include "workload/workload.h"

namespace perftest {

// A datagram's receive starts with room for the global route header.
inline constexpr std::uint32_t grh_bytes = 40;

// These post with ibv_wr_*, with ibv_post_send, and with libfabric's calls.
enum class Posting : std::uint8_t { qp_ex, post_send, fabric };

inline constexpr auto posting_names = name_table<Posting>({{Posting::qp_ex, "ibv_wr"},
                                                           {Posting::post_send, "ibv_post_send"},
                                                           {Posting::fabric, "libfabric"}});

struct Queues {
  static constexpr std::uint32_t poll_batch = 64;

  std::uint32_t send_depth = 1;
  std::uint32_t receive_depth = 1;
  std::uint32_t receive_bytes = 0;  // This is the length of each receive, if there are no rings.
  std::uint32_t send_completions = 1;
  std::uint32_t receive_completions = 1;
  std::vector<std::uint32_t> cq_moderation;  // There is one value for each size.
  std::uint32_t post_list = 1;
  std::uint32_t inline_bytes = 0;
  bool inline_is_given = false;
  std::uint32_t outstanding_reads = 1;
  bool reads_are_given = false;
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
  bool no_enhanced_reorder = false;  // Upstream perftest requires it on both sides or on neither.

  std::uint32_t num_sge = 1;

  // Returns the entries that each send queue reserves for the writes that return credits.
  [[nodiscard]] std::uint32_t room_for_credits() const { return has_counters ? 16 : 0; }
};

struct Path {
  std::optional<std::string> device;
  bool is_mlx5 = false;
  std::uint8_t port = 1;
  std::optional<std::uint8_t> gid_index;
  std::optional<std::string> gid_kind;  // It is set if the two sides agreed on one.
  std::uint32_t mtu_bytes = 0;
  bool has_peers_mtu = false;  // The peer offered a lower MTU than this side.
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

// PCIe TLP processing hints (TPH) for the adapter's accesses to the buffer.
struct ProcessingHints {
  std::uint8_t hint = 0;
  std::optional<std::uint32_t> cpu;  // This CPU's steering tag is used.
  bool is_persistent = false;
};

// The slots of one QP, which follow one another in its send buffer and in its receive buffer.
struct SlotRing {
  std::uint64_t stride = 0;
  std::uint32_t slots = 0;

  // Credits go back for a quarter of the slots at a time, so a longer list could wait for ever.
  [[nodiscard]] std::uint32_t longest_list() const { return std::max(slots / 2, 1U); }
};

// Returns how many receives each QP keeps. An echo holds its receive until it is sent, and the next
// request may arrive first. Receives that wait for their list to fill are not posted either.
[[nodiscard]] inline std::uint32_t receives_for(const Workload& workload, SlotRing ring,
                                                std::uint32_t receive_list) {
  return (ring.slots * (workload.echoes() ? 2 : 1)) + (receive_list > 1 ? receive_list : 0);
}

// Each QP has a send buffer, and a receive buffer that the peer can reach.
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
  std::uint64_t walk_bytes = 0;  // This is for each QP.
  bool walks_at_random = false;
  std::vector<SlotRing> rings;  // Where messages are numbered, there is one for each size.

  [[nodiscard]] std::uint64_t bytes_for(std::uint32_t qps) const {
    const std::uint64_t each = send_buf_bytes + recv_buf_bytes;
    return mr_per_qp ? qps * round_up(each, page_bytes) : round_up(each * qps, page_bytes);
  }
};

// One stream of a test, or one thread's part of it.
struct StreamPlan {
  Workload workload;
  Role role;
  Queues queues;
  Path path;
  MemoryPlan memory;
  std::optional<RawPlan> raw;
  std::optional<FabricPlan> fabric;
  std::vector<Pace> paces;  // Under a rate limit, there is one for each size.
  // How long a round of each size may go without progress. More bytes in flight get more time.
  std::vector<Duration> progress_timeouts;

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

  // Returns the longest pause that the plan itself puts between two messages.
  [[nodiscard]] Duration longest_pause(std::size_t size_index) const {
    // Only one Poisson inter-arrival time in 10^10 is longer than 23 times the mean.
    const std::chrono::duration<double> offered(
        workload.loads.empty() ? 0 : 23.0 * workload.threads / std::ranges::min(workload.loads));
    return std::chrono::ceil<Duration>(offered) + workload.think_time +
           (paces.empty() ? Duration::zero() : paces.at(size_index).longest_pause());
  }

  // Estimates the queues' memory, which an adapter pins as it does the buffer.
  [[nodiscard]] std::uint64_t queue_bytes() const {
    constexpr std::uint64_t entry_bytes = 128;
    return entry_bytes *
           ((std::uint64_t{queues.send_depth} * workload.qps) + queues.receive_completions);
  }

  // On an interface, frames wait in the kernel's ring. A stream's must outlast a time slice without
  // the CPU, and a ping-pong's should stay in the cache.
  [[nodiscard]] std::uint64_t backlog_bytes() const {
    return (workload.test.streams() || workload.echoes() ? 32 : 1) * mebibyte;
  }

  // An unreliable stream from the server would flood an address that never asked for it.
  [[nodiscard]] bool needs_proven_address() const {
    const bool server_sends = workload.bidirectional || workload.test.is_latency() ||
                              role.drives == (role.side == Side::server);
    return !workload.reliable() && server_sends;
  }

  [[nodiscard]] bool spins() const { return !role.passive() || fabric; }

  // At the inject level a completion does not show arrival. So a plain stream asks the peer to
  // acknowledge each signalled message, and a verified one counts only what the peer has checked.
  [[nodiscard]] bool completes_before_arrival() const {
    return fabric && fabric->completion == CompletionLevel::inject && workload.reliable() &&
           workload.loop() == LoopKind::stream && !workload.test.fetches();
  }
  [[nodiscard]] Buffering buffering() const {
    if (!fabric) return Buffering::none;
    return completes_before_arrival() || !workload.reliable() ? Buffering::at_sender
                                                              : Buffering::at_receiver;
  }
  [[nodiscard]] bool needs_acknowledgements() const {
    return completes_before_arrival() && !workload.verifies;
  }

  // False on the server of reads, atomics or timed bursts, which measures no latency of its own.
  [[nodiscard]] bool has_figures() const {
    return !workload.test.is_latency() || (workload.test.is_ping_pong() && !workload.echoes()) ||
           role.leads;
  }
};

}  // namespace perftest
