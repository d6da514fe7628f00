#include "run/measurement_context.h"

#include <algorithm>

#include "result/fields.h"
#include "stats/series.h"

namespace perftest {
namespace {

std::uint64_t messages_offered(const Measurement& row, const MeasurementContext& context) {
  const auto total = [](const std::optional<Count>& count) { return count ? count->total : 0; };
  const StreamPlan& plan = *context.plan;
  const SideCounts& own = *context.own;
  const std::uint64_t lost = row.lost.value_or(0);
  // The counts of an endless run go on from period to period.
  if (plan.workload.is_one_endless_round()) {
    const std::uint64_t inward = row.inward ? row.inward->messages : 0;
    return row.messages + inward + (row.is_confirmed || inward > 0 ? lost : 0);
  }
  const std::uint64_t theirs = total(context.theirs->sent);
  if (!plan.workload.test.is_latency())
    return std::max(total(own.sent) + theirs, own.received ? own.received->total + lost : 0);
  // Attempts that were lost are not in the count of sent messages.
  std::uint64_t on_flows = 0;
  for (const FlowResult& flow : row.flows) on_flows += flow.count.messages;
  if (plan.role.leads)
    return std::max(total(own.sent), on_flows) + (row.load ? row.load->unsent : 0);
  return std::max(theirs, std::max(total(own.sent), total(own.received)) + lost);
}

// Returns the end of the last bin of the series in which anything got through.
std::optional<double> end_of_traffic(const std::vector<std::uint64_t>& series) {
  for (std::size_t end = series.size(); end > 0; --end)
    if (series[end - 1] > 0) return Series::start_of(end);
  return std::nullopt;
}

std::optional<double> limit_in(const StreamPlan& plan, Step step) {
  return plan.paces.empty() ? std::nullopt
                            : std::optional(plan.paces.at(step.size_index).per_second);
}

double descheduled(const SideCounts& side_counts, std::size_t thread) {
  return thread < side_counts.threads.size() ? side_counts.threads[thread].descheduled_seconds : 0;
}

void add_devices(Measurement& row, const MeasurementContext& context) {
  for (std::size_t thread = 0; thread < row.threads.size(); ++thread) {
    Measurement& part = row.threads[thread];
    const Worker& worker = context.workers->worker(thread);
    const PortInfo port = worker.connection().info().ports.front();
    part.device = port.device;
    part.limit_per_second = limit_in(worker.plan(), context.step);

    auto device = std::ranges::find(row.devices, part.device, &DeviceShare::name);
    if (device == row.devices.end())
      device = row.devices.insert(
          device, {.name = part.device, .link_bits_per_second = port.link_bits_per_second});
    ++device->threads;
    // A device's threads need not run at once, so their rates are not added.
    const double seconds = part.seconds.value_or(0);
    const double messages = (device->messages_per_second * device->seconds) +
                            (part.messages_per_second.value_or(0) * seconds);
    device->seconds = std::max(device->seconds, seconds);
    if (device->seconds > 0) device->messages_per_second = messages / device->seconds;
    device->descheduled_seconds =
        std::max(device->descheduled_seconds,
                 descheduled(*context.own, thread) + descheduled(*context.theirs, thread));
    if (const auto offered = part.load ? part.load->offered_per_second : part.limit_per_second)
      device->offered_per_second = device->offered_per_second.value_or(0) + *offered;
  }
  if (row.devices.size() == 1) row.devices.clear();
}

// A path may lose the large frames and keep the small, so the sizes that arrived are what counts.
void add_mean_size(Measurement& row, const MeasurementContext& context) {
  Count arrived;
  for (const SideCounts* side : {context.own, context.theirs}) {
    if (!side->received) continue;
    arrived.total += side->received->total;
    arrived.bytes += side->received->bytes;
  }
  row.mean_size_bytes =
      arrived.total > 0 ? static_cast<double>(arrived.bytes) / static_cast<double>(arrived.total)
                        : context.plan->raw->size_mix->mean_bytes();
  for (Measurement& thread : row.threads) thread.mean_size_bytes = row.mean_size_bytes;
}

}  // namespace

void add_context(Measurement& row, const MeasurementContext& context) {
  const StreamPlan& plan = *context.plan;
  const SideCounts& own = *context.own;
  const SideCounts& theirs = *context.theirs;
  row.repeat = context.step.repeat;
  row.series = own.series.empty() ? theirs.series : own.series;
  row.offered_messages = messages_offered(row, context);
  row.limit_per_second = limit_in(plan, context.step);
  // A raw stream's row has already taken this flag from the sender's frames.
  if (!plan.raw || plan.workload.test.is_latency())
    row.is_overload_test = plan.workload.tests_overload(context.step.load_index);
  if (row.lost && (own.dropped_by_receiver || theirs.dropped_by_receiver))
    row.dropped_by_receiver = std::min(
        *row.lost, own.dropped_by_receiver.value_or(0) + theirs.dropped_by_receiver.value_or(0));

  if (!row.stopped_at) row.stopped_at = own.stopped_at ? own.stopped_at : theirs.stopped_at;
  if (!row.stopped_at && row.partial) row.stopped_at = end_of_traffic(row.series);
  row.unreached_qps = own.unreached_qps + theirs.unreached_qps;
  row.partial = row.partial || row.stopped_at || row.unreached_qps > 0;
  for (const FlowResult& flow : row.flows) row.duplicated += flow.count.duplicated.value_or(0);
  // Frames without ports have no flows in their row.
  for (const FlowCount& flow : own.flows)
    row.duplicated += row.flows.empty() ? flow.duplicated.value_or(0) : 0;
  const bool is_client = plan.role.side == Side::client;
  total_directions(row, is_client ? own : theirs, is_client ? theirs : own);
  if (plan.raw && plan.raw->size_mix) add_mean_size(row, context);
  add_devices(row, context);
  add_figures(row, plan);
}

void add_stall(Measurement& period, const StreamPlan& plan, Duration waited) {
  // The receiver of an unreliable stream may wait for stragglers before it answers.
  const double longest_usual = plan.workload.reliable() ? 0.5 : 2.5;
  if (in_seconds(waited) >= longest_usual) count_stall(period, plan, in_seconds(waited));
}

void count_stall(Measurement& period, const StreamPlan& plan, double stall) {
  period.stalled_seconds += stall;
  const double measured = period.seconds.value_or(in_seconds(plan.workload.timing->duration));
  period.seconds = measured + stall;
  for (auto* rate : {&period.messages_per_second, &period.outward_per_second})
    if (*rate) **rate *= measured / *period.seconds;
  if (period.outward) period.outward->seconds += stall;
  if (period.inward) period.inward->seconds += stall;
  for (Measurement& thread : period.threads) count_stall(thread, plan, stall);
  for (DeviceShare& device : period.devices) {
    device.messages_per_second *= device.seconds / (device.seconds + stall);
    device.seconds += stall;
  }
  add_figures(period, plan);
}

}  // namespace perftest
