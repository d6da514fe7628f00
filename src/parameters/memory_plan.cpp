#include "parameters/memory_plan.h"

#include <cstdint>

#include "base/mapping.h"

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
  const std::uint64_t landing =
      places(plan.role.receives, plan.queues.receive_depth, raw.room_bytes);
  return {.page_bytes = agreed.page_bytes,
          .cache_line_bytes = agreed.cache_line_bytes,
          .slot_bytes = slot,
          .landing_bytes = landing};
}

MemoryPlan plan_verbs_memory(const Plan& plan, const Offer& agreed) {
  const Workload& workload = plan.workload;
  const std::uint64_t page = agreed.page_bytes;
  const std::uint64_t message = round_up(workload.largest_size(), page);
  // A receive has room for a header and the largest size, wherever in the first page it starts.
  const bool needs_more =
      workload.is_two_sided() && (workload.all_sizes || workload.transport == Transport::ud);
  return {.page_bytes = agreed.page_bytes,
          .cache_line_bytes = agreed.cache_line_bytes,
          .slot_bytes = message + (plan.queues.has_credits ? page : 0),
          .landing_bytes = message + (needs_more ? 2 * page : 0),
          // A write ping-pong watches the last byte, which must land last.
          .relaxed_ordering = !workload.test.is_latency() || workload.test.verb != Verb::write};
}

}  // namespace

MemoryPlan plan_memory(const Request& request, const Plan& plan, const Offer& agreed) {
  MemoryPlan memory = plan.raw ? plan_raw_memory(plan, agreed) : plan_verbs_memory(plan, agreed);
  memory.region_per_qp = request.region_per_qp;
  const std::uint64_t parts = memory.region_per_qp ? plan.workload.qps : 1;
  memory.buffer_bytes =
      parts * round_up((memory.slot_bytes + memory.landing_bytes) * plan.workload.qps / parts,
                       agreed.page_bytes);
  memory.relaxed_ordering = memory.relaxed_ordering && !request.strict_ordering;
  memory.huge_pages = request.huge_pages;
  memory.on_demand = request.on_demand_paging;
  memory.null_region = request.null_region;
  memory.stays_zeroed = request.ceilings.has_value();
  if (request.processing_hint)
    memory.hints = {.hint = *request.processing_hint,
                    .cpu = request.hinted_cpu,
                    .is_persistent = request.hinted_memory_is_persistent.value_or(false)};
  memory.file = request.mapped_file;
  memory.file_offset = request.mapped_offset.value_or(0);
  const Test test = request.test;
  if (!test.raw && (!test.is_latency() || test.verb != Verb::write))
    memory.payload_path = request.payload_path;
  return memory;
}

}  // namespace perftest
