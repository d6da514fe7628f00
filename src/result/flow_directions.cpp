#include "result/flow_directions.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "result/measurement.h"
#include "util/text.h"

namespace perftest {
namespace {

using DirectionOfFlow = std::optional<FlowDirection> FlowResult::*;

FlowEnd end_of(const SideCounts& side, std::uint32_t flow) {
  return flow < side.flow_ends.size() ? side.flow_ends[flow] : FlowEnd{};
}

std::optional<FlowDirection> direction_between(const FlowEnd& sender, const FlowEnd& receiver,
                                               bool is_partial) {
  if (!sender.sent && !receiver.received) return std::nullopt;
  FlowDirection direction{.sent = sender.sent,
                          .received = receiver.received,
                          .place = receiver.place,
                          .jitter_ns = receiver.jitter_ns};
  if (!sender.sent || !receiver.received) return direction;
  // A server may have answered tries that the client does not count.
  direction.received = std::min(sender.sent, receiver.received);
  // After a stop, what had not arrived may still have been on its way.
  if (!is_partial) direction.lost = *sender.sent - *direction.received;
  return direction;
}

std::optional<std::uint32_t> count_if_any(const auto& distinct) {
  return distinct.empty() ? std::nullopt
                          : std::optional(static_cast<std::uint32_t>(distinct.size()));
}

DirectionTotals totals_of(const Measurement& row, DirectionOfFlow which,
                          const SideCounts& receiver) {
  DirectionTotals totals;
  RxSpread spread;
  std::map<std::uint32_t, std::uint32_t> on_queue;
  std::set<std::uint32_t> cpus;
  for (const FlowResult& flow : row.flows) {
    const auto& direction = flow.*which;
    if (!direction) continue;
    if (direction->lost) totals.lost = totals.lost.value_or(0) + *direction->lost;
    if (direction->jitter_ns) totals.jitter_clock = receiver.arrival_clock;
    const RxPlace& place = direction->place;
    if (place.queue || place.cpu) ++spread.flows;
    if (place.queue)
      spread.most_flows_on_a_queue =
          std::max(spread.most_flows_on_a_queue.value_or(0), ++on_queue[*place.queue]);
    if (place.cpu) cpus.insert(*place.cpu);
  }
  spread.queues_used = count_if_any(on_queue);
  spread.cpus_used = count_if_any(cpus);
  if (spread.queues_used && receiver.receive_queues > 0)
    spread.queues = std::max(receiver.receive_queues, on_queue.rbegin()->first + 1);
  if (spread.flows > 0) totals.spread = spread;
  return totals;
}

}  // namespace

// A fair hash leaves each queue empty with a chance of (1 - 1 / queues) ^ flows.
bool RxSpread::is_uneven() const {
  constexpr std::uint32_t fewest_flows = 16;
  if (!queues || flows < fewest_flows) return false;
  return *queues_used <= *queues * (1 - std::pow(1 - (1.0 / *queues), flows)) * 0.51;
}

std::string place_of_loss(std::optional<std::uint64_t> to_server,
                          std::optional<std::uint64_t> to_client) {
  if (!to_server || !to_client) return {};
  std::vector<std::string> parts;
  if (*to_server > 0) parts.push_back(fmt::format("{} on the way to the server", *to_server));
  if (*to_client > 0) parts.push_back(fmt::format("{} on the way back to the client", *to_client));
  return join(parts, " and ");
}

std::string describe_spread(const RxSpread& spread) {
  std::vector<std::string> parts;
  if (spread.queues)
    parts.push_back(fmt::format("{} of {}", spread.queues_used.value_or(0),
                                counted(*spread.queues, "receive queue")));
  else if (spread.queues_used)
    parts.push_back(counted(*spread.queues_used, "receive queue"));
  if (spread.cpus_used) parts.push_back(counted(*spread.cpus_used, "CPU"));
  std::string text = counted(spread.flows, "flow") + " reached " + join(parts, " and ");
  if (!spread.queues_used) return text + "; the driver records no queue";
  if (spread.queues_used > 1U)
    text += fmt::format("; the busiest queue has {}", spread.most_flows_on_a_queue.value_or(0));
  return text;
}

void add_directions(Measurement& row, const SideCounts& client, const SideCounts& server) {
  const bool is_partial = client.partial || server.partial;
  for (FlowResult& flow : row.flows) {
    const FlowEnd at_client = end_of(client, flow.flow);
    FlowEnd at_server = end_of(server, flow.flow);
    flow.to_server = direction_between(at_client, at_server, is_partial);
    if (row.latency && at_client.sent) at_server.sent = std::min(at_server.sent, at_client.sent);
    flow.to_client = direction_between(at_server, at_client, is_partial);
    for (const auto& direction : {flow.to_server, flow.to_client})
      if (direction) flow.jitter_ns = std::max(flow.jitter_ns, direction->jitter_ns);
  }
}

void add_duplicated_pings(Measurement& row, const SideCounts& server) {
  for (FlowResult& flow : row.flows)
    if (flow.flow < server.flows.size() && flow.count.duplicated)
      *flow.count.duplicated += server.flows[flow.flow].duplicated.value_or(0);
}

void total_directions(Measurement& row, const SideCounts& client, const SideCounts& server) {
  row.to_server = totals_of(row, &FlowResult::to_server, server);
  row.to_client = totals_of(row, &FlowResult::to_client, client);
}

}  // namespace perftest
