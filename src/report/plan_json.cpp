#include <array>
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
      {"qps", workload.qps}};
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
          {"events", queues.events}};
}

Json describe(const Party& party, bool has_port) {
  return {{"mac", show(party.mac)},
          {"address", party.address ? Json(show(*party.address)) : Json()},
          {"port", has_port ? Json(party.port) : Json()}};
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
          {"flows", raw.rotation.flows},
          {"frames_per_turn", raw.rotation.burst},
          {"promiscuous", raw.promiscuous},
          {"sniffer", raw.sniffer},
          {"multicast", raw.multicast},
          {"forwards", raw.forwards},
          {"scatters_fcs", raw.scatters_fcs},
          {"burst_frames", raw.burst},
          {"limiter", raw.pace ? Json(name_in(limiter_names, raw.pace->limiter)) : Json()}};
}

}  // namespace

Json describe(const Plan& plan) {
  const Output& output = plan.output;
  return {
      {"tool", plan.workload.test.tool()},
      {"side", name_in(side_names, plan.role.side)},
      {"workload", describe(plan.workload)},
      {"queues", describe(plan.queues)},
      {"path",
       {{"device", or_null(plan.path.device)},
        {"port", plan.path.port},
        {"gid_index", or_null(plan.path.gid_index)},
        {"mtu_bytes", plan.path.mtu_bytes},
        {"service_level", plan.path.service_level},
        {"qp_timeout", plan.path.ack_timeout}}},
      {"memory",
       {{"buffer_bytes", plan.memory.buffer_bytes},
        {"relaxed_ordering", plan.memory.relaxed_ordering}}},
      {"control",
       {{"host", or_null(plan.control.host)},
        {"loopback", plan.control.loopback},
        {"tcp_port", plan.control.tcp_port},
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
        {"list_unsorted", output.list_unsorted}}},
      {"raw", plan.raw ? describe(*plan.raw) : Json()},
      {"changes", plan.changes}};
}

}  // namespace perftest
