#include "workload/thread_plan.h"

#include <algorithm>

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

StreamPlan plan_for_thread(const StreamPlan& whole, std::uint32_t thread) {
  StreamPlan plan = whole;
  const std::uint32_t threads = whole.workload.threads;
  if (threads == 1) return plan;

  Workload& workload = plan.workload;
  const Share qps = qps_of_thread(whole.workload, thread);
  workload.qps = qps.count;
  workload.threads = 1;
  for (double& rate : workload.loads) rate /= threads;
  workload.load_phase = static_cast<double>(thread) / threads;
  for (Pace& pace : plan.paces) {
    pace.share = double{1} * qps.count / whole.workload.qps;
    pace.per_second *= pace.share;
  }
  if (auto& labels = plan.path.flow_labels; !labels.empty())
    // NOLINTNEXTLINE(modernize-use-ranges): clang 14 cannot make a subrange
    std::rotate(labels.begin(), labels.begin() + (qps.first % std::ssize(labels)), labels.end());

  Queues& queues = plan.queues;
  queues.send_completions = std::min(queues.send_completions, queues.send_depth * qps.count);
  queues.receive_completions =
      std::min(queues.receive_completions, queues.receive_depth * qps.count);
  plan.memory.buffer_bytes = plan.memory.bytes_for(qps.count);
  // The threads map consecutive parts of the file.
  if (plan.memory.file) plan.memory.file_offset += plan.memory.bytes_for(qps.first);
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

}  // namespace perftest
