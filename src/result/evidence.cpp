#include "result/evidence.h"

#include <fmt/format.h>

#include <utility>

#include "result/requirements.h"

namespace perftest {
namespace {

bool has_measured(const Measurement& row, const StreamPlan& plan) {
  if (plan.workload.test.is_latency()) return row.latency || !plan.has_figures();
  if (row.both_directions && (row.outward->messages == 0 || row.inward->messages == 0))
    return false;
  return row.messages > 0 && row.messages_per_second != 0.0;
}

std::string cause_of_loss(const Measurement& row, const StreamPlan& plan) {
  const Strays strays = row.strays.value_or(Strays{});
  if (strays.unsent > 0U) return fmt::format("the sender's kernel dropped {}", *strays.unsent);
  if (const std::uint64_t misfits = strays.too_short + strays.oversized; misfits > 0)
    return fmt::format("{} came with another size", misfits);
  if (plan.raw) return place_of_loss(row.to_server.lost, row.to_client.lost);
  if (plan.workload.test.is_latency())
    return "the path dropped them, or the peer was held up for longer than a ping may take";
  if (plan.queues.post_list > 1 && plan.role.sends)
    return "the path dropped them, or the receiver did if its --rx-depth (-r) is below this "
           "--post_list (-l)";
  return fmt::format("{} does not send again what the path drops",
                     name_in(transport_names, plan.workload.transport));
}

}  // namespace

void FlowTotals::add(const FlowEvidence& flow) {
  ++total_;
  if (flow.median_ns) medians_.push_back({.ticks = *flow.median_ns});
  if (++counts_[flow.health] <= most_named && flow.health != Health::good &&
      flow.health != Health::unconfirmed)
    named_.push_back(flow);
}

std::optional<double> FlowTotals::reference_ns() const {
  return medians_.empty() ? std::nullopt : std::optional(reference_flow(medians_).ticks);
}

Evidence evidence_of(const Plan& plan) {
  const Workload& workload = plan.measured().workload;
  const StreamPlan& last = plan.streams.back();
  const bool paces_background = plan.streams.size() > 1 && !last.paces.empty();
  return {.background_limit_bits_per_second =
              paces_background
                  ? std::optional(last.paces.front().per_second * last.workload.largest_size() * 8)
                  : std::nullopt,
          .needs_rows = plan.measured().has_figures() &&
                        !(workload.endless && plan.measured().role.passive()),
          .is_timed = workload.timing.has_value(),
          .is_raw = plan.measured().raw.has_value(),
          .receives_into_socket =
              plan.measured().fabric && plan.measured().fabric->agreed.provider == "udp",
          .times_rules = workload.test.metric == Metric::rule_rate,
          .allows_loss = workload.allows_loss,
          .has_one_load = workload.loads.size() == 1,
          .may_be_idle = plan.control.connectionless,
          .has_separate_periods = workload.endless && !workload.is_one_endless_round(),
          .shared_cpus = plan.shared_cpus};
}

RowEvidence evidence_of(const Measurement& row) {
  RowEvidence evidence{.size_bytes = row.size_bytes,
                       .partial = row.partial,
                       .stopped_at = row.stopped_at,
                       .unreached_qps = row.unreached_qps,
                       .lost = row.lost.value_or(0),
                       .offered_messages = row.offered_messages,
                       .unsent = row.load ? row.load->unsent : 0,
                       .dropped_by_receiver = row.dropped_by_receiver.value_or(0),
                       .search = row.search,
                       .to_server = row.to_server,
                       .to_client = row.to_client,
                       .is_overload_test = row.is_overload_test,
                       .is_confirmed = row.is_confirmed,
                       .duplicated = row.duplicated,
                       .frames_before_joining = row.frames_before_joining,
                       .limit_per_second = row.limit_per_second,
                       .outward_per_second = row.outward_per_second,
                       .credit_wait = row.credit_wait,
                       .background_bits_per_second = row.background_bits_per_second,
                       .devices = row.devices,
                       .samples = row.samples,
                       .impossible_timestamps = row.impossible_timestamps,
                       .stalled_seconds = row.stalled_seconds};
  for (const FlowResult& flow : row.flows)
    evidence.flows.add(
        {.ports = flow.ports,
         .health = flow.health,
         .lost = flow.count.lost,
         .delivered = flow.delivered,
         .late = flow.late,
         .stopped_at = flow.count.stopped_at,
         .median_ns = flow.median_ns,
         .place_of_loss = flow.to_server && flow.to_client
                              ? place_of_loss(flow.to_server->lost, flow.to_client->lost)
                              : ""});
  return evidence;
}

void add_evidence(Evidence& evidence, const Measurement& row, const Plan& plan) {
  const StreamPlan& stream = plan.measured();
  const bool is_whole_stream = !stream.workload.test.is_latency() && !row.partial;
  RowEvidence added = evidence_of(row);
  added.is_measured = has_measured(row, stream);
  added.has_answered_frames = stream.raw && stream.workload.test.is_latency() &&
                              !stream.role.leads && row.offered_messages > 1;
  added.cause_of_loss = cause_of_loss(row, stream);
  added.is_untimed = is_whole_stream && row.messages > 0 && !row.messages_per_second && !row.search;
  added.lacks_sequence_numbers = is_whole_stream && stream.raw && row.is_confirmed && !row.lost &&
                                 stream.role.receives && row.messages > 0;
  if (stream.raw && row.messages_per_second > 0.0)
    added.seconds_for_all_flows = static_cast<double>(row.flows.size()) *
                                  stream.raw->flow_schedule.burst / *row.messages_per_second;
  for (std::size_t thread = 0; thread < row.threads.size() && !stream.raw; ++thread)
    if (const Measurement& part = row.threads[thread];
        !has_measured(part, stream) && (part.lost > 0U || !part.is_confirmed))
      added.empty_thread = thread;
  for (const Requirement& requirement : plan.output.requirements) {
    const auto miss = miss_of(requirement, row, plan);
    if (miss) added.missed_limits.push_back(*miss);
    if (miss && requirement.measure == Measure::lost) added.missed_loss_limit = miss;
  }
  evidence.rows.push_back(std::move(added));
}

}  // namespace perftest
