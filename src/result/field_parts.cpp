#include "result/field_parts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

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

Json describe(const FlowResult& flow, const Measurement& row) {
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
