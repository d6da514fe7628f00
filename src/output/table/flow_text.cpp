#include "output/table/flow_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "output/table/figures.h"

namespace perftest {
namespace {

std::string known(const std::optional<std::uint64_t>& count) {
  return count ? std::to_string(*count) : "?";
}

}  // namespace

std::string flow_table(const Measurement& row, const Plan& plan) {
  const bool has_times = std::ranges::any_of(
      row.flows, [](const FlowResult& flow) { return flow.samples.has_value(); });
  std::string text =
      fmt::format("\n   Flows, the worst first{}\n   {:<16}{:>10} {:>9} {:>9} {:>10}",
                  has_times ? fmt::format(", in {}", latency_unit(plan.output)) : "", "ports",
                  "messages", "lost", "reordered", "duplicated");
  if (has_times)
    text +=
        fmt::format(" {:>9} {:>9} {:>9} {:>9} {:>9}", "minimum", "50%", "99%", "99.9%", "maximum");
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
