#include <array>
#include <optional>
#include <string_view>

#include "report/json.h"

namespace perftest {
namespace {

Json describe(const Workload& workload) {
  const auto& timing = workload.timing;
  return {
      {"transport", name_in(transport_names, workload.transport)},
      {"atomic",
       workload.test.verb == Verb::atomic ? Json(name_in(atomic_names, workload.atomic)) : Json()},
      {"sizes_bytes", workload.sizes},
      {"iterations", timing ? Json() : Json(workload.iterations)},
      {"duration_seconds", timing ? Json(in_seconds(timing->duration)) : Json()},
      {"margin_seconds", timing ? Json(in_seconds(timing->margin)) : Json()},
      {"warm_up_messages", workload.added_warm_up},
      {"samples_left_out", workload.left_out},
      {"bidirectional", workload.bidirectional},
      {"qps", workload.qps},
      {"immediate", workload.immediate},
      {"multicast", workload.multicast},
      {"dual_port", workload.dual_port},
      {"for_ever", workload.endless},
      {"own_warm_up_messages", workload.own_warm_up},
      {"latency_gap_seconds", in_seconds(workload.think_time)},
      {"threads", workload.threads},
      {"repeats", workload.repeat_count},
      {"loads", workload.loads},
      {"arrival",
       workload.loads.empty() ? Json() : Json(name_in(arrival_names, workload.arrivals))},
      {"verify", workload.verifies},
      {"allows_loss", workload.allows_loss},
      {"timestamps", workload.timestamps ? "adapter" : "host"}};
}

Json describe(const Queues& queues) {
  return {{"send_depth", queues.send_depth},
          {"receive_depth", queues.receive_depth},
          {"cq_moderation", queues.cq_moderation},
          {"post_list", queues.post_list},
          {"inline_bytes", queues.inline_bytes},
          {"outstanding_reads", queues.outstanding_reads},
          {"posting", name_of(queues.posting)},
          {"shared_receive_queue", queues.shared_receive_queue},
          {"events", queues.events},
          {"vector", queues.vector},
          {"receive_list", queues.receive_list},
          {"poll_batch", queues.completions_per_poll},
          {"lockless", queues.lockless},
          {"enhanced_reorder", queues.reorders},
          {"credits", queues.has_counters},
          {"sge", queues.num_sge}};
}

Json describe(const std::optional<ProcessingHints>& hints) {
  if (!hints) return nullptr;
  return {
      {"hint", hints->hint}, {"cpu", or_null(hints->cpu)}, {"persistent", hints->is_persistent}};
}

Json describe(const L4Address& l4_address, bool has_port) {
  return {{"mac", show(l4_address.mac)},
          {"address", l4_address.address ? Json(show(*l4_address.address)) : Json()},
          {"port", has_port ? Json(l4_address.port) : Json()}};
}

Json describe(const RawPlan& raw) {
  constexpr auto networks = std::to_array<std::string_view>({"none", "IPv4", "IPv6"});
  const Headers& headers = raw.headers;
  const char* protocol = headers.protocol == Protocol::tcp ? "TCP" : "UDP";
  return {{"local", describe(headers.source, headers.has_ports())},
          {"remote", describe(headers.destination, headers.has_ports())},
          {"vlan_id", headers.vlan ? Json(headers.vlan->id) : Json()},
          {"vlan_priority", headers.vlan ? Json(headers.vlan->priority) : Json()},
          {"ethertype", or_null(headers.ethertype)},
          {"network", name_in(networks, headers.network)},
          {"protocol", headers.has_ports() ? protocol : "none"},
          {"tos", or_null(headers.tos)},
          {"hop_limit", headers.hop_limit},
          {"flow_label", or_null(headers.flow_label)},
          {"flows", raw.flow_schedule.flows},
          {"frames_per_turn", raw.flow_schedule.burst},
          {"promiscuous", raw.promiscuous},
          {"sniffer", raw.sniffer},
          {"multicast", raw.multicast},
          {"forwards", raw.forwards},
          {"scatters_fcs", raw.scatters_fcs},
          {"burst_frames", raw.burst}};
}

Json describe(const GpuPlan& gpu) {
  return {{"runtime", name_in(gpu_kind_names, gpu.kind)},
          {"index", or_null(gpu.index)},
          {"pci_address", or_null(gpu.pci_address)},
          {"platform", gpu.platform},
          {"cuda_mem_type", static_cast<int>(gpu.memory)},
          {"dma_buf", gpu.needs_dma_buf},
          {"pcie_mapping", gpu.pcie_mapping},
          {"data_direct", gpu.data_direct}};
}

}  // namespace

Json describe(const Plan& plan) {
  const Output& output = plan.output;
  std::vector<std::string> required;
  required.reserve(output.requirements.size());
  for (const Requirement& requirement : output.requirements) required.push_back(requirement.typed);
  return {
      {"tool", plan.workload.test.tool()},
      {"side", name_in(side_names, plan.role.side)},
      {"sends", plan.role.sends},
      {"has_figures", plan.has_figures()},
      {"workload", describe(plan.workload)},
      {"queues", describe(plan.queues)},
      {"path",
       {{"device", or_null(plan.path.device)},
        {"port", plan.path.port},
        {"gid_index", or_null(plan.path.gid_index)},
        {"mtu_bytes", plan.path.mtu_bytes},
        {"service_level", plan.path.service_level},
        {"qp_timeout", plan.path.ack_timeout},
        {"pkey_index", plan.path.pkey_index},
        {"destination_lid", or_null(plan.path.destination_lid)},
        {"traffic_class", plan.path.traffic_class},
        {"flow_labels", plan.path.flow_labels},
        {"group", or_null(plan.path.group)},
        {"rdma_cm", plan.path.connects_through_cm},
        {"tos", or_null(plan.path.tos)},
        {"retry_count", plan.path.retry_count}}},
      {"memory",
       {{"buffer_bytes", plan.memory.buffer_bytes},
        {"relaxed_ordering", plan.memory.relaxed_ordering},
        {"region_per_qp", plan.memory.mr_per_qp},
        {"huge_pages", plan.memory.huge_pages},
        {"on_demand", plan.memory.on_demand},
        {"null_region", plan.memory.null_mr},
        {"file", or_null(plan.memory.file)},
        {"file_offset", plan.memory.file_offset},
        {"offset_bytes", plan.memory.offset_bytes},
        {"walk_bytes", plan.memory.walk_bytes},
        {"walks_at_random", plan.memory.walks_at_random},
        {"hints", describe(plan.memory.hints)},
        {"payload", or_null(plan.memory.payload_path)}}},
      {"control",
       {{"host", or_null(plan.control.host)},
        {"loopback", plan.control.loopback},
        {"tcp_port", plan.control.tcp_port},
        {"source", or_null(plan.control.source)},
        {"ipv6", plan.control.ipv6},
        {"rdma_cm", plan.control.over_cm},
        {"connectionless", plan.control.connectionless},
        {"timeout_seconds", in_seconds(plan.control.timeout)}}},
      {"output",
       {{"format", name_in(format_names, output.format)},
        {"figure", output.one_figure ? Json(name_in(figure_names, *output.one_figure)) : Json()},
        {"save", or_null(output.save_path)},
        {"out_json", or_null(output.perftest_json_path)},
        {"details", output.details},
        {"gigabits", output.gigabits},
        {"peak", output.peak},
        {"cycles", output.cycles},
        {"list_sorted", output.list_sorted},
        {"list_unsorted", output.list_unsorted},
        {"require", required},
        {"limit_bw", or_null(output.least_bandwidth)},
        {"limit_msgrate", or_null(output.least_mpps)}}},
      {"raw", plan.raw ? describe(*plan.raw) : Json()},
      {"pace", plan.paces.empty()
                   ? Json()
                   : Json{{"limiter", name_in(limiter_names, plan.paces.front().limiter)},
                          {"burst", plan.paces.front().burst}}},
      {"gpu", plan.memory.gpu ? describe(*plan.memory.gpu) : Json()},
      {"realtime", plan.realtime},
      {"placement",
       {{"pin_cores", or_null(plan.pinned_cpus)}, {"numa_node", or_null(plan.numa_node)}}},
      {"background", plan.background.empty() ? Json() : describe(plan.background.front())},
      {"unavailable", plan.unavailable},
      {"changes", plan.changes}};
}

}  // namespace perftest
