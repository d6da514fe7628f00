#include <bit>

#include "options/features/features.h"

namespace perftest {

namespace {

using namespace tools;

void check_verify(const Options& options) {
  refuse_both(options.verifies() && options.null_mr, "--verify", "--use-null-mr",
              "a null region holds no data");
  refuse_both(options.verifies() && options.payload_path && !options.test.raw, "--verify",
              "--payload_file_path", "each says what the payload is");
}

// True if immediate data must carry each message's number, because arrival order does not show it.
bool needs_numbers(const Options& options, const Workload& workload) {
  const Test test = workload.test;
  if (!workload.numbers_messages() || test.fetches()) return false;
  const bool is_in_order =
      workload.reliable() && workload.transport != Transport::srd && !is_fabric(workload.transport);
  if (test.verb == Verb::write) return test.is_latency() && !is_in_order;
  const bool shares_receives = options.shared_receive_queue || workload.has_two_ends();
  return !is_in_order || (shares_receives && workload.qps > workload.threads);
}

void plan_verify(const Planning& planning) {
  Workload& workload = planning.stream.workload;
  workload.verifies = planning.options.verifies();
  workload.immediate = workload.immediate || needs_numbers(planning.options, workload);
}

}  // namespace

std::vector<SlotRing> plan_rings(const StreamPlan& stream, std::uint32_t cache_line_bytes) {
  const Workload& workload = stream.workload;
  if (!workload.numbers_messages()) return {};
  constexpr std::uint64_t most_bytes = 64 * mebibyte;
  constexpr std::uint64_t most_slots = 1024;
  constexpr std::uint64_t most_in_all = 16384;
  // A closed loop has one message in flight, but a few slots are needed to expose a stale one.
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
    std::uint64_t slots = std::min(wanted, most_bytes / workload.qps / stride);
    if (stream.fabric) slots = std::min<std::uint64_t>(slots, stream.fabric->agreed.max_slots);
    // The slots must not make the working set larger than --buffer-size.
    if (workload.walks_buffer) slots = std::min(slots, stream.memory.walk_bytes / stride);
    rings.push_back(
        {.stride = stride,
         .slots = static_cast<std::uint32_t>(std::bit_floor(std::max<std::uint64_t>(slots, 1)))});
  }
  return rings;
}

// clang-format off
Feature verify_feature() {
  return {.title = "Payload checks", .options = {
    {.name = "verify", .value = flag(&Options::verify), .tools = traffic, .scope = Scope::shared,
     .peer = Peer::ours,
     .setting = {"workload.verify", &Workload::verifies},
     .help = "Check every payload. The figures then include that work"},
    {.name = "data_validation", .value = flag(&Options::data_validation), .tools = traffic,
     .scope = Scope::shared, .peer = Peer::ours,
     .help = "The same as --verify"},
    {.name = "data_validation_debug", .value = flag(), .tools = traffic,
     .help = "Has no effect: a failure always gives the message, the offset and the bytes"},
  }, .check = check_verify, .plan = plan_verify};
}
// clang-format on

}  // namespace perftest
