#include "report/flow_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "report/figures.h"

namespace perftest {
namespace {

std::string known(const std::optional<std::uint64_t>& count) {
  return count ? std::to_string(*count) : "?";
}

std::string complaint(const FlowResult& flow, const Row& row, const Output& output) {
  if (flow.health == Health::slow) {
    const auto shown = [&](const Distribution& gaps) {
      return in_latency_unit(*row.latency, gaps.at(median), output);
    };
    return fmt::format("its median is {:.2f} {}, against {:.2f} for all", shown(*flow.gaps),
                       latency_unit(output), shown(row.latency->gaps));
  }
  if (!flow.count.lost) return "nothing came on it";
  return fmt::format("{} lost, {} delivered", *flow.count.lost, flow.delivered) +
         (flow.late > 0 ? fmt::format(", and {} answered too late", flow.late) : "");
}

}  // namespace

FlowPorts ports_of(const FlowResult& flow, const Plan& plan) {
  const Headers& own = plan.raw->headers;
  FlowPorts ports{.source = own.source.port + flow.flow,
                  .destination = own.destination.port + flow.flow};
  if (plan.role.side == Side::server) std::swap(ports.source, ports.destination);
  return ports;
}

std::string flow_table(const Row& row, const Plan& plan) {
  const bool has_times =
      std::ranges::any_of(row.flows, [](const FlowResult& flow) { return flow.gaps.has_value(); });
  std::string text =
      fmt::format("\n   Flows, the worst first{}\n   {:<16}{:>10} {:>9} {:>9} {:>10}",
                  has_times ? fmt::format(", in {}", latency_unit(plan.output)) : "", "ports",
                  "messages", "lost", "reordered", "duplicated");
  if (has_times)
    text +=
        fmt::format(" {:>9} {:>9} {:>9} {:>9} {:>9}", "minimum", "50%", "99%", "99.9%", "maximum");
  text += '\n';
  for (const FlowResult& flow : row.flows) {
    const FlowPorts ports = ports_of(flow, plan);
    const FlowCount& count = flow.count;
    text += fmt::format("   {:<16}{:>10} {:>9} {:>9} {:>10}",
                        fmt::format("{}>{}", ports.source, ports.destination), count.messages,
                        known(count.lost), known(count.reordered), known(count.duplicated));
    for (const Quantile quantile : {Quantile{0}, median, p99, p99_9, Quantile{1'000'000}}) {
      if (flow.gaps)
        text += fmt::format(" {:>9.3f}",
                            in_latency_unit(*row.latency, flow.gaps->at(quantile), plan.output));
      else if (has_times)
        text += fmt::format(" {:>9}", "?");
    }
    if (flow.health != Health::good) text.append("  ").append(name_in(health_names, flow.health));
    text += '\n';
  }
  const std::uint64_t needed = fewest_samples_for_speed * row.flows.size();
  if (has_times && plan.workload.test.is_ping_pong() && row.latency->gaps.count() < needed)
    text += fmt::format("   A slow flow can be told only from {} samples: raise -n\n", needed);
  return text;
}

std::vector<std::string> name_bad_flows(const Row& row, const Plan& plan, Health least) {
  constexpr std::size_t most_named = 8;
  std::vector<std::string> sentences;
  const auto bad = static_cast<std::size_t>(std::ranges::count_if(
      row.flows, [&](const FlowResult& flow) { return flow.health >= least; }));
  for (const FlowResult& flow : std::span(row.flows).first(std::min(bad, most_named))) {
    const FlowPorts ports = ports_of(flow, plan);
    sentences.push_back(fmt::format("the flow from port {} to {} is {}: {}", ports.source,
                                    ports.destination, name_in(health_names, flow.health),
                                    complaint(flow, row, plan.output)));
  }
  if (bad > most_named)
    sentences.push_back(fmt::format("--details lists {} more such flows", bad - most_named));
  return sentences;
}

}  // namespace perftest
