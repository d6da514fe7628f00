
#include "options/features/features.h"

namespace perftest {

namespace {

using namespace tools;

void plan_buffer(const Planning& planning) {
  const Options& options = planning.options;
  StreamPlan& stream = planning.stream;
  refuse_if(options.test.verb == Verb::atomic && stream.memory.offset_bytes % 8 != 0,
            "--offset must be a multiple of 8 for an atomic operation");
  stream.workload.walks_buffer = options.walk_bytes.has_value();
  if (options.walk_bytes)
    stream.memory.walk_bytes =
        std::max<std::uint64_t>(*options.walk_bytes / stream.workload.qps, 1);
  stream.memory.walks_at_random = options.order == Order::random;
  stream.queues.num_sge = options.num_sge.value_or(1);
}

void finish_buffer(const Planning& planning) {
  const Capabilities& capabilities = planning.capabilities;
  const StreamPlan& stream = planning.stream;
  const Workload& workload = stream.workload;
  const std::uint32_t max_sge =
      workload.test.verb == Verb::read ? capabilities.max_sge_rd : capabilities.max_sge;
  if (const std::uint32_t most = std::min(max_sge, workload.sizes.front());
      stream.queues.num_sge > std::max(most, 1U))
    throw Error(fmt::format("--sge of {} is too many", stream.queues.num_sge),
                most == max_sge ? fmt::format("{} takes {}", capabilities.device, most)
                                : fmt::format("a message has only {} bytes", most))
        .as_unsupported();
  const std::uint64_t walk = stream.memory.walk_bytes;
  if (walk != 0 && (walk < round_up(workload.largest_size(), stream.memory.cache_line_bytes) ||
                    walk > std::numeric_limits<std::uint32_t>::max()))
    throw Error(fmt::format("--buffer-size gives each queue pair {}", show_bytes(walk)),
                "that must hold a message, and be under 4 GiB");
}

}  // namespace

// clang-format off
Feature buffer_feature() {
  return {.title = "Use of the buffer", .options = {
    {.name = "buffer-size",
     .value = integer(&Options::walk_bytes, {1, std::int64_t{1} << 44U}, Quantity::bytes),
     .tools = verbs, .scope = Scope::shared, .peer = Peer::ours,
     .setting = {"memory.walk_bytes", &MemoryPlan::walk_bytes},
     .help = "Spread the messages over this much memory, for all queue pairs together, so that caches miss"},
    {.name = "buffer-order", .value = choice(&Options::order, order_names), .tools = verbs,
     .scope = Scope::shared, .needs = "buffer-size",
     .setting = {"memory.walks_at_random", &MemoryPlan::walks_at_random},
     .help = "The order in which that memory is used (default sequential)"},
    {.name = "offset", .value = integer(&MemoryPlan::offset_bytes, {0, 65535}, Quantity::bytes),
     .neutral = "0", .tools = verbs, .scope = Scope::shared, .peer = Peer::ours,
     .setting = {"memory.offset_bytes"},
     .help = "Start each buffer this far past a page boundary"},
    {.name = "sge", .value = integer(&Options::num_sge, {1, 64}), .tools = sweeps,
     .setting = {"queues.sge", &Queues::num_sge},
     .help = "Split each message into this many scatter/gather entries (default 1)"},
  }, .plan = plan_buffer, .finish = finish_buffer};
}
// clang-format on

}  // namespace perftest
