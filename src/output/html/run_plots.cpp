#include "output/html/run_plots.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "output/html/markup.h"
#include "stats/series.h"

namespace perftest {
namespace {

using Scale = Axis::Scale;

// A test's runs in one file, which are repeats of each other.
struct TestRuns {
  std::string name;
  std::vector<const Measurement*> rows;
};

std::vector<TestRuns> test_runs_of(std::span<const Archive> archives) {
  using Key = std::tuple<std::string, std::size_t, std::string, bool>;
  std::map<Key, std::pair<const SavedRun*, TestRuns>> found;
  std::map<std::pair<std::string, std::size_t>, std::size_t> variants;
  for (std::size_t file = 0; file < archives.size(); ++file) {
    for (const SavedRun& run : archives[file].runs) {
      if (run.rows.empty()) continue;
      const std::string test = test_name(run, run.rows.front().both_directions);
      auto& [first, runs] = found[{test, file, variant_of(run, run.rows.front()) + run.place,
                                   run.failure.has_value()}];
      if (first == nullptr) ++variants[{test, file}];
      if (first == nullptr) first = &run;
      for (const Measurement& row : run.rows) runs.rows.push_back(&row);
    }
  }
  std::vector<TestRuns> tests;
  for (auto& [key, each] : found) {
    const auto& [test, file, variant, has_failed] = key;
    auto& [run, runs] = each;
    runs.name = variants[{test, file}] > 1 && !run->command.empty() ? run->command : test;
    if (archives.size() > 1) runs.name += " in " + archives[file].name;
    if (has_failed) runs.name += " (not a good run)";
    tests.push_back(std::move(runs));
  }
  return tests;
}

// A figure against the rate of --load, or for other rows against the size. Repeats are averaged.
Curve averaged(std::string name, std::span<const Measurement* const> rows, bool by_load,
               RowFigure figure) {
  std::map<double, std::vector<const Measurement*>> repeats;
  for (const Measurement* row : rows)
    if (row->offered_load().has_value() == by_load)
      repeats[row->offered_load().value_or(static_cast<double>(row->size_bytes))].push_back(row);
  Curve curve{std::move(name)};
  for (const auto& [x, each] : repeats)
    if (const auto mean = mean_of(each, figure)) curve.points.push_back({x, *mean});
  return curve;
}

std::string row_label(const TestRuns& runs, const Measurement& row) {
  return fmt::format("{}, {}{}", runs.name, show_size(row.size_bytes),
                     row.offered_load() ? " at " + show_count(*row.offered_load()) + "/s" : "");
}

void add_loads(Plot& latency, Plot& achieved, const TestRuns& runs) {
  std::map<std::uint64_t, std::vector<const Measurement*>> by_size;
  for (const Measurement* row : runs.rows)
    if (row->offered_load()) by_size[row->size_bytes].push_back(row);
  for (const auto& [size, rows] : by_size) {
    const std::string name = runs.name + ", " + show_size(size);
    latency.curves.push_back(averaged(name + ", median", rows, true, row_figure::p50_ns));
    latency.curves.push_back(averaged(name + ", 99%", rows, true, row_figure::p99_ns));
    achieved.curves.push_back(averaged(name, rows, true, row_figure::messages_per_second));
  }
}

// Each point shows the slowest of the bins that it covers, so that no dip is lost.
std::vector<Point> series_of(const Measurement& row) {
  constexpr std::size_t most_points = 240;
  const std::size_t stretch = (row.series.size() / most_points) + 1;
  std::vector<Point> points;
  Point bin;
  double seconds = Series::first_seconds;
  for (std::size_t index = 0; index < row.series.size(); ++index, bin.x += seconds) {
    if (index > 0 && index % Series::bins_of_one_length == 0) seconds *= 2;
    bin.y = static_cast<double>(row.series[index]) / seconds;
    if (index % stretch == 0) points.push_back(bin);
    if (bin.y < points.back().y) points.back() = bin;
  }
  return points;
}

bool is_good(const FlowResult& flow) {
  return flow.health == Health::good || flow.health == Health::unconfirmed;
}

// If there are more flows than a page can show, each point shows the worst of the flows it covers.
void add_flows(Plot& times, Plot& counts, Plot& losses, const TestRuns& runs,
               const Measurement& row) {
  std::vector<const FlowResult*> flows;
  flows.reserve(row.flows.size());
  for (const FlowResult& flow : row.flows) flows.push_back(&flow);
  std::ranges::sort(flows, {}, [](const FlowResult* flow) { return flow->ports.source; });
  const bool are_times = std::ranges::any_of(
      flows, [](const FlowResult* flow) { return flow->median_ns.has_value(); });
  const auto figure_of = [](const FlowResult& flow) {
    return flow.median_ns.value_or(static_cast<double>(flow.count.messages));
  };

  const std::size_t stretch = (flows.size() / 1025) + 1;
  Curve good{row_label(runs, row), {}, false};
  Curve bad{good.name + ": slow, untested, lossy or dead", {}, false};
  Curve lost{good.name, {}, false};
  for (std::size_t first = 0; first < flows.size(); first += stretch) {
    const FlowResult& flow =
        *std::ranges::max(std::span(flows).subspan(first, std::min(stretch, flows.size() - first)),
                          {}, [&](const FlowResult* each) {
                            return std::tuple(each->count.lost.value_or(0), !is_good(*each),
                                              are_times ? figure_of(*each) : -figure_of(*each));
                          });
    const auto port = static_cast<double>(flow.ports.source);
    if (flow.median_ns.has_value() == are_times)
      (is_good(flow) ? good : bad).points.push_back({port, figure_of(flow)});
    if (flow.count.lost > 0U) lost.points.push_back({port, static_cast<double>(*flow.count.lost)});
  }
  auto& curves = (are_times ? times : counts).curves;
  curves.insert(curves.end(), {good, bad});
  losses.curves.push_back(lost);
}

void add_threads(Plot& times, Plot& counts, const TestRuns& runs, const Measurement& row) {
  if (row.threads.empty()) return;
  const bool are_times = row.threads.front().latency_ns.p50.has_value();
  Curve curve{row_label(runs, row)};
  for (std::size_t index = 0; index < row.threads.size(); ++index)
    if (const Measurement& thread = row.threads[index];
        thread.latency_ns.p50.has_value() == are_times)
      curve.points.push_back(
          {static_cast<double>(index),
           thread.latency_ns.p50.value_or(static_cast<double>(thread.messages))});
  (are_times ? times : counts).curves.push_back(curve);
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

// A rate that only bounds the network's from below gets a curve of its own, with no line.
void add_searches(Plot& found, const TestRuns& runs) {
  std::map<std::pair<double, bool>, std::vector<const Measurement*>> by_goal;
  for (const Measurement* row : runs.rows)
    if (row->search)
      by_goal[{row->search->loss_goal, row->search->is_lower_bound()}].push_back(row);
  for (const auto& [kind, rows] : by_goal) {
    const auto& [goal, is_lower_bound] = kind;
    found.curves.push_back(averaged(fmt::format("{}, loss goal {:g}%{}", runs.name, 100 * goal,
                                                is_lower_bound ? ": at least" : ""),
                                    rows, false, row_figure::bits_per_second));
    found.curves.back().is_joined = !is_lower_bound;
  }
}

// Each frame also takes a preamble and a gap, so the line carries fewer bits in small frames.
void add_frame_line_rates(Plot& found, std::span<const Archive> archives) {
  std::map<double, std::set<double>> sizes_by_rate;
  for (const Archive& archive : archives)
    for (const SavedRun& run : archive.runs)
      for (const Measurement& row : run.rows)
        if (row.search && run.line_bits_per_second)
          sizes_by_rate[*run.line_bits_per_second * (row.both_directions ? 2 : 1)].insert(
              row.size_bytes);
  for (const auto& [rate, sizes] : sizes_by_rate) {
    Curve& line = found.curves.emplace_back(Curve{"line rate of " + show_bits(rate)});
    for (const double size : sizes)
      line.points.push_back({size, rate * size / (size + preamble_and_gap_bytes)});
  }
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
  Plot bandwidth{
      "Bandwidth", "Payload only, or whole frames for raw Ethernet. Repeats are averaged.",
      size,        {"Bandwidth", show_bits},
      {},          line_rates(archives)};
  Plot found{"The highest rate within each loss goal",
             "Whole frames. \"At least\" means that our own ends or a given limit set the rate.",
             size,
             {"Rate found", show_bits}};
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
  for (const TestRuns& runs : test_runs_of(archives)) {
    add_searches(found, runs);
    if (!runs.rows.front()->search)
      bandwidth.curves.push_back(
          averaged(runs.name, runs.rows, false, row_figure::bits_per_second));
    latency.curves.push_back(
        averaged(runs.name, runs.rows, false,
                 runs.rows.front()->latency_ns.p50 ? row_figure::p50_ns : row_figure::mean_ns));
    std::set<std::optional<double>> loads;
    for (const Measurement* row : runs.rows)
      if (row->tail.size() > 1 && loads.insert(row->offered_load()).second)
        tail.curves.push_back({row_label(runs, *row), row->tail});
    add_loads(loaded, achieved, runs);
    const Measurement& longest =
        *std::ranges::max(runs.rows, {}, [](const Measurement* row) { return row->series.size(); });
    if (longest.series.size() > 4)
      series.curves.push_back({row_label(runs, longest), series_of(longest)});
    add_flows(flow_times, flow_counts, flow_losses, runs, *runs.rows.back());
    add_threads(thread_times, thread_counts, runs, *runs.rows.back());
  }
  add_frame_line_rates(found, archives);
  return {bandwidth, found,      latency,     tail,        loaded,       achieved,
          series,    flow_times, flow_counts, flow_losses, thread_times, thread_counts};
}

}  // namespace perftest
