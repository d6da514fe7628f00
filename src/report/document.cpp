#include "report/document.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "report/figures.h"

namespace perftest {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json(nullptr);
}

// Arguments and host names need not be UTF-8.
std::string text_of(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

const char* name_of(Posting posting) {
  return posting == Posting::builder ? "ibv_wr" : "ibv_post_send";
}

Json describe(const Workload& workload) {
  const auto& timing = workload.timing;
  return {
      {"transport", name_in(transport_names, workload.transport)},
      {"atomic",
       workload.test.verb == Verb::atomic ? Json(name_in(atomic_names, workload.atomic)) : Json()},
      {"sizes_bytes", workload.sizes},
      {"iterations", timing ? Json() : Json(workload.iterations)},
      {"duration_seconds", timing ? Json(in_seconds(timing->duration)) : Json()},
      {"margin_seconds", timing ? Json(in_seconds(timing->margin)) : Json()},
      {"warm_up_messages", workload.added_warm_up},
      {"samples_left_out", workload.left_out},
      {"bidirectional", workload.bidirectional},
      {"qps", workload.qps}};
}

Json describe(const Queues& queues) {
  return {{"send_depth", queues.send_depth},
          {"receive_depth", queues.receive_depth},
          {"cq_moderation", queues.cq_moderation},
          {"post_list", queues.post_list},
          {"inline_bytes", queues.inline_bytes},
          {"outstanding_reads", queues.outstanding_reads},
          {"posting", name_of(queues.posting)},
          {"shared_receive_queue", queues.shared_receive_queue},
          {"events", queues.events}};
}

Json describe(const Plan& plan) {
  const Output& output = plan.output;
  return {
      {"tool", plan.workload.test.tool()},
      {"side", name_in(side_names, plan.role.side)},
      {"workload", describe(plan.workload)},
      {"queues", describe(plan.queues)},
      {"path",
       {{"device", or_null(plan.path.device)},
        {"port", plan.path.port},
        {"gid_index", or_null(plan.path.gid_index)},
        {"mtu_bytes", plan.path.mtu_bytes},
        {"service_level", plan.path.service_level},
        {"qp_timeout", plan.path.ack_timeout}}},
      {"memory",
       {{"buffer_bytes", plan.memory.buffer_bytes},
        {"relaxed_ordering", plan.memory.relaxed_ordering}}},
      {"control",
       {{"host", or_null(plan.control.host)},
        {"loopback", plan.control.loopback},
        {"tcp_port", plan.control.tcp_port},
        {"timeout_seconds", in_seconds(plan.control.timeout)}}},
      {"output",
       {{"format", name_in(format_names, output.format)},
        {"figure", output.one_figure ? Json(name_in(figure_names, *output.one_figure)) : Json()},
        {"save", or_null(output.save_path)},
        {"out_json", or_null(output.perftest_json_path)},
        {"details", output.details},
        {"gigabits", output.gigabits},
        {"peak", output.peak},
        {"cycles", output.cycles},
        {"list_sorted", output.list_sorted},
        {"list_unsorted", output.list_unsorted}}},
      {"changes", plan.changes}};
}

Json statistics(const Latency& latency) {
  const Distribution& gaps = latency.gaps;
  Json json{{"min", latency.nanoseconds(static_cast<double>(gaps.min()))},
            {"mean", latency.nanoseconds(gaps.mean())},
            {"stdev", latency.nanoseconds(gaps.deviation())}};
  for (const NamedQuantile& named : reported_quantiles)
    json[std::string(named.key)] = latency.nanoseconds(gaps.at(named.quantile));
  json["max"] = latency.nanoseconds(static_cast<double>(gaps.max()));
  return json;
}

Json histogram(const Latency& latency) {
  Json lowest = Json::array();
  Json counts = Json::array();
  for (const Bucket& bucket : latency.gaps.buckets()) {
    lowest.push_back(bucket.lowest);
    counts.push_back(bucket.count);
  }
  return {{"ns_per_unit", latency.nanoseconds(1)},
          {"precision_bits", latency.gaps.precision().bits},
          {"relative_error", latency.gaps.precision().relative_error()},
          {"lowest", std::move(lowest)},
          {"counts", std::move(counts)}};
}

Json describe(const Row& row, const Plan& plan) {
  const bool bandwidth = !plan.workload.test.is_latency();
  const auto bits = [&](const std::optional<double>& rate) {
    return bandwidth && rate ? Json(row.bits(*rate)) : Json();
  };
  const auto& latency = row.latency;
  return {{"size_bytes", row.size_bytes},
          {"messages", row.messages},
          {"samples", bandwidth ? Json() : Json(latency ? latency->gaps.count() : 0)},
          {"samples_left_out", latency ? Json(latency->left_out) : Json()},
          {"lost", or_null(row.lost)},
          {"partial", row.partial},
          {"seconds", or_null(row.seconds)},
          {"bits_per_second", bits(row.messages_per_second)},
          {"peak_bits_per_second", plan.output.peak ? bits(row.peak_messages_per_second) : Json()},
          {"messages_per_second", or_null(row.messages_per_second)},
          {"direction", row.both_directions ? "both" : "one-way"},
          {"offered_rate", nullptr},
          {"latency_kind", latency ? Json(name_of(latency->kind)) : Json()},
          {"latency_ns", latency ? statistics(*latency) : Json()},
          {"flows", Json::array()}};
}

}  // namespace

