#include "result/field_parts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "result/requirements.h"
#include "stats/confidence.h"
#include "util/json_tree.h"

namespace perftest {

Json describe(const LatencyFigures& figures) {
  Json json{{"min", json_of(figures.min)},
            {"mean", json_of(figures.mean)},
            {"stdev", json_of(figures.stdev)}};
  for (const NamedQuantile& named : reported_quantiles)
    json[std::string(named.key)] = json_of(figures.*named.figure);
  json["max"] = json_of(figures.max);
  return json;
}

LatencyFigures read_latency_figures(const Tree& json) {
  LatencyFigures figures{.min = value_of<double>(json, "min"),
                         .mean = value_of<double>(json, "mean"),
                         .stdev = value_of<double>(json, "stdev"),
                         .max = value_of<double>(json, "max")};
  for (const NamedQuantile& named : reported_quantiles)
    figures.*named.figure = value_of<double>(json, std::string(named.key).c_str());
  return figures;
}

Json describe(const Strays& strays) {
  return {{"foreign", strays.foreign},
          {"short", strays.too_short},
          {"oversized", strays.oversized},
          {"unmatched", json_of(strays.unmatched)},
          {"dropped_from_ring", json_of(strays.dropped_from_ring)},
          {"unsent", json_of(strays.unsent)}};
}

Strays read_strays(const Tree& json) {
  const auto count = [&](const char* name) { return value_of<std::uint64_t>(json, name); };
  return {count("foreign").value_or(0), count("short").value_or(0), count("oversized").value_or(0),
          count("unmatched"),           count("dropped_from_ring"), count("unsent")};
}

Json describe(const DeviceShare& device, const Measurement& row, bool is_bandwidth) {
  return {{"name", device.name},
          {"threads", device.threads},
          {"seconds", device.seconds},
          {"messages_per_second", device.messages_per_second},
          {"bits_per_second", !is_bandwidth ? Json() : Json(row.bits(device.messages_per_second))},
          {"offered_rate", json_of(device.offered_per_second)},
          {"link_bits_per_second", json_of(device.link_bits_per_second)},
          {"descheduled_seconds", device.descheduled_seconds}};
}

DeviceShare read_device(const Tree& json) {
  return {.name = text_in(json, "name"),
          .threads = std::max(json.at("threads").get<std::uint32_t>(), 1U),
          .messages_per_second = json.at("messages_per_second"),
          .seconds = json.at("seconds"),
          .descheduled_seconds = json.at("descheduled_seconds"),
          .link_bits_per_second = value_of<double>(json, "link_bits_per_second"),
          .offered_per_second = value_of<double>(json, "offered_rate")};
}

namespace {

Json describe_direction(const std::optional<FlowDirection>& direction) {
  if (!direction) return nullptr;
  return {
      {"sent", json_of(direction->sent)},          {"received", json_of(direction->received)},
      {"lost", json_of(direction->lost)},          {"rx_queue", json_of(direction->place.queue)},
      {"rx_cpu", json_of(direction->place.cpu)},   {"rx_qp", json_of(direction->place.qp_number)},
      {"jitter_ns", json_of(direction->jitter_ns)}};
}

}  // namespace

Json describe(const DirectionTotals& totals) {
  if (!totals.lost && !totals.spread && !totals.jitter_clock) return nullptr;
  const RxSpread spread = totals.spread.value_or(RxSpread{});
  return {
      {"lost", json_of(totals.lost)},
      {"flows_placed", spread.flows},
      {"rx_queues", json_of(spread.queues)},
      {"rx_queues_used", json_of(spread.queues_used)},
      {"most_flows_on_a_queue", json_of(spread.most_flows_on_a_queue)},
      {"rx_cpus_used", json_of(spread.cpus_used)},
      {"jitter_clock",
       totals.jitter_clock ? Json(name_in(arrival_clock_names, *totals.jitter_clock)) : Json()}};
}

DirectionTotals read_direction_totals(const Tree& json) {
  const auto count = [&](const char* name) { return value_of<std::uint32_t>(json, name); };
  DirectionTotals totals{
      .lost = value_of<std::uint64_t>(json, "lost"),
      .jitter_clock = value_named(arrival_clock_names,
                                  value_of<std::string>(json, "jitter_clock").value_or(""))};
  if (count("flows_placed") > 0U)
    totals.spread = {*count("flows_placed"), count("rx_queues"), count("rx_queues_used"),
                     count("most_flows_on_a_queue"), count("rx_cpus_used")};
  return totals;
}

Json describe(const SearchResult& search, const Measurement& row, const Plan& plan) {
  const double directions = plan.measured().workload.bidirectional ? 2 : 1;
  Json trials = Json::array();
  for (const TrialResult& trial : search.trials)
    trials.push_back({{"seconds", trial.seconds},
                      {"full_length", trial.is_full_length},
                      {"catches_up", trial.catches_up},
                      {"offered_bits_per_second", row.bits(trial.offered_per_second) * directions},
                      {"offered_rate", trial.offered_per_second},
                      {"sent_rate", trial.sent_per_second},
                      {"sent", trial.sent},
                      {"lost", trial.lost},
                      {"dropped_by_sender", trial.dropped_by_sender},
                      {"dropped_by_receiver", trial.dropped_by_receiver},
                      {"outcome", name_in(trial_outcome_names, search.outcome_of(trial))}});
  return {{"loss_goal", search.loss_goal},
          {"limit", search.limit ? Json(name_in(search_limit_names, *search.limit)) : Json()},
          {"is_lower_bound", search.is_lower_bound()},
          {"width", json_of(search.width)},
          {"percent_of_line_rate",
           row.messages_per_second ? json_of(percent_of_line(row, *row.messages_per_second, plan))
                                   : Json()},
          {"trials", std::move(trials)}};
}

SearchResult read_search(const Tree& json) {
  SearchResult search{
      .loss_goal = json.at("loss_goal"),
      .limit = value_named(search_limit_names, value_of<std::string>(json, "limit").value_or("")),
      .width = value_of<double>(json, "width")};
  for (const Tree& trial : json.at("trials"))
    search.trials.push_back({trial.at("offered_rate"), trial.at("sent_rate"), trial.at("seconds"),
                             trial.at("full_length"), trial.at("sent"), trial.at("lost"),
                             trial.at("dropped_by_sender"), trial.at("dropped_by_receiver"),
                             trial.at("catches_up")});
  return search;
}

Json describe(const RuleCosts& costs) {
  Json by_fill = Json::array();
  for (const CostAtFill& each : costs.by_fill)
    by_fill.push_back({{"rules", each.rules},
                       {"creation_ns", each.creation_ns},
                       {"deletion_ns", json_of(each.deletion_ns)}});
  return {{"deletions", costs.deletions},
          {"deletion_ns", costs.deletions > 0 ? describe(costs.deletion_ns) : Json()},
          {"by_fill", std::move(by_fill)}};
}

RuleCosts read_rule_costs(const Tree& json) {
  RuleCosts costs{.deletions = json.at("deletions"),
                  .deletion_ns = read_latency_figures(member_of(json, "deletion_ns"))};
  for (const Tree& each : json.at("by_fill"))
    costs.by_fill.push_back(
        {each.at("rules"), each.at("creation_ns"), value_of<double>(each, "deletion_ns")});
  return costs;
}

Json describe(const FlowResult& flow, const Measurement& row) {
  const RxPlace place = flow.place();
  return {
      {"source_port", flow.ports.source},
      {"destination_port", flow.ports.destination},
      {"health", name_in(health_names, flow.health)},
      {"messages", flow.count.messages},
      {"samples", flow.samples ? Json(flow.samples->count()) : Json()},
      {"lost", json_of(flow.count.lost)},
      {"stopped_at_seconds", json_of(flow.count.stopped_at)},
      {"reordered", json_of(flow.count.reordered)},
      {"duplicated", json_of(flow.count.duplicated)},
      {"rx_queue", json_of(place.queue)},
      {"rx_cpu", json_of(place.cpu)},
      {"rx_qp", json_of(place.qp_number)},
      {"jitter_ns", json_of(flow.jitter_ns)},
      {"to_server", describe_direction(flow.to_server)},
      {"to_client", describe_direction(flow.to_client)},
      {"latency_ns", flow.samples ? describe(figures_of(*flow.samples, *row.latency)) : Json()}};
}

FlowResult read_flow(const Tree& json) {
  const auto count = [&](const char* name) { return value_of<std::uint64_t>(json, name); };
  FlowResult flow{
      .count = {count("messages").value_or(0), count("lost"), count("reordered"),
                count("duplicated"), value_of<double>(json, "stopped_at_seconds")},
      .health = value_named(health_names, text_in(json, "health")).value_or(Health::good),
      .ports = {value_of<std::uint32_t>(json, "source_port").value_or(0),
                value_of<std::uint32_t>(json, "destination_port").value_or(0)},
      .median_ns = value_of<double>(member_of(json, "latency_ns"), "p50")};
  // The first release called a flow good even if it carried nothing.
  if (flow.health == Health::good && count("messages") == 0U) flow.health = Health::untested;
  return flow;
}

Json describe_histogram(const Distribution& samples, const Latency& latency) {
  Json lowest = Json::array();
  Json counts = Json::array();
  for (const Bucket& bucket : samples.buckets()) {
    lowest.push_back(bucket.lowest);
    counts.push_back(bucket.count);
  }
  return {{"ns_per_unit", latency.nanoseconds(1)},
          {"precision_bits", samples.precision().bits},
          {"relative_error", samples.precision().relative_error()},
          {"lowest", std::move(lowest)},
          {"counts", std::move(counts)}};
}

// The points are at even steps of the logarithm, from every sample to the last.
std::vector<Point> read_tail(const nlohmann::json& histogram) {
  const auto lowest = histogram.at("lowest").get<std::vector<double>>();
  const auto counts = histogram.at("counts").get<std::vector<double>>();
  const auto unit = histogram.at("ns_per_unit").get<double>();
  const double total = std::reduce(counts.begin(), counts.end());
  std::vector<Point> tail;
  double left = total;
  std::size_t bucket = 0;
  for (int step = 0; step < 60 && !counts.empty(); ++step) {
    const double one_in = std::min(std::pow(10, step / 3.0), total);
    while (bucket + 1 < counts.size() && left - counts[bucket] >= total / one_in)
      left -= counts[bucket++];
    tail.push_back({one_in, lowest.at(bucket) * unit});
    if (one_in >= total) break;
  }
  return tail;
}

Json describe_intervals(const Latency& latency) {
  Json json;
  for (const NamedQuantile& named : reported_quantiles) {
    const auto interval = interval_of(latency.samples, named.quantile);
    json[std::string(named.key)] =
        interval ? Json{latency.nanoseconds(interval->low), latency.nanoseconds(interval->high)}
                 : Json();
  }
  return json;
}

}  // namespace perftest
