#include "output/table/flow_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "output/table/figures.h"

namespace perftest {
namespace {

std::string known(const std::optional<std::uint64_t>& count) {
  return count ? std::to_string(*count) : "?";
}

// A column that only some runs can fill.
struct FlowColumn {
  std::string_view title;
  std::optional<std::string> (*cell)(const FlowResult&);
};

std::optional<std::string> cell_of(const auto& number) {
  return number ? std::optional(std::to_string(*number)) : std::nullopt;
}

std::optional<std::string> lost_one_way(const FlowResult& flow,
                                        const std::optional<FlowDirection>& direction) {
  return flow.to_server && flow.to_client ? cell_of(direction->lost) : std::nullopt;
}

// clang-format off
constexpr auto flow_columns = std::to_array<FlowColumn>({
  {"lost out", [](const FlowResult& flow) { return lost_one_way(flow, flow.to_server); }},
  {"lost back", [](const FlowResult& flow) { return lost_one_way(flow, flow.to_client); }},
  {"jitter us", [](const FlowResult& flow) { return flow.jitter_ns ? std::optional(fmt::format("{:.3f}", *flow.jitter_ns / 1e3)) : std::nullopt; }},
  {"queue", [](const FlowResult& flow) { return cell_of(flow.place().queue); }},
  {"CPU", [](const FlowResult& flow) { return cell_of(flow.place().cpu); }},
  {"QP", [](const FlowResult& flow) { const auto qp = flow.place().qp_number; return qp ? std::optional(fmt::format("{:#x}", *qp)) : std::nullopt; }},
});
// clang-format on

std::string padded(const FlowColumn& column, std::string_view text) {
  return fmt::format(" {:>{}}", text, std::max<std::size_t>(column.title.size(), 6));
}

}  // namespace

std::string spread_lines(const Measurement& row) {
  std::string text;
  if (row.flows.size() < 2) return text;
  for (const auto& [side, spread] : {std::pair(Side::server, row.to_server.spread),
                                     std::pair(Side::client, row.to_client.spread)})
    if (spread)
      text +=
          fmt::format("   At the {}, {}\n", name_in(side_names, side), describe_spread(*spread));
  return text;
}

std::string flow_table(const Measurement& row, const Plan& plan) {
  const bool has_times = std::ranges::any_of(
      row.flows, [](const FlowResult& flow) { return flow.samples.has_value(); });
  std::vector<FlowColumn> filled;
  for (const FlowColumn& column : flow_columns)
    if (std::ranges::any_of(row.flows,
                            [&](const FlowResult& flow) { return column.cell(flow).has_value(); }))
      filled.push_back(column);
  std::string text =
      fmt::format("\n   Flows, the worst first{}\n   {:<16}{:>10} {:>9} {:>9} {:>10}",
                  has_times ? fmt::format(", in {}", latency_unit(plan.output)) : "", "ports",
                  "messages", "lost", "reordered", "duplicated");
  if (has_times)
    text +=
        fmt::format(" {:>9} {:>9} {:>9} {:>9} {:>9}", "minimum", "50%", "99%", "99.9%", "maximum");
  for (const FlowColumn& column : filled) text += padded(column, column.title);
  text += '\n';
  for (const FlowResult& flow : row.flows) {
    const FlowPorts ports = flow.ports;
    const FlowCount& count = flow.count;
    text += fmt::format("   {:<16}{:>10} {:>9} {:>9} {:>10}",
                        fmt::format("{}>{}", ports.source, ports.destination), count.messages,
                        known(count.lost), known(count.reordered), known(count.duplicated));
    for (const Quantile quantile : {Quantile{0}, p50, p99, p99_9, Quantile{1'000'000}}) {
      if (flow.samples)
        text += fmt::format(" {:>9.3f}",
                            in_latency_unit(*row.latency, flow.samples->at(quantile), plan.output));
      else if (has_times)
        text += fmt::format(" {:>9}", "?");
    }
    for (const FlowColumn& column : filled) text += padded(column, column.cell(flow).value_or("?"));
    if (flow.health != Health::good) text.append("  ").append(name_in(health_names, flow.health));
    text += '\n';
  }
  const std::uint64_t needed = fewest_samples_for_speed * row.flows.size();
  if (has_times && plan.measured().workload.test.is_ping_pong() &&
      row.latency->samples.count() < needed)
    text += fmt::format("   A slow flow can be told only from {} samples: raise -n\n", needed);
  return text;
}

}  // namespace perftest
