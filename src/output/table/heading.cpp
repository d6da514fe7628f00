#include "output/table/heading.h"

#include <fmt/format.h>

namespace perftest {
namespace {

constexpr std::string_view cm_server_notice =
    "---------------------------------------------------------------------------------------\n"
    " Waiting for client rdma_cm QP to connect\n"
    " Please run the same command with the IB/RoCE interface IP";

std::string on_or_off(bool on) { return on ? "ON" : "OFF"; }

HeadingLine number(std::string_view label, std::string_view key, std::uint64_t value,
                   std::string_view ending = "\n") {
  return {.label = label,
          .key = key,
          .value = std::to_string(value),
          .is_number = true,
          .ending = ending};
}

HeadingLine left_column(std::string_view label, std::string_view key, std::string value) {
  return {.label = label, .key = key, .value = std::move(value), .ending = "\t\t"};
}

void add_queues(const Plan& plan, const auto& add) {
  const Workload& workload = plan.measured().workload;
  const Queues& queues = plan.measured().queues;
  const bool client = plan.measured().role.drives;
  const bool both_depths =
      workload.bidirectional ||
      (plan.measured().raw && plan.measured().role.sends && plan.measured().role.receives);
  const bool bandwidth = !workload.test.is_latency();

  if (client || both_depths) add(number(" TX depth        : ", "TX_depth", queues.send_depth));
  if (queues.post_list > 1) add(number(" Post List       : ", "Post_List", queues.post_list));
  if (queues.receive_list > 1)
    add(number(" Recv Post List  : ", "Recv_Post_List", queues.receive_list));
  if (workload.is_two_sided() && (!client || both_depths))
    add(number(" RX depth        : ", "RX_depth", queues.receive_depth));
  if (bandwidth) {
    add(number(" CQ Moderation   : ", "CQ_Moderation", queues.cq_moderation.front()));
    add(number(" CQE Poll Batch  : ", "", queues.completions_per_poll));
  }
}

void add_events(const Queues& queues, const Setup& setup, const auto& add) {
  if (setup.fabric) {
    add({" Test with events. ", "Test with events", "Using FI_WAIT_FD"});
    return;
  }
  add({" Test with events. ", "", fmt::format("Using {}_comp{}", setup.device, queues.vector)});
  add({"", "Test with events", fmt::format("Using_{}_comp{}", setup.device, queues.vector)});
}

const char* transport_type_of(const Setup& setup) {
  if (setup.fabric) return "libfabric";
  return setup.is_iwarp ? "IW" : "IB";
}

std::string_view directness_of(Registration way) {
  if (way == Registration::hmem) return "the provider may copy";
  return is_gpudirect(way) ? "GPUDirect" : "not GPUDirect";
}

void add_provider(const StreamPlan& stream, const Setup& setup, const auto& add) {
  const FabricSetup& fabric = *setup.fabric;
  const bool injects = stream.workload.sizes.front() <= setup.inline_bytes;
  add(left_column(" Provider        : ", "Provider", fabric.provider));
  add({"Domain         : ", "Domain", fabric.domain});
  add(left_column(" libfabric       : ", "libfabric", fabric.version));
  add({"Progress       : ", "Progress", fabric.progress});
  add({.label = " Completion level: ",
       .key = "Completion_level",
       .value = std::string(name_in(completion_level_names, stream.fabric->completion)),
       .ending = injects ? " (an injected message has no completion)\n" : "\n"});
  if (stream.fabric->is_tagged) add({" Tagged          : ", "Tagged", "ON"});
}

void add_verbs_posting(const StreamPlan& stream, const Setup& setup, const auto& add) {
  add(left_column(" PCIe relax order: ", "PCIe_relax_order",
                  on_or_off(stream.memory.relaxed_ordering)));
  add({"Lock-free      : ", "", on_or_off(stream.queues.lockless)});
  add(left_column(" ibv_wr* API     : ", "ibv_wr_API", on_or_off(setup.posting == Posting::qp_ex)));
  add({"Using Enhanced Reorder      : ", "", on_or_off(stream.queues.reorders)});
}

// Scripts look for the words "bytes of GPU buffer".
void add_gpus(const Plan& plan, const Setup& setup, const auto& add) {
  const auto& planned = plan.measured().memory.gpu;
  for (const auto& [gpu, way] : setup.gpus) {
    add({" GPU             : ", "",
         fmt::format("{} {}, {}{}{}", name_in(gpu_kind_names, planned->kind), gpu.index, gpu.name,
                     gpu.pci_address.empty() ? "" : ", at ", gpu.pci_address)});
    add({" GPU access      : ", "",
         fmt::format("{} ({})", name_in(registration_names, way), directness_of(way))});
  }
  if (planned)
    add({" Allocated       : ", "",
         fmt::format("{} bytes of {} buffer", plan.measured().memory.buffer_bytes,
                     planned->memory == CudaMemory::host ? "host" : "GPU")});
  if (planned && planned->kind == GpuKind::cuda && !setup.gpus.empty())
    add(number("", "cuda_device", setup.gpus.front().facts.index));
  const bool is_rocm = planned && planned->kind == GpuKind::rocm;
  add({is_rocm ? " Use ROCm memory : " : "", "Use_ROCm_memory", on_or_off(is_rocm)});
}

std::string device_words(const StreamPlan& stream, const Setup& setup) {
  if (setup.xdp_mode) return fmt::format("{} (AF_XDP, {} mode)", setup.device, *setup.xdp_mode);
  return setup.device + (stream.raw && stream.raw->has_software_rules ? " (AF_PACKET)" : "");
}

}  // namespace

std::string title_of(const Plan& plan) {
  constexpr auto verbs = name_table<Verb>({{Verb::send, "Send"},
                                           {Verb::write, "RDMA_Write"},
                                           {Verb::read, "RDMA_Read"},
                                           {Verb::atomic, "Atomic"}});
  const Workload& workload = plan.measured().workload;
  std::string title(name_in(verbs, workload.test.verb));
  if (workload.immediate) title += "_imm";
  if (workload.test.verb == Verb::atomic)
    title.append(" ").append(name_in(atomic_names, workload.atomic));
  if (workload.test.is_latency() && workload.test.metric != Metric::latency) return title + " Test";
  if (workload.bidirectional) title += " Bidirectional";
  if (plan.measured().queues.post_list > 1) title += " Post List";
  title += workload.test.is_latency() ? " Latency" : " BW";
  if (workload.multicast) title += " Multicast";
  if (!workload.loads.empty()) title += " Under Load";
  return title +
         (plan.measured().raw && plan.measured().raw->forwards ? " forwarding Test" : " Test");
}

std::vector<HeadingLine> heading_lines(const Plan& plan, const Setup& setup) {
  const Workload& workload = plan.measured().workload;
  const Queues& queues = plan.measured().queues;
  std::vector<HeadingLine> settings;
  const auto add = [&](HeadingLine setting) { settings.push_back(std::move(setting)); };
  if (queues.events) add_events(queues, setup, add);
  if (workload.multicast) {
    add({" MultiCast runs ", "", "on UD!"});
    add({"", "MultiCast_runs", "on_UD"});
  }
  add(left_column(" Dual-port       : ", "Dual_port", on_or_off(workload.dual_port)));
  add({"Device         : ", "Device", device_words(plan.measured(), setup)});
  add(number(" Number of qps   : ", "Number_of_qps", workload.qps_on_wire(), "\t\t"));
  add({"Transport type : ", "Transport_type", transport_type_of(setup)});
  add(left_column(" Connection type : ", "Connection_type",
                  std::string(name_in(transport_names, workload.transport))));
  add({"Using SRQ      : ", "Using_SRQ", on_or_off(queues.shared_receive_queue)});
  if (setup.fabric)
    add_provider(plan.measured(), setup, add);
  else
    add_verbs_posting(plan.measured(), setup, add);
  if (workload.threads > 1) add(number(" Threads         : ", "Threads", workload.threads));
  if (workload.verifies) add({" Verified        : ", "", "ON"});
  add_queues(plan, add);
  if (!setup.fabric) {
    add(number(" Mtu             : ", "Mtu", plan.measured().path.mtu_bytes, "[B]\n"));
    add({" Link type       : ", "Link_type", setup.is_ethernet ? "Ethernet" : "IB"});
  }
  if (plan.measured().raw && plan.measured().raw->forwards)
    add(number(" Buffer size     : ", "Buffer_size", plan.measured().memory.recv_buf_bytes,
               "[B]\n"));
  if (plan.measured().path.gid_index)
    add(number(" GID index       : ", "GID_index", *plan.measured().path.gid_index));
  if (setup.second_gid_index)
    add(number(" GID index2      : ", "GID_index2", *setup.second_gid_index));
  if (workload.test.fetches())
    add(number(" Outstand reads  : ", "Outstand_reads", setup.outstanding_reads));
  else
    add(number(" Max inline data : ", "Max_inline_data", setup.inline_bytes, "[B]\n"));
  add({" rdma_cm QPs\t : ", "rdma_cm_QPs", on_or_off(plan.measured().path.connects_through_cm)});
  add_gpus(plan, setup, add);
  add({"", "Use_MUSA_memory", "OFF"});
  const bool has_tos = plan.measured().path.connects_through_cm && plan.measured().path.tos;
  add({.label = " Data ex. method : ",
       .key = "Data_ex_method",
       .value = plan.control.over_cm ? "rdma_cm" : "Ethernet",
       .ending = has_tos ? "" : "\n"});
  if (has_tos) add(number(" \tTOS    : ", "TOS", *plan.measured().path.tos));
  if (plan.measured().path.connects_through_cm && !plan.measured().role.drives)
    add({cm_server_notice, "", ""});
  if (setup.numa_node && !plan.measured().raw)
    add(number(" NUMA node       : ", "", *setup.numa_node));
  return settings;
}

}  // namespace perftest
