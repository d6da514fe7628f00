#include "output/document.h"

#include <fmt/format.h>

#include <cmath>
#include <string_view>

#include "output/json.h"
#include "output/repeats.h"
#include "output/table/conditions_text.h"
#include "result/field_parts.h"
#include "result/fields.h"
#include "util/units.h"

namespace perftest {
namespace {

constexpr int format_version = 1;

// Serialises the object with a list as its last member. Items are serialised one at a time, since a
// tree of 65,000 flows would take ten times the memory.
std::string with_list(const Json& object, std::string_view name, const auto& items,
                      const auto& to_text) {
  std::string text = text_of(object, -1);
  text.back() = ',';
  text += fmt::format("\"{}\":[", name);
  for (const auto& item : items)
    text.append(&item == items.data() ? "" : ",").append(to_text(item));
  text += "]}";
  return text;
}

Json describe(const FabricSetup& fabric, const StreamPlan& stream) {
  return {{"provider", fabric.provider},
          {"fabric", fabric.fabric},
          {"domain", fabric.domain},
          {"version", fabric.version},
          {"endpoint_type", name_in(transport_names, stream.workload.transport)},
          {"completion", name_in(completion_level_names, stream.fabric->completion)},
          {"progress", fabric.progress},
          {"tagged", stream.fabric->is_tagged}};
}

std::string row_text(const Measurement& row, const Plan& plan) {
  return with_list(describe(row, plan), "flows", row.flows, [&](const FlowResult& flow) {
    Json described = describe(flow, row);
    described["histogram"] =
        flow.samples ? describe_histogram(*flow.samples, *row.latency) : Json();
    return text_of(described, -1);
  });
}

}  // namespace

Json describe(const Conditions& conditions) {
  Json json;
  for (const auto& [name, member] : condition_figures) {
    const auto figure = conditions.*member;
    json[std::string(name)] =
        figure && *figure == std::floor(*figure) ? Json(std::llround(*figure)) : json_of(figure);
  }
  json["governor"] = json_of(conditions.governor);
  json["xdp_mode"] = json_of(conditions.xdp_mode);
  json["counters"] = conditions.counters;
  return json;
}

std::string json_text(const Json& json) { return text_of(json, 2) + '\n'; }

std::string json_string(const std::string& text) { return text_of(Json(text)); }

std::string plan_json(const Plan& plan) { return json_text(Json::parse(plan.settings)); }

std::string document_json(const RunResult& record) {
  Json document{{"format", format_version},
                {"tool", record.plan.measured().workload.test.tool()},
                {"status", name_in(status_names, record.status)},
                {"reason", json_of(record.reason)},
                {"unsupported", record.is_unsupported},
                {"started_at", show_time(record.started_at)},
                {"device_kind", nullptr},
                {"device", nullptr},
                {"libfabric", nullptr},
                {"gpus", Json::array()},
                {"peer", nullptr},
                {"clock", nullptr},
                {"machines", nullptr},
                {"arguments", record.arguments},
                {"plan", Json::parse(record.plan.settings)}};
  if (const auto& setup = record.setup) {
    document["device_kind"] = setup->device_kind;
    document["device"] = {{"name", setup->device},
                          {"link_layer", setup->is_ethernet ? "Ethernet" : "InfiniBand"},
                          {"numa_node", json_of(setup->numa_node)},
                          {"xdp_mode", json_of(setup->xdp_mode)},
                          {"posting", name_in(posting_names, setup->posting)},
                          {"inline_bytes", setup->inline_bytes},
                          {"static_rate", setup->has_static_rate},
                          {"outstanding_reads", setup->outstanding_reads}};
    if (setup->fabric) {
      document["device"]["link_layer"] = nullptr;
      document["libfabric"] = describe(*setup->fabric, record.plan.measured());
    }
    for (const auto& [gpu, way] : setup->gpus)
      document["gpus"].push_back(
          {{"runtime", name_in(gpu_kind_names, record.plan.measured().memory.gpu->kind)},
           {"index", gpu.index},
           {"name", gpu.name},
           {"pci_address", gpu.pci_address.empty() ? Json() : Json(gpu.pci_address)},
           {"registration", name_in(registration_names, way)},
           {"gpudirect", way == Registration::hmem ? Json() : Json(is_gpudirect(way))}});
    if (record.plan.measured().role.peer != PeerKind::unknown)
      document["peer"] =
          record.plan.measured().role.peer == PeerKind::perftest ? "perftest" : "perftest-ng";
    document["clock"] = {{"source", setup->clock},
                         {"ticks_per_second", setup->clock_rate.per_second},
                         {"resolution_ns", setup->clock_resolution_ns}};
    document["machines"] = {{"local", setup->local_machine}, {"remote", setup->remote_machine}};
  }
  document["conditions"] = {{"local", record.local ? describe(*record.local) : Json()},
                            {"remote", record.remote ? describe(*record.remote) : Json()}};
  document["line_bits_per_second"] =
      record.setup ? json_of(record.plan.line_bits_per_second) : Json();
  Json& repeats = document["repeats"] = Json::array();
  for (const RepeatedFigure& figure : repeated_figures(record))
    repeats.push_back(
        {{"size_bytes", figure.size_bytes},
         {"offered_rate", json_of(figure.offered_rate)},
         {"loss_goal", json_of(figure.loss_goal)},
         {"figure", figure.name},
         {"runs", figure.runs},
         {"mean", figure.estimate.mean},
         {"interval", {figure.estimate.interval.low, figure.estimate.interval.high}}});
  Json& findings = document["findings"] = Json::array();
  for (const Finding& finding : findings_of(record))
    findings.push_back({{"kind", finding.kind},
                        {"side", finding.side ? Json(name_in(side_names, *finding.side)) : Json()},
                        {"evidence", finding.evidence}});
  return with_list(document, "results", record.rows,
                   [&](const Measurement& row) { return row_text(row, record.plan); }) +
         '\n';
}

}  // namespace perftest
