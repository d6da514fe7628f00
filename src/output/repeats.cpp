#include "output/repeats.h"

#include <fmt/format.h>

#include <algorithm>

namespace perftest {
namespace {

using NamedFigures = std::vector<std::pair<std::string, double>>;

NamedFigures main_figures(const Measurement& row, const Plan& plan) {
  NamedFigures figures;
  if (const auto& latency = row.latency) {
    figures.emplace_back("mean_ns", latency->nanoseconds(latency->samples.mean()));
    for (const NamedQuantile& named : std::span(reported_quantiles).first(4))
      figures.emplace_back(fmt::format("{}_ns", named.key),
                           latency->nanoseconds(latency->samples.at(named.quantile)));
  }
  if (!row.messages_per_second) return figures;
  if (!plan.measured().workload.test.is_latency())
    figures.emplace_back("bits_per_second", row.bits(*row.messages_per_second));
  figures.emplace_back("messages_per_second", *row.messages_per_second);
  return figures;
}

void add_runs(std::vector<RepeatedFigure>& all, std::span<const Measurement> runs,
              const Plan& plan) {
  using Values = std::pair<std::string, std::vector<double>>;
  std::vector<Values> values;
  for (const Measurement& row : runs)
    for (const auto& [name, value] : row.partial ? NamedFigures() : main_figures(row, plan)) {
      const auto known = std::ranges::find(values, name, &Values::first);
      (known == values.end() ? values.emplace_back(name, std::vector<double>()) : *known)
          .second.push_back(value);
    }
  const Measurement& first = runs.front();
  for (const auto& [name, each] : values)
    if (each.size() > 1)
      all.push_back({first.size_bytes,
                     first.load ? std::optional(first.load->offered_per_second) : std::nullopt,
                     first.loss_goal(), name, each.size(), estimate_from(each)});
}

// Returns a figure's label, and the factor from the result file's unit to the table's.
std::pair<std::string, double> as_shown(const std::string& name, const Output& output) {
  if (name == "messages_per_second") return {"rate[1/sec]", 1};
  if (name == "bits_per_second")
    return {output.gigabits ? "bandwidth[Gb/sec]" : "bandwidth[MiB/sec]",
            in_bandwidth_unit(1.0 / 8, output.gigabits)};
  std::string label = name.substr(0, name.size() - 3);
  std::ranges::replace(label, '_', '.');
  return {label + "[usec]", 1e-3};
}

}  // namespace

std::vector<RepeatedFigure> repeated_figures(const RunResult& record) {
  std::vector<RepeatedFigure> all;
  for (auto first = record.rows.begin(); first != record.rows.end();) {
    const auto end = std::find_if(first + 1, record.rows.end(),
                                  [](const Measurement& row) { return row.repeat == 0; });
    add_runs(all, {first, end}, record.plan);
    first = end;
  }
  return all;
}

std::string repeats_text(const RunResult& record) {
  std::string text;
  std::string last_heading;
  for (const RepeatedFigure& figure : repeated_figures(record)) {
    const std::string heading = fmt::format(
        "\n Over {} runs of {} bytes{}{}: the mean, and its 95% interval\n", figure.runs,
        figure.size_bytes,
        figure.offered_rate ? fmt::format(" at {:.0f} a second", *figure.offered_rate) : "",
        figure.loss_goal ? fmt::format(" with a loss goal of {:g}%", 100 * *figure.loss_goal) : "");
    if (heading != last_heading) text += last_heading = heading;
    const auto [label, factor] = as_shown(figure.name, record.plan.output);
    const auto& [mean, interval] = figure.estimate;
    text += fmt::format("   {:<20}{:>14.3f}   {:.3f} to {:.3f}\n", label, mean * factor,
                        std::max(interval.low, 0.0) * factor, interval.high * factor);
  }
  return text;
}

}  // namespace perftest
