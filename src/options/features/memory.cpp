
#include "options/features/features.h"

namespace perftest {

namespace {

using namespace tools;

constexpr Library hints{"rdma-core 59 or later", HAVE_HINTS != 0};

Value hinted_memory() {
  const auto read = [](std::string_view input) {
    constexpr auto names =
        name_table<bool>({{false, "vm"}, {false, "volatile"}, {true, "pm"}, {true, "persistent"}});
    return std::optional(read_choice(lower_case(input), names));
  };
  return parsed(&Options::hinted_memory_is_persistent, "vm/pm", "", read,
                [](bool persistent) { return persistent ? "pm" : "vm"; });
}

Json describe(const std::optional<ProcessingHints>& given) {
  if (!given) return nullptr;
  return {
      {"hint", given->hint}, {"cpu", json_of(given->cpu)}, {"persistent", given->is_persistent}};
}

void check_memory(const Options& options) {
  refuse_both(options.null_mr && options.test.is_ping_pong(), "--use-null-mr", "ib_write_lat",
              "its pings are numbered in memory");
  refuse_both(options.null_mr && options.inline_bytes > 0, "--use-null-mr", "--inline_size (-I)",
              "the CPU copies an inline message from memory");
  refuse_if(options.hinted_cpu.has_value() != options.hinted_memory_is_persistent.has_value() ||
                (options.hinted_cpu && !options.processing_hint),
            "--tph_mem and --cpu_id each need the other, and --ph");
}

// Each frame in flight needs its own buffer, since consecutive frames differ.
void size_for_frames(StreamPlan& stream) {
  const RawPlan& raw = *stream.raw;
  MemoryPlan& memory = stream.memory;
  const auto places = [&](bool used, std::uint64_t count, std::uint32_t bytes) {
    return (used ? count : 1) * round_up(bytes, memory.cache_line_bytes);
  };
  memory.send_buf_bytes = places(
      stream.role.sends, stream.queues.send_depth,
      raw.forwards ? raw.room_bytes : std::max(raw.size_bytes, raw.headers.least_tagged_size()));
  memory.recv_buf_bytes = places(stream.role.receives, stream.queues.receive_depth, raw.room_bytes);
}

// A buffer holds the largest message or a ring of slots, and then --buffer-size and --offset.
void size_for_messages(StreamPlan& stream) {
  const Workload& workload = stream.workload;
  MemoryPlan& memory = stream.memory;
  const std::uint64_t page = memory.page_bytes;
  std::uint64_t send_bytes = round_up(workload.largest_size(), page);
  // A receive needs its full length, wherever in the first page it starts.
  const bool needs_more =
      workload.is_two_sided() && (workload.all_sizes || workload.transport == Transport::ud ||
                                  stream.queues.shared_receive_queue);
  std::uint64_t receive_bytes = send_bytes + (needs_more ? 2 * page : 0);

  memory.rings = plan_rings(stream, memory.cache_line_bytes);
  for (const SlotRing ring : memory.rings) {
    send_bytes = std::max(send_bytes, ring.stride * ring.slots);
    receive_bytes = std::max(
        receive_bytes, ring.stride * receives_for(workload, ring, stream.queues.receive_list));
  }
  memory.send_buf_bytes = round_up(send_bytes + memory.walk_bytes + memory.offset_bytes, page);
  memory.recv_buf_bytes = round_up(receive_bytes + memory.walk_bytes + memory.offset_bytes, page);
}

void plan_memory(const Planning& planning) {
  const auto& [options, side, capabilities, own, peer, agreed, plan, stream] = planning;
  MemoryPlan& memory = stream.memory;
  memory.page_bytes = agreed.page_bytes;
  memory.cache_line_bytes = agreed.cache_line_bytes;
  memory.mr_per_qp = options.mr_per_qp;
  if (stream.raw)
    size_for_frames(stream);
  else
    size_for_messages(stream);
  memory.buffer_bytes = memory.bytes_for(stream.workload.qps);
  memory.relaxed_ordering = !options.strict_ordering && !stream.fabric &&
                            (stream.raw || !stream.workload.watches_last_byte());
  memory.null_mr = options.null_mr;
  memory.stays_zeroed = options.server_limits.has_value();
  if (options.processing_hint)
    memory.hints = {.hint = *options.processing_hint,
                    .cpu = options.hinted_cpu,
                    .is_persistent = options.hinted_memory_is_persistent.value_or(false)};
  memory.file = options.mapped_file;
  memory.file_offset = options.mapped_offset.value_or(0);
  if (stream.raw) return;
  note_no_effect(planning, options.mapped_offset && !options.mapped_file, "--mmap-offset",
                 "without --mmap");
  const bool is_write_ping_pong = options.test.is_ping_pong() && options.test.verb == Verb::write;
  note_no_effect(planning, is_write_ping_pong && options.payload_path, "--payload_file_path",
                 "in ib_write_lat");
  if (!is_write_ping_pong) memory.payload_path = options.payload_path;
}

}  // namespace

// clang-format off
Feature memory_feature() {
  return {.title = "Memory", .options = {
    {.name = "mr_per_qp", .value = flag(&Options::mr_per_qp), .tools = bandwidth,
     .elsewhere = Elsewhere::accepted,
     .setting = {"memory.region_per_qp", &MemoryPlan::mr_per_qp},
     .help = "A buffer and a memory region for each queue pair"},
    {.name = "use_hugepages", .value = flag(&MemoryPlan::huge_pages), .level = Level::real_kernel,
     .setting = {"memory.huge_pages"},
     .help = "Take the buffer from huge pages"},
    {.name = "mmap", .value = text(&Options::mapped_file, "file"), .tools = verbs,
     .excludes = {{"use_hugepages", "each says where the buffer is"}},
     .setting = {"memory.file", &MemoryPlan::file},
     .help = "Use this file, such as a PCI BAR, as the buffer. It is overwritten"},
    {.name = "mmap-offset",
     .value = integer(&Options::mapped_offset, {0, std::int64_t{1} << 53U}, Quantity::bytes),
     .tools = verbs, .elsewhere = Elsewhere::noted,
     .setting = {"memory.file_offset", &MemoryPlan::file_offset},
     .help = "Where in that file the buffer starts"},
    {.name = "odp", .value = flag(&MemoryPlan::on_demand), .api = Api::verbs, .level = Level::mock,
     .setting = {"memory.on_demand"},
     .help = "Register with on-demand paging"},
    {.name = "use-null-mr", .value = flag(&Options::null_mr), .tools = reads_and_writes,
     .api = Api::verbs,
     .level = Level::mock,
     .setting = {"memory.null_region", &MemoryPlan::null_mr},
     .help = "Use the adapter's null region, which has no memory, in place of this side's buffer"},
    {.name = "payload_file_path", .value = text(&Options::payload_path, "file"), .tools = verbs,
     .elsewhere = Elsewhere::noted,
     .setting = {"memory.payload", &MemoryPlan::payload_path},
     .help = "Fill each message from a file of words such as 0xdeadbeef, with commas between them"},
    {.name = "disable_pcie_relaxed", .value = flag(&Options::strict_ordering),
     .api = Api::verbs, .level = Level::mock,
     .setting = {"memory.relaxed_ordering", &MemoryPlan::relaxed_ordering},
     .help = "Register without PCIe relaxed ordering"},
    {.name = "ph", .value = integer(&Options::processing_hint, {0, 3}), .tools = verbs,
     .api = Api::verbs,
     .level = Level::mock, .library = hints,
     .setting = {"memory.hints", +[](const StreamPlan& stream) { return json_of(describe(stream.memory.hints)); }},
     .help = "PCIe processing hint: 0 bidirectional, 1 requester, 2 target, 3 target with priority"},
    {.name = "tph_mem", .value = hinted_memory(), .tools = verbs,
     .api = Api::verbs, .level = Level::mock,
     .library = hints,
     .help = "With --ph and --cpu_id, whether the memory is volatile or persistent"},
    {.name = "cpu_id", .value = integer(&Options::hinted_cpu, {0, int_max}), .tools = verbs,
     .api = Api::verbs,
     .level = Level::mock, .library = hints,
     .help = "With --ph and --tph_mem, the CPU whose steering tag is used"},
  }, .settings = {
    {"memory.buffer_bytes", &MemoryPlan::buffer_bytes, incidental},
  }, .check = check_memory, .plan = plan_memory};
}
// clang-format on

}  // namespace perftest
