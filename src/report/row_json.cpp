#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "report/figures.h"
#include "report/flow_text.h"
#include "report/json.h"
#include "result/evidence.h"
#include "stats/confidence.h"
#include "stats/series.h"

namespace perftest {
namespace {

Json statistics(const Distribution& gaps, const Latency& latency) {
  Json json{{"min", latency.nanoseconds(static_cast<double>(gaps.min()))},
            {"mean", latency.nanoseconds(gaps.mean())},
            {"stdev", latency.nanoseconds(gaps.deviation())}};
  for (const NamedQuantile& named : reported_quantiles)
    json[std::string(named.key)] = latency.nanoseconds(gaps.at(named.quantile));
  json["max"] = latency.nanoseconds(static_cast<double>(gaps.max()));
  return json;
}

Json offered_rate(const Measurement& row) {
  return row.load ? Json(row.load->offered_per_second) : or_null(row.limit_per_second);
}

Json describe(const DeviceShare& device, const Measurement& row, const Plan& plan) {
  return {{"name", device.name},
          {"threads", device.threads},
          {"seconds", device.seconds},
          {"messages_per_second", device.messages_per_second},
          {"bits_per_second",
           plan.workload.test.is_latency() ? Json() : Json(row.bits(device.messages_per_second))},
          {"offered_rate", or_null(device.offered_per_second)},
          {"link_bits_per_second", or_null(device.link_bits_per_second)},
          {"descheduled_seconds", device.descheduled_seconds}};
}

Json directions(const Measurement& row) {
  if (!row.outward) return nullptr;
  return {{"local_bits_per_second", row.bits(row.outward->per_second())},
          {"remote_bits_per_second", row.bits(row.inward->per_second())}};
}

Json counters(const Measurement& row) {
  Json changes = Json::object();
  for (const auto& [name, change] : row.counters) changes[name] = change;
  return changes;
}

Json describe(const Strays& strays) {
  return {{"foreign", strays.foreign},
          {"short", strays.too_short},
          {"oversized", strays.oversized},
          {"unmatched", or_null(strays.unmatched)},
          {"dropped_from_ring", or_null(strays.dropped_from_ring)},
          {"unsent", or_null(strays.unsent)}};
}

}  // namespace

Json further(const Measurement& row, const Plan& plan) {
  Json json{
      {"repeat", row.repeat},
      {"latency_intervals_ns", nullptr},
      {"load", nullptr},
      {"timestamps_ns", nullptr},
      {"timestamps_left_out", plan.workload.timestamps ? Json(row.impossible_timestamps) : Json()},
      {"background_bits_per_second", or_null(row.background_bits_per_second)},
      {"series",
       {{"slot_seconds", Series::first_seconds},
        {"slots_of_one_length", Series::bins_of_one_length},
        {"messages", row.series}}},
      {"qp_messages", row.qp_messages},
      {"threads", Json::array()},
      {"devices", Json::array()},
      {"offered_messages", row.offered_messages},
      {"dropped_by_receiver", or_null(row.dropped_by_receiver)},
      {"overload_test", row.is_overload_test}};
  for (const DeviceShare& device : row.devices)
    json["devices"].push_back(describe(device, row, plan));
  for (const NamedQuantile& named : reported_quantiles) {
    if (!row.latency) break;
    const auto interval = interval_of(row.latency->samples, named.quantile);
    json["latency_intervals_ns"][std::string(named.key)] =
        interval ? Json{row.latency->nanoseconds(interval->low),
                        row.latency->nanoseconds(interval->high)}
                 : Json();
  }
  if (const auto& load = row.load)
    json["load"] = {{"held", load->held},
                    {"late", load->late},
                    {"unsent", load->unsent},
                    {"generator_fell_behind", row.generator_fell_behind()}};
  if (const auto& split = row.split)
    json["timestamps_ns"] = {
        {"to_completion", statistics(split->to_completion.samples, split->to_completion)},
        {"in_host", statistics(split->in_host.samples, split->in_host)}};
  for (const Measurement& thread : row.threads)
    json["threads"].emplace_back(describe(thread, plan))["device"] = thread.device;
  return json;
}

Json histogram(const Distribution& gaps, const Latency& latency) {
  Json lowest = Json::array();
  Json counts = Json::array();
  for (const Bucket& bucket : gaps.buckets()) {
    lowest.push_back(bucket.lowest);
    counts.push_back(bucket.count);
  }
  return {{"ns_per_unit", latency.nanoseconds(1)},
          {"precision_bits", gaps.precision().bits},
          {"relative_error", gaps.precision().relative_error()},
          {"lowest", std::move(lowest)},
          {"counts", std::move(counts)}};
}

Json describe(const Measurement& row, const Plan& plan) {
  const bool bandwidth = !plan.workload.test.is_latency();
  const auto bits = [&](const std::optional<double>& rate) {
    return bandwidth && rate ? Json(row.bits(*rate)) : Json();
  };
  const auto& latency = row.latency;
  return {{"size_bytes", row.size_bytes},
          {"messages", row.messages},
          {"samples", bandwidth ? Json() : Json(latency ? latency->samples.count() : 0)},
          {"samples_left_out", latency ? Json(latency->left_out) : Json()},
          {"lost", or_null(row.lost)},
          {"confirmed", row.is_confirmed},
          {"partial", row.partial},
          {"stopped_at_seconds", or_null(row.stopped_at)},
          {"seconds", or_null(row.seconds)},
          {"bits_per_second", bits(row.messages_per_second)},
          {"peak_bits_per_second", plan.output.peak ? bits(row.peak_messages_per_second) : Json()},
          {"messages_per_second", or_null(row.messages_per_second)},
          {"direction", row.both_directions ? "both" : "one-way"},
          {"offered_rate", offered_rate(row)},
          {"latency_kind", latency ? Json(name_of(latency->kind)) : Json()},
          {"latency_ns", latency ? statistics(latency->samples, *latency) : Json()},
          {"directions", directions(row)},
          {"second_port_share", or_null(row.second_port_share)},
          {"cpu_percent", or_null(row.cpu_percent)},
          {"counters", counters(row)},
          {"strays", row.strays ? describe(*row.strays) : Json()}};
}

Json describe(const FlowResult& flow, const Measurement& row, const Plan& plan) {
  const FlowPorts ports = ports_of(flow, plan);
  return {{"source_port", ports.source},
          {"destination_port", ports.destination},
          {"health", name_in(health_names, flow.health)},
          {"messages", flow.count.messages},
          {"samples", flow.samples ? Json(flow.samples->count()) : Json()},
          {"lost", or_null(flow.count.lost)},
          {"stopped_at_seconds", or_null(flow.count.stopped_at)},
          {"reordered", or_null(flow.count.reordered)},
          {"duplicated", or_null(flow.count.duplicated)},
          {"latency_ns", flow.samples ? statistics(*flow.samples, *row.latency) : Json()}};
}

}  // namespace perftest
