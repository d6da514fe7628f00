#include "archive/documents.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "archive/saved_evidence.h"
#include "archive/tree.h"
#include "util/error.h"
#include "util/text.h"

namespace perftest {
namespace {

// At even steps of the logarithm, from every sample to the last.
std::vector<Point> tail_of(const Tree& histogram) {
  if (histogram.is_null()) return {};
  const auto lowest = histogram.at("lowest").get<std::vector<double>>();
  const auto counts = histogram.at("counts").get<std::vector<double>>();
  const auto unit = histogram.at("ns_per_unit").get<double>();
  const double total = std::reduce(counts.begin(), counts.end());
  std::vector<Point> tail;
  double left = total;
  std::size_t bucket = 0;
  for (int step = 0; step < 60 && !counts.empty(); ++step) {
    const double one_in = std::min(std::pow(10, step / 3.0), total);
    while (bucket + 1 < counts.size() && left - counts[bucket] >= total / one_in)
      left -= counts[bucket++];
    tail.push_back({one_in, lowest.at(bucket) * unit});
    if (one_in >= total) break;
  }
  return tail;
}

// The slowest slot of each stretch stands for it, so that no dip is lost.
std::vector<Point> series_of(const Tree& series) {
  constexpr std::size_t most_points = 240;
  if (series.is_null()) return {};
  const auto counts = series.at("messages").get<std::vector<double>>();
  const auto alike = std::max<std::size_t>(series.at("slots_of_one_length").get<std::size_t>(), 1);
  const std::size_t stretch = (counts.size() / most_points) + 1;
  std::vector<Point> points;
  Point slot;
  double seconds = series.at("slot_seconds");
  for (std::size_t index = 0; index < counts.size(); ++index, slot.x += seconds) {
    if (index > 0 && index % alike == 0) seconds *= 2;
    slot.y = counts[index] / seconds;
    if (index % stretch == 0) points.push_back(slot);
    if (slot.y < points.back().y) points.back() = slot;
  }
  return points;
}

std::vector<SavedPart> parts_of(const Tree& list) {
  std::vector<SavedPart> parts;
  for (const Tree& part : list) {
    const auto median = value_of<double>(member_of(part, "latency_ns"), "p50");
    const std::string health = text_in(part, "health");
    parts.push_back({.number = value_of<std::uint64_t>(part, "source_port").value_or(parts.size()),
                     .figure = median.value_or(value_of<double>(part, "messages").value_or(0)),
                     .lost = value_of<double>(part, "lost").value_or(0),
                     .is_time = median.has_value(),
                     .is_good = health.empty() || health == "good" || health == "unconfirmed"});
  }
  std::ranges::sort(parts, {}, &SavedPart::number);
  return parts;
}

SavedRow row_of(const Tree& tree, Detail detail) {
  const Tree& latency = member_of(tree, "latency_ns");
  SavedRow row{.size_bytes = tree.at("size_bytes").get<std::uint64_t>(),
               .both_directions = text_in(tree, "direction") == "both",
               .load = text_in(tree, "latency_kind") == "from-due"
                           ? value_of<double>(tree, "offered_rate")
                           : std::nullopt,
               .bits_per_second = value_of<double>(tree, "bits_per_second"),
               .messages_per_second = value_of<double>(tree, "messages_per_second"),
               .messages = value_of<double>(tree, "messages"),
               .lost = value_of<double>(tree, "lost"),
               .mean_ns = value_of<double>(latency, "mean"),
               .p50_ns = value_of<double>(latency, "p50"),
               .p99_ns = value_of<double>(latency, "p99"),
               .max_ns = value_of<double>(latency, "max"),
               .partial = value_of<bool>(tree, "partial").value_or(false)};
  if (!row.load) row.rate_limit = value_of<double>(tree, "offered_rate");
  if (detail == Detail::figures) return row;
  row.tail = tail_of(member_of(tree, "histogram"));
  row.series = series_of(member_of(tree, "series"));
  row.flows = parts_of(member_of(tree, "flows"));
  row.threads = parts_of(member_of(tree, "threads"));
  return row;
}

void flatten(const Tree& tree, const std::string& name, Settings& settings) {
  if (!tree.is_object())
    settings[name] = tree.is_string() ? tree.get<std::string>() : line_of(tree);
  else
    for (const auto& [key, value] : tree.items())
      flatten(value, fmt::format("{}.{}", name, key), settings);
}

// Every setting makes it another test, but for those that say how long it ran, follow from its
// sizes, or are in its rows' names already. What is unset is left out, as earlier releases lack it.
bool shapes_test(std::string_view name, std::string_view value) {
  // clang-format off
  constexpr auto others = std::to_array<std::string_view>({
      "workload.sizes_bytes", "workload.iterations", "workload.duration_seconds", "workload.margin_seconds", "workload.samples_left_out",
      "workload.repeats", "workload.loads", "workload.for_ever", "workload.allows_loss", "memory.buffer_bytes", "path.device", "path.port",
      "local.", "remote.", "background.control", "background.output"});
  // clang-format on
  return value != "null" && std::ranges::none_of(others, [&](std::string_view start) {
           return name.starts_with(start);
         });
}

Settings settings_in(const Tree& document) {
  Settings settings;
  const Tree& plan = member_of(document, "plan");
  for (const char* part : {"side", "workload", "queues", "path", "memory", "gpu", "raw", "pace",
                           "background", "realtime"}) {
    const Tree& value = member_of(plan, part);
    if (value.is_object()) settings[part] = "on";
    flatten(value, part, settings);
  }
  for (const auto& [name, value] : member_of(plan, "placement").items())
    flatten(value, "placement." + name, settings);
  if (const Tree& device = member_of(document, "device"); device.is_object())
    flatten(member_of(device, "numa_node"), "numa_node", settings);
  for (const char* end : {"local", "remote"}) {
    if (const Tree& machine = member_of(member_of(document, "machines"), end); machine.is_object())
      flatten(machine, end, settings);
    const Tree& conditions = member_of(member_of(document, "conditions"), end);
    for (const char* name :
         {"link_bits_per_second", "pcie_gigatransfers", "pcie_lanes", "numa_distance", "governor"})
      if (conditions.contains(name))
        flatten(conditions[name], fmt::format("{}.{}", end, name), settings);
  }
  for (const Tree& gpu : member_of(document, "gpus"))
    settings["gpu_registration"] = text_in(gpu, "registration");
  return settings;
}

void check_format(const Tree& document) {
  if (const auto format = document.at("format").get<double>(); format != 1)
    throw Error(fmt::format("it is of format {:g}, and this release reads format 1", format), {},
                "read it with a later perftest-ng");
}

}  // namespace

SavedRun read_run(const Tree& document, Detail detail) {
  check_format(document);
  const Tree& workload = member_of(member_of(document, "plan"), "workload");
  SavedRun run{.tool = document.at("tool").get<std::string>(),
               .transport = text_in(workload, "transport"),
               .qps = value_of<std::uint64_t>(workload, "qps").value_or(1),
               .threads = value_of<std::uint64_t>(workload, "threads").value_or(1),
               .settings = settings_in(document),
               .line_bits_per_second = value_of<double>(document, "line_bits_per_second"),
               .started_at = text_in(document, "started_at")};
  run.command = run.tool;
  for (const Tree& word : member_of(document, "arguments"))
    run.command += ' ' + word.get<std::string>();
  for (const auto& [name, value] : run.settings)
    if (shapes_test(name, value)) run.variant += fmt::format("{}={}\n", name, value);
  for (const char* name :
       {"local.host", "local.device", "path.port", "remote.host", "remote.device"})
    if (run.settings.contains(name)) run.place += run.settings.at(name) + ' ';
  for (const Tree& finding : member_of(document, "findings")) {
    const std::string side = text_in(finding, "side");
    run.findings.push_back((side.empty() ? "" : "at the " + side + ", ") +
                           text_in(finding, "evidence"));
  }
  const Evidence evidence = evidence_in(document);
  for (const Tree& saved : document.at("results")) {
    const RowEvidence& counts = evidence.rows.at(run.rows.size());
    SavedRow& row = run.rows.emplace_back(row_of(saved, detail));
    row.is_confirmed = counts.is_confirmed;
    if (row.lost)
      row.lost_share =
          *row.lost /
          static_cast<double>(std::max({counts.offered_messages, counts.lost, std::uint64_t{1}}));
  }
  run.take(judge(evidence));
  return run;
}

namespace {

void read_suite(const Tree& shell, const Outline& outline, Detail detail, Archive& archive) {
  const std::size_t first = archive.runs.size();
  for (const std::string_view item : outline.items)
    archive.runs.push_back(read_run(Tree::parse(item), detail));
  for (const Tree& each : member_of(shell, "cases")) {
    if (const auto run = value_of<std::size_t>(each, "run"))
      archive.runs.at(first + *run).command = text_in(each, "line");
    else
      archive.not_run.push_back(text_in(each, "line") + ": " + text_in(each, "reason"));
  }
  if (text_in(shell, "status") == "interrupted")
    archive.runs.push_back({.tool = "the suite", .failure = "it was interrupted"});
  else if (outline.items.empty())
    archive.runs.push_back({.tool = "the suite", .failure = "nothing ran"});
}

}  // namespace

void read_document(const Outline& outline, Detail detail, Archive& archive) {
  if (!contains(outline.shell, "\"format\"") && !outline.shell.starts_with("{\n\"error\"")) return;
  try {
    const Tree shell = Tree::parse(outline.shell);
    // Our --out_json, after a run that was not good.
    if (shell.size() == 1 && member_of(shell, "error").is_string())
      archive.runs.push_back({.tool = "a run", .failure = text_in(shell, "error")});
    if (!member_of(shell, "format").is_number() ||
        (!shell.contains("tool") && !shell.contains("runs") && !shell.contains("pairs")))
      return;
    check_format(shell);
    if (shell.contains("runs"))
      read_suite(shell, outline, detail, archive);
    else if (shell.contains("pairs"))
      read_cluster_document(outline, archive.clusters);
    else
      archive.runs.push_back(read_run(shell, detail));
  } catch (const Tree::exception& problem) {
    throw Error("the document is damaged", printable(problem.what(), 200));
  } catch (const std::out_of_range&) {
    throw Error("the document is damaged", "it names something that it does not have");
  }
}

}  // namespace perftest
