#include "parameters/thread_plan.h"

#include <algorithm>

#include "parameters/memory_plan.h"
#include "parameters/value.h"

namespace perftest {

Share share_of(std::uint32_t total, std::uint32_t thread, std::uint32_t threads) {
  const auto start_of = [&](std::uint32_t index) {
    return (index * (total / threads)) + std::min(index, total % threads);
  };
  return {start_of(thread), start_of(thread + 1) - start_of(thread)};
}

// With two ports, each thread has as many QPs on one as on the other.
Share qps_of_thread(const Workload& workload, std::uint32_t thread) {
  const std::uint32_t ports = workload.dual_port ? 2 : 1;
  const Share share = share_of(workload.qps / ports, thread, workload.threads);
  return {share.first * ports, share.count * ports};
}

Plan plan_for_thread(const Plan& whole, std::uint32_t thread) {
  Plan plan = whole;
  plan.background.clear();
  const std::uint32_t threads = whole.workload.threads;
  if (threads == 1) return plan;

  Workload& workload = plan.workload;
  const Share qps = qps_of_thread(whole.workload, thread);
  workload.qps = qps.count;
  workload.threads = 1;
  for (double& rate : workload.loads) rate /= threads;
  workload.load_phase = static_cast<double>(thread) / threads;
  for (Pace& pace : plan.paces) pace.per_second *= double{1} * qps.count / whole.workload.qps;
  if (auto& labels = plan.path.flow_labels; !labels.empty())
    // NOLINTNEXTLINE(modernize-use-ranges): clang 14 cannot make a subrange
    std::rotate(labels.begin(), labels.begin() + (qps.first % std::ssize(labels)), labels.end());

  Queues& queues = plan.queues;
  queues.send_completions = std::min(queues.send_completions, queues.send_depth * qps.count);
  queues.receive_completions =
      std::min(queues.receive_completions, queues.receive_depth * qps.count);
  plan.memory.buffer_bytes = buffer_bytes_for(plan.memory, qps.count);
  // The threads map parts of the file that follow one another.
  if (plan.memory.file) plan.memory.file_offset += buffer_bytes_for(plan.memory, qps.first);
  if (!plan.raw) return plan;

  RawPlan& raw = *plan.raw;
  const Share flows = share_of(raw.flow_schedule.flows, thread, threads);
  raw.expected.flows = raw.flow_schedule.flows = flows.count;
  for (L4Address* l4_address : {&raw.headers.source, &raw.headers.destination})
    l4_address->port = static_cast<std::uint16_t>(l4_address->port + flows.first);
  raw.expected.own = raw.headers;
  if (raw.pace) raw.pace = plan.paces.back();
  return plan;
}

Options background_options(const Options& probe) {
  Options stream;
  static_cast<GpuOptions&>(stream) = static_cast<const GpuOptions&>(probe);
  stream.on_demand_paging = probe.on_demand_paging;
  stream.test = {.verb = Verb::write, .metric = Metric::bandwidth};
  stream.size_bytes = probe.background_bytes;
  stream.duration = std::chrono::seconds(int_max);
  stream.margin = Duration::zero();
  if (probe.transport == Transport::srd) stream.transport = Transport::srd;
  stream.reversed = probe.reversed;
  stream.tcp_port = probe.tcp_port;
  stream.timeout = probe.timeout;
  stream.cm_queues = probe.cm_queues;
  stream.retry_count = probe.retry_count;
  stream.device_port = probe.device_port;
  stream.gid_index = probe.gid_index;
  stream.mtu_bytes = probe.mtu_bytes;
  stream.ack_timeout = probe.ack_timeout;
  stream.pkey_index = probe.pkey_index;
  stream.destination_lid = probe.destination_lid;
  stream.server_limits = probe.server_limits;
  stream.no_enhanced_reorder = true;
  stream.service_level =
      probe.background_service_level ? probe.background_service_level : probe.service_level;
  stream.traffic_class = probe.traffic_class;
  stream.tos = probe.tos;
  if (const auto typed = probe.background_traffic_class; typed && probe.cm_queues)
    stream.tos = typed;
  else if (typed)
    stream.traffic_class = *typed;
  return stream;
}

}  // namespace perftest
