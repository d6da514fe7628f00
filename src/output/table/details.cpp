#include "output/table/details.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "output/table/conditions_text.h"
#include "output/table/figures.h"
#include "output/table/flow_text.h"
#include "output/table/load_text.h"
#include "output/table/search_text.h"
#include "stats/confidence.h"
#include "util/text.h"

namespace perftest {
namespace {

std::string line(std::string_view label, const std::string& value) {
  return fmt::format("   {:<12}{}\n", label, value);
}

// The bins are logarithmic, so that both the body and the tail are visible.
std::string draw_histogram(const Latency& latency, const Output& output) {
  constexpr std::size_t most_bins = 16;
  constexpr double widest_bar = 40;
  const Distribution& gaps = latency.samples;
  const auto& buckets = gaps.buckets();
  const double lowest = std::max(1.0, static_cast<double>(gaps.min()));
  const double highest = std::max(lowest, static_cast<double>(gaps.max()));
  std::vector<std::uint64_t> bins(std::min(most_bins, buckets.size()));
  const double step = std::log(highest / lowest) / static_cast<double>(bins.size());

  for (const Bucket& bucket : buckets) {
    const double gap = std::clamp(static_cast<double>(bucket.highest), lowest, highest);
    const auto bin = step > 0 ? static_cast<std::size_t>(std::log(gap / lowest) / step) : 0;
    bins[std::min(bin, bins.size() - 1)] += bucket.count;
  }

  const auto fullest = static_cast<double>(std::ranges::max(bins));
  const auto edge = [&](std::size_t bin) {
    return in_latency_unit(latency, lowest * std::exp(step * static_cast<double>(bin)), output);
  };
  std::string text = fmt::format("\n   {:>26} {:>11}\n", latency_unit(output), "samples");
  for (std::size_t bin = 0; bin < bins.size(); ++bin) {
    const auto bar =
        static_cast<std::size_t>(std::ceil(widest_bar * static_cast<double>(bins[bin]) / fullest));
    text += fmt::format("   {:>11.3f} to {:>11.3f} {:>11} |{}\n", edge(bin), edge(bin + 1),
                        bins[bin], std::string(bar, '#'));
  }
  return text;
}

std::string stray_details(const Strays& strays) {
  const auto counted = [](std::string_view label, std::optional<std::uint64_t> count,
                          std::string_view meaning) {
    return count ? line(label, fmt::format("{} {}", *count, meaning)) : "";
  };
  return line("strays", fmt::format("{} foreign, {} short, {} oversized", strays.foreign,
                                    strays.too_short, strays.oversized)) +
         counted("unmatched", strays.unmatched, "frames that no rule claimed") +
         counted("ring drops", strays.dropped_from_ring,
                 "frames that came when the kernel's ring was full") +
         counted("unsent", strays.unsent, "frames that the sender's kernel dropped");
}

std::string latency_details(const Latency& latency, const Plan& plan) {
  const Output& output = plan.output;
  std::string_view sample =
      latency.kind == LatencyKind::half_round_trip ? "half a round trip" : "a whole round trip";
  if (latency.kind == LatencyKind::from_due) sample = "from when it was due to its answer";
  if (plan.measured().workload.test.metric == Metric::rule_rate) sample = "the creation of a rule";
  const Distribution& gaps = latency.samples;
  const auto shown = [&](double gap) {
    return fmt::format("{:.3f} {}", in_latency_unit(latency, gap, output), latency_unit(output));
  };
  std::string text = line("samples", fmt::format("{}, each {}; {} more were left out", gaps.count(),
                                                 sample, latency.left_out));
  text += line("mean", shown(gaps.mean()));
  text += line("deviation", shown(gaps.deviation()));
  text += line("minimum", shown(static_cast<double>(gaps.min())));
  for (const NamedQuantile& named : reported_quantiles) {
    const bool too_few = gaps.count() < 1'000'000 / (1'000'000 - named.quantile.per_million);
    std::string remark =
        too_few ? " (too few samples: the maximum)" : " (too few samples for an interval)";
    if (const auto interval = interval_of(gaps, named.quantile))
      remark = fmt::format(" (95% interval {:.3f} to {:.3f})",
                           in_latency_unit(latency, interval->low, output),
                           in_latency_unit(latency, interval->high, output));
    text += line(named.label, shown(gaps.at(named.quantile)) + remark);
  }
  text += line("maximum", shown(static_cast<double>(gaps.max())));
  return text + draw_histogram(latency, output);
}

std::string loss_details(const Measurement& row) {
  std::string text = line("lost", row.lost ? std::to_string(*row.lost) : "cannot be known");
  if (row.dropped_by_receiver > 0U)
    text += line("of those",
                 fmt::format("{} were dropped by our own receiver", *row.dropped_by_receiver));
  if (row.stopped_at) text += line("stopped", fmt::format("after {:.2f} s", *row.stopped_at));
  return text;
}

std::string rule_costs_text(const RuleCosts& costs) {
  std::string text;
  if (const LatencyFigures& times = costs.deletion_ns; costs.deletions > 0)
    text = fmt::format(
        "\n   {} were deleted: minimum {:.2f}, median {:.2f}, mean {:.2f}, maximum {:.2f} usec\n",
        counted(costs.deletions, "rule"), *times.min / 1e3, *times.p50 / 1e3, *times.mean / 1e3,
        *times.max / 1e3);
  text += fmt::format("\n   Medians as the table fills, in usec\n   {:>12}{:>12}{:>12}\n",
                      "rules up to", "creation", "deletion");
  for (const auto& [rules, creation_ns, deletion_ns] : costs.by_fill)
    text += fmt::format("   {:>12}{:>12.2f}{:>12}\n", rules, creation_ns / 1e3,
                        deletion_ns ? fmt::format("{:.2f}", *deletion_ns / 1e3) : "?");
  return text;
}

}  // namespace

std::string summary_text(const RunResult& record) {
  if (!record.plan.output.summarises || record.rows.empty()) return {};
  const Measurement& row = record.rows.back();
  return row.rule_costs ? rule_costs_text(*row.rule_costs) : spread_lines(row);
}

std::string details_text(const RunResult& record) {
  std::string text;
  for (const Measurement& row : record.rows) {
    const bool of_rules = record.plan.measured().workload.test.metric == Metric::rule_rate;
    text += fmt::format("\n Details{}{}\n",
                        of_rules ? "" : fmt::format(" for {} bytes", row.size_bytes),
                        row.partial ? " (partial)" : "");
    text += line(of_rules ? "rules" : "messages", std::to_string(row.messages));
    if (!of_rules) text += loss_details(row);
    if (row.strays) text += stray_details(*row.strays);
    if (row.seconds) text += line("measured", fmt::format("{:.6f} s", *row.seconds));
    text += run_details(row, record.plan);
    if (row.latency) text += latency_details(*row.latency, record.plan);
    if (row.search) text += trials_text(row, record.plan.output);
    if (row.rule_costs) text += rule_costs_text(*row.rule_costs);
    if (!row.flows.empty()) text += flow_table(row, record.plan) + spread_lines(row);
  }
  if (record.setup && !text.empty())
    text += fmt::format("\n Clock: {}, {:.3f} MHz, read in steps of {:.1f} ns or more\n",
                        record.setup->clock, record.setup->clock_rate.per_second / 1e6,
                        record.setup->clock_resolution_ns);
  return text + conditions_text(record);
}

}  // namespace perftest
