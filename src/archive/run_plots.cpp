#include "archive/run_plots.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "archive/markup.h"

namespace perftest {
namespace {

using Scale = Axis::Scale;

// A test's runs in one file, which are repeats of each other.
struct Trial {
  std::string name;
  std::vector<const SavedRow*> rows;
};

std::vector<Trial> trials_of(std::span<const Archive> archives) {
  using Key = std::tuple<std::string, std::size_t, std::string, bool>;
  std::map<Key, std::pair<const SavedRun*, Trial>> found;
  std::map<std::pair<std::string, std::size_t>, std::size_t> variants;
  for (std::size_t file = 0; file < archives.size(); ++file) {
    for (const SavedRun& run : archives[file].runs) {
      if (run.rows.empty()) continue;
      const std::string test = test_name(run, run.rows.front().both_directions);
      auto& [first, trial] = found[{test, file, variant_of(run, run.rows.front()) + run.place,
                                    run.failure.has_value()}];
      if (first == nullptr) ++variants[{test, file}];
      if (first == nullptr) first = &run;
      for (const SavedRow& row : run.rows) trial.rows.push_back(&row);
    }
  }
  std::vector<Trial> trials;
  for (auto& [key, each] : found) {
    const auto& [test, file, variant, has_failed] = key;
    auto& [run, trial] = each;
    trial.name = variants[{test, file}] > 1 && !run->command.empty() ? run->command : test;
    if (archives.size() > 1) trial.name += " in " + archives[file].name;
    if (has_failed) trial.name += " (not a good run)";
    trials.push_back(std::move(trial));
  }
  return trials;
}

// A figure against the rate of --load, or for other rows against the size. Repeats are averaged.
Curve averaged(std::string name, std::span<const SavedRow* const> rows, bool by_load,
               SavedRow::Figure SavedRow::* figure) {
  std::map<double, std::vector<const SavedRow*>> repeats;
  for (const SavedRow* row : rows)
    if (row->load.has_value() == by_load)
      repeats[row->load.value_or(static_cast<double>(row->size_bytes))].push_back(row);
  Curve curve{std::move(name)};
  for (const auto& [x, each] : repeats)
    if (const auto mean = mean_of(each, figure)) curve.points.push_back({x, *mean});
  return curve;
}

std::string row_label(const Trial& trial, const SavedRow& row) {
  return fmt::format("{}, {}{}", trial.name, show_size(row.size_bytes),
                     row.load ? " at " + show_count(*row.load) + "/s" : "");
}

void add_loads(Plot& latency, Plot& achieved, const Trial& trial) {
  std::map<std::uint64_t, std::vector<const SavedRow*>> by_size;
  for (const SavedRow* row : trial.rows)
    if (row->load) by_size[row->size_bytes].push_back(row);
  for (const auto& [size, rows] : by_size) {
    const std::string name = trial.name + ", " + show_size(size);
    latency.curves.push_back(averaged(name + ", median", rows, true, &SavedRow::p50_ns));
    latency.curves.push_back(averaged(name + ", 99%", rows, true, &SavedRow::p99_ns));
    achieved.curves.push_back(averaged(name, rows, true, &SavedRow::messages_per_second));
  }
}

// Of more than a page can show, the worst of each stretch.
void add_flows(Plot& times, Plot& counts, Plot& losses, const Trial& trial, const SavedRow& row) {
  const bool are_times = std::ranges::any_of(row.flows, &SavedPart::is_time);
  const std::size_t stretch = (row.flows.size() / 1025) + 1;
  Curve good{row_label(trial, row), {}, false};
  Curve bad{good.name + ": slow, untested, lossy or dead", {}, false};
  Curve lost{good.name, {}, false};
  for (std::size_t first = 0; first < row.flows.size(); first += stretch) {
    const SavedPart& flow = std::ranges::max(
        std::span(row.flows).subspan(first, std::min(stretch, row.flows.size() - first)), {},
        [&](const SavedPart& each) {
          return std::tuple(each.lost, !each.is_good, are_times ? each.figure : -each.figure);
        });
    const auto port = static_cast<double>(flow.number);
    if (flow.is_time == are_times)
      (flow.is_good ? good : bad).points.push_back({port, flow.figure});
    if (flow.lost > 0) lost.points.push_back({port, flow.lost});
  }
  (are_times ? times : counts)
      .curves.insert((are_times ? times : counts).curves.end(), {good, bad});
  losses.curves.push_back(lost);
}

void add_threads(Plot& times, Plot& counts, const Trial& trial, const SavedRow& row) {
  if (row.threads.empty()) return;
  Curve curve{row_label(trial, row)};
  for (const SavedPart& thread : row.threads)
    if (thread.is_time == row.threads.front().is_time)
      curve.points.push_back({static_cast<double>(thread.number), thread.figure});
  (row.threads.front().is_time ? times : counts).curves.push_back(curve);
}

std::vector<std::pair<std::string, double>> line_rates(std::span<const Archive> archives) {
  std::set<double> rates;
  for (const Archive& archive : archives)
    for (const SavedRun& run : archive.runs)
      if (run.line_bits_per_second && !run.rows.empty() && run.rows.front().bits_per_second)
        rates.insert(*run.line_bits_per_second * (run.rows.front().both_directions ? 2 : 1));
  std::vector<std::pair<std::string, double>> levels;
  levels.reserve(rates.size());
  for (const double rate : rates) levels.emplace_back("line rate", rate);
  return levels;
}

std::string show_rate(double rate) { return show_count(rate) + "/s"; }
std::string show_whole(double number) {
  return number == std::floor(number) ? fmt::format("{:.0f}", number) : "";
}
std::string show_percentile(double one_in) {
  return fmt::format("{:.{}g}%", 100 - (100 / one_in),
                     std::max(3, static_cast<int>(std::ceil(std::log10(one_in))) + 1));
}

}  // namespace

std::vector<Plot> plots_of(std::span<const Archive> archives) {
  const Axis size{
      "Message size",
      [](double bytes) { return show_size(static_cast<std::uint64_t>(std::min(bytes, 1e18))); },
      Scale::doublings};
  const Axis time{"Latency", show_nanoseconds, Scale::decades};
  const Axis offered{"Offered requests", show_rate, Scale::decades};
  const Axis port{"Source port", show_whole};
  const Axis thread{"Thread", show_whole};
  const Axis messages{"Messages", show_count};
  const Axis median{"Median latency", show_nanoseconds};
  Plot bandwidth{"Bandwidth", "Payload only. Repeats are averaged.",
                 size,        {"Bandwidth", show_bits},
                 {},          line_rates(archives)};
  Plot latency{"Latency",
               "The median, or a timed log's mean: half a round trip for sends and writes, and "
               "otherwise a whole one.",
               size, time};
  Plot tail{"Latency distribution",
            "Of each test's first size. Every step to the right is ten times rarer.",
            {"Percentile", show_percentile, Scale::decades},
            time};
  Plot loaded{"Latency under load", "A whole round trip, from when each request was due.", offered,
              time};
  Plot achieved{"Throughput under load",
                "It bends where the path or the generator is full.",
                offered,
                {"Answered requests", show_rate, Scale::decades}};
  Plot series{"Over time",
              "Of each test's longest row. In a long run, a point is the slowest of its stretch.",
              {"Time", [](double seconds) { return fmt::format("{:.4g} s", seconds); }},
              {"Messages", show_rate}};
  Plot flow_times{"Latency of each flow",
                  "Each flow is a port. Of more than 1,024, a point is the worst of its stretch.",
                  port, median};
  Plot flow_counts{"Messages of each flow", flow_times.note, port, messages};
  Plot flow_losses{
      "Loss on each flow", "Only those that lost a message.", port, {"Lost messages", show_count}};
  Plot thread_times{"Latency of each thread", "Of each test's last row.", thread, median};
  Plot thread_counts{"Messages of each thread", thread_times.note, thread, messages};
  for (const Trial& trial : trials_of(archives)) {
    bandwidth.curves.push_back(averaged(trial.name, trial.rows, false, &SavedRow::bits_per_second));
    latency.curves.push_back(
        averaged(trial.name, trial.rows, false,
                 trial.rows.front()->p50_ns ? &SavedRow::p50_ns : &SavedRow::mean_ns));
    std::set<SavedRow::Figure> loads;
    for (const SavedRow* row : trial.rows)
      if (row->tail.size() > 1 && loads.insert(row->load).second)
        tail.curves.push_back({row_label(trial, *row), row->tail});
    add_loads(loaded, achieved, trial);
    const SavedRow& longest = *std::ranges::max(trial.rows, {}, [](const SavedRow* row) {
      return row->series.empty() ? 0 : row->series.back().x;
    });
    if (longest.series.size() > 4)
      series.curves.push_back({row_label(trial, longest), longest.series});
    add_flows(flow_times, flow_counts, flow_losses, trial, *trial.rows.back());
    add_threads(thread_times, thread_counts, trial, *trial.rows.back());
  }
  return {bandwidth,  latency,     tail,        loaded,       achieved,     series,
          flow_times, flow_counts, flow_losses, thread_times, thread_counts};
}

}  // namespace perftest