std::string json_string(const std::string& text) { return text_of(text, -1); }

std::string plan_json(const Plan& plan) { return text_of(describe(plan), 2) + '\n'; }

std::string document_json(const Record& record) {
  Json results = Json::array();
  for (const Row& row : record.rows) {
    Json result = describe(row, record.plan);
    result["histogram"] = row.latency ? histogram(*row.latency) : Json();
    results.push_back(std::move(result));
  }
  Json document{{"format", format_version},
                {"tool", record.plan.workload.test.tool()},
                {"status", name_in(status_names, record.status)},
                {"reason", or_null(record.reason)},
                {"device_kind", nullptr},
                {"device", nullptr},
                {"peer", nullptr},
                {"clock", nullptr},
                {"machines", nullptr},
                {"arguments", record.arguments},
                {"plan", describe(record.plan)},
                {"results", std::move(results)}};
  if (const auto& setup = record.setup) {
    document["device_kind"] = setup->device_kind;
    document["device"] = {{"name", setup->device},
                          {"link_layer", setup->is_ethernet ? "Ethernet" : "InfiniBand"},
                          {"numa_node", or_null(setup->numa_node)},
                          {"posting", name_of(setup->posting)},
                          {"inline_bytes", setup->inline_bytes},
                          {"outstanding_reads", setup->outstanding_reads}};
    document["peer"] = record.plan.role.peer == PeerKind::perftest ? "perftest" : "perftest-ng";
    document["clock"] = {{"source", setup->clock},
                         {"ticks_per_second", setup->clock_rate.per_second},
                         {"resolution_ns", setup->clock_resolution_ns}};
    document["machines"] = {{"local", setup->local_machine}, {"remote", setup->remote_machine}};
  }
  return text_of(document, -1) + '\n';
}

// No cell holds anything that a user typed, so none needs quoting.
std::string document_csv(const Record& record) {
  constexpr std::array row_columns{"size_bytes",
                                   "messages",
                                   "samples",
                                   "lost",
                                   "partial",
                                   "seconds",
                                   "bits_per_second",
                                   "peak_bits_per_second",
                                   "messages_per_second",
                                   "direction",
                                   "latency_kind"};
  std::vector<std::string> latency_columns{"min", "mean", "stdev"};
  for (const NamedQuantile& named : reported_quantiles) latency_columns.emplace_back(named.key);
  latency_columns.emplace_back("max");

  std::string text = "tool,status,device_kind,transport,qps";
  for (const char* column : row_columns) text.append(",").append(column);
  text += ',' + join(latency_columns, "_ns,") + "_ns\n";

  const Workload& workload = record.plan.workload;
  for (const Row& row : record.rows) {
    Json result = describe(row, record.plan);
    std::vector<Json> cells{workload.test.tool(), name_in(status_names, record.status),
                            record.setup ? record.setup->device_kind : "",
                            name_in(transport_names, workload.transport), workload.qps};
    for (const char* column : row_columns) cells.push_back(result[column]);
    for (const std::string& column : latency_columns) cells.push_back(result["latency_ns"][column]);
    for (const Json& cell : cells) {
      if (!cell.is_null()) text += cell.is_string() ? cell.get<std::string>() : cell.dump();
      text += &cell == &cells.back() ? '\n' : ',';
    }
  }
  return text;
}

}  // namespace perftest
