#include "parameters/memory_plan.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "util/mapping.h"

namespace perftest {
namespace {

// Every frame in flight has a place of its own, as each differs from the last.
MemoryPlan plan_raw_memory(const Plan& plan, const Offer& agreed) {
  const RawPlan& raw = *plan.raw;
  const auto places = [&](bool used, std::uint64_t count, std::uint32_t bytes) {
    return (used ? count : 1) * round_up(bytes, agreed.cache_line_bytes);
  };
  const std::uint64_t slot = places(plan.role.sends, plan.queues.send_depth,
                                    raw.forwards ? raw.room_bytes : raw.size_bytes);
  const std::uint64_t recv_buf =
      places(plan.role.receives, plan.queues.receive_depth, raw.room_bytes);
  return {.page_bytes = agreed.page_bytes,
          .cache_line_bytes = agreed.cache_line_bytes,
          .send_buf_bytes = slot,
          .recv_buf_bytes = recv_buf};
}

MemoryPlan plan_verbs_memory(const Plan& plan, const Offer& agreed) {
  const Workload& workload = plan.workload;
  const std::uint64_t page = agreed.page_bytes;
  const std::uint64_t message = round_up(workload.largest_size(), page);
  // A receive has all its room, wherever in the first page it starts.
  const bool needs_more =
      workload.is_two_sided() && (workload.all_sizes || workload.transport == Transport::ud ||
                                  plan.queues.shared_receive_queue);
  return {.page_bytes = agreed.page_bytes,
          .cache_line_bytes = agreed.cache_line_bytes,
          .send_buf_bytes = message,
          .recv_buf_bytes = message + (needs_more ? 2 * page : 0),
          .relaxed_ordering = !workload.watches_last_byte()};
}

// The slots of a ring, or the stretch of --buffer-size, and --offset before either.
void widen(MemoryPlan& memory, const Options& options, const Plan& plan) {
  const Workload& workload = plan.workload;
  memory.rings = plan_rings(workload, memory.cache_line_bytes);
  memory.offset_bytes = options.offset_bytes.value_or(0);
  memory.walk_bytes =
      options.walk_bytes ? std::max<std::uint64_t>(*options.walk_bytes / workload.qps, 1) : 0;
  memory.walks_at_random = options.order == Order::random;
  std::uint64_t ring_bytes = 0;
  std::uint64_t receive_bytes = 0;
  for (const SlotRing ring : memory.rings) {
    ring_bytes = std::max(ring_bytes, ring.stride * ring.slots);
    receive_bytes = std::max(receive_bytes,
                             ring.stride * receives_for(workload, ring, plan.queues.receive_list));
  }
  const auto grow = [&](std::uint64_t& bytes, std::uint64_t least) {
    bytes = round_up(std::max(bytes, least) + memory.walk_bytes + memory.offset_bytes,
                     memory.page_bytes);
  };
  grow(memory.send_buf_bytes, ring_bytes);
  grow(memory.recv_buf_bytes, receive_bytes);
}

}  // namespace

std::vector<SlotRing> plan_rings(const Workload& workload, std::uint32_t cache_line_bytes) {
  if (!workload.numbers_messages()) return {};
  constexpr std::uint64_t most_bytes = 64 * mebibyte;
  constexpr std::uint64_t most_slots = 1024;
  constexpr std::uint64_t most_in_all = 16384;
  // A closed loop has one message in flight. A few slots let a stale one show.
  const std::uint64_t wanted = workload.test.is_latency() && workload.loads.empty()
                                   ? 4
                                   : std::min(most_slots, most_in_all / workload.qps);
  const std::uint64_t header =
      workload.transport == Transport::ud ? round_up(grh_bytes, cache_line_bytes) : 0;
  std::vector<SlotRing> rings;
  for (const std::uint32_t size : workload.sizes) {
    const std::uint64_t stride =
        header + round_up(keeps_receives_posted(workload) ? workload.largest_size() : size,
                          cache_line_bytes);
    const std::uint64_t slots = std::min(wanted, most_bytes / workload.qps / stride);
    rings.push_back(
        {.stride = stride,
         .slots = static_cast<std::uint32_t>(std::bit_floor(std::max<std::uint64_t>(slots, 1)))});
  }
  return rings;
}

std::uint64_t buffer_bytes_for(const MemoryPlan& memory, std::uint32_t qps) {
  const std::uint64_t parts = memory.mr_per_qp ? qps : 1;
  return parts *
         round_up((memory.send_buf_bytes + memory.recv_buf_bytes) * qps / parts, memory.page_bytes);
}

MemoryPlan plan_memory(const Options& options, const Plan& plan, const Offer& agreed) {
  MemoryPlan memory = plan.raw ? plan_raw_memory(plan, agreed) : plan_verbs_memory(plan, agreed);
  memory.mr_per_qp = options.mr_per_qp;
  if (!plan.raw) widen(memory, options, plan);
  memory.buffer_bytes = buffer_bytes_for(memory, plan.workload.qps);
  memory.relaxed_ordering = memory.relaxed_ordering && !options.strict_ordering;
  memory.huge_pages = options.huge_pages;
  memory.gpu = plan_gpu(options);
  memory.on_demand = options.on_demand_paging;
  memory.null_mr = options.null_mr;
  memory.stays_zeroed = options.server_limits.has_value();
  if (options.processing_hint)
    memory.hints = {.hint = *options.processing_hint,
                    .cpu = options.hinted_cpu,
                    .is_persistent = options.hinted_memory_is_persistent.value_or(false)};
  memory.file = options.mapped_file;
  memory.file_offset = options.mapped_offset.value_or(0);
  const Test test = options.test;
  if (!test.raw && (!test.is_latency() || test.verb != Verb::write))
    memory.payload_path = options.payload_path;
  return memory;
}

}  // namespace perftest
