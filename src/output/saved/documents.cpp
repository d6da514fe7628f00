#include "output/saved/documents.h"

#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <functional>
#include <utility>

#include "output/saved/saved_evidence.h"
#include "result/field_parts.h"
#include "util/error.h"
#include "util/json_parser.h"
#include "util/json_tree.h"
#include "util/text.h"

namespace perftest {
namespace {

// Tools such as jq write 1.0 as 1, which is the same setting.
std::string setting_text(const Tree& value) {
  if (value.is_number_float()) return fmt::format("{}", value.get<double>());
  if (!value.is_array()) return text_of(value);
  std::vector<std::string> items;
  for (const Tree& item : value) items.push_back(setting_text(item));
  return '[' + join(items, ",") + ']';
}

void flatten(const Tree& tree, const std::string& name, Settings& settings) {
  if (!tree.is_object())
    settings[name] = tree.is_string() ? tree.get<std::string>() : setting_text(tree);
  else
    for (const auto& [key, value] : tree.items())
      flatten(value, fmt::format("{}.{}", name, key), settings);
}

// An unset value is left out, since earlier releases do not write it.
bool shapes_test(std::string_view name, std::string_view value, const Reading& reading) {
  return value != "null" && !name.starts_with("local.") && !name.starts_with("remote.") &&
         !reading.is_incidental(name);
}

Settings settings_in(const Tree& document) {
  Settings settings;
  const Tree& plan = member_of(document, "plan");
  for (const char* part : {"side", "workload", "queues", "path", "memory", "gpu", "raw",
                           "libfabric", "pace", "background", "realtime"}) {
    const Tree& value = member_of(plan, part);
    if (value.is_object()) settings[part] = "on";
    flatten(value, part, settings);
  }
  for (const auto& [name, value] : member_of(plan, "placement").items())
    flatten(value, "placement." + name, settings);
  if (const Tree& device = member_of(document, "device"); device.is_object())
    flatten(member_of(device, "numa_node"), "numa_node", settings);
  if (const Tree& fabric = member_of(document, "libfabric"); fabric.is_object()) {
    settings["libfabric.provider"] = text_in(fabric, "provider");
    settings["local.libfabric"] = text_in(fabric, "version");
  }
  for (const char* end : {"local", "remote"}) {
    if (const Tree& machine = member_of(member_of(document, "machines"), end); machine.is_object())
      flatten(machine, end, settings);
    const Tree& conditions = member_of(member_of(document, "conditions"), end);
    for (const char* name : {"link_bits_per_second", "pcie_gigatransfers", "pcie_lanes",
                             "numa_distance", "governor", "xdp_mode"})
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

SavedRun read_run(const Tree& document, std::vector<RowInFile> rows, const Reading& reading) {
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
    if (shapes_test(name, value, reading)) run.variant += fmt::format("{}={}\n", name, value);
  for (const char* name :
       {"local.host", "local.device", "path.port", "remote.host", "remote.device"})
    if (run.settings.contains(name)) run.place += run.settings.at(name) + ' ';
  for (const Tree& finding : member_of(document, "findings")) {
    const std::string side = text_in(finding, "side");
    run.findings.push_back((side.empty() ? "" : "at the " + side + ", ") +
                           text_in(finding, "evidence"));
  }
  if (!document.at("results").empty()) throw std::out_of_range("a result that is no object");
  run.take(judge(evidence_in(document, rows)));
  run.rows.reserve(rows.size());
  for (RowInFile& each : rows) {
    Measurement& row = run.rows.emplace_back(std::move(each.row));
    if (reading.detail == Detail::curves) continue;
    row.flows = {};
    row.threads = {};
    row.series = {};
    row.tail = {};
  }
  return run;
}

// Turns each flow, row, run and pair into its own type as soon as it has been parsed. As a tree,
// each would take ten times the memory.
class DocumentReader {
 public:
  explicit DocumentReader(const Reading& reading) : reading_(&reading) {}

  bool take(std::span<const std::string> keys, const Tree& item) {
    if (keys.size() > 1 && keys.front() == "runs") keys = keys.subspan(1);
    const auto is = [&](std::initializer_list<std::string_view> path) {
      return std::ranges::equal(keys, path);
    };
    // Other programs' JSON may use these keys too, so a problem counts only if this proves to be
    // ours.
    try {
      if (is({"results", "flows"}))
        flows_.push_back(read_flow(item));
      else if (is({"results"}))
        rows_.push_back(read_row(item, std::exchange(flows_, {})));
      else if (is({"runs"}))
        runs_.push_back(read_run(item, std::exchange(rows_, {}), *reading_));
      else if (is({"pairs"}))
        pairs_.push_back(read_pair(item));
      else
        return false;
    } catch (const std::exception&) {
      if (!problem_) problem_ = std::current_exception();
    }
    return true;
  }

  void finish(const Tree& document, Archive& archive) {
    // A lone "error" member is what our --out_json writes after a failed run.
    if (document.size() == 1 && member_of(document, "error").is_string())
      archive.runs.push_back({.tool = "a run", .failure = text_in(document, "error")});
    if (!member_of(document, "format").is_number() ||
        (!document.contains("tool") && !document.contains("runs") && !document.contains("pairs")))
      return;
    check_format(document);
    if (problem_) std::rethrow_exception(problem_);
    if (document.contains("runs"))
      add_suite(document, archive);
    else if (document.contains("pairs"))
      add_cluster_document(document, std::move(pairs_), archive.clusters);
    else
      archive.runs.push_back(read_run(document, std::move(rows_), *reading_));
  }

 private:
  void add_suite(const Tree& document, Archive& archive) {
    if (!document.at("runs").empty()) throw std::out_of_range("a run that is no object");
    for (const Tree& each : member_of(document, "cases")) {
      if (const auto run = value_of<std::size_t>(each, "run"))
        runs_.at(*run).command = text_in(each, "line");
      else
        archive.not_run.push_back(text_in(each, "line") + ": " + text_in(each, "reason"));
    }
    if (text_in(document, "status") == "interrupted")
      runs_.push_back({.tool = "the suite", .failure = "it was interrupted"});
    else if (runs_.empty())
      runs_.push_back({.tool = "the suite", .failure = "nothing ran"});
    std::ranges::move(runs_, std::back_inserter(archive.runs));
  }

  const Reading* reading_;
  std::vector<FlowResult> flows_;
  std::vector<RowInFile> rows_;
  std::vector<SavedRun> runs_;
  std::vector<PairResult> pairs_;
  std::exception_ptr problem_;
};

}  // namespace

std::optional<std::size_t> read_document(std::string_view text, const Reading& reading,
                                         Archive& archive) try {
  DocumentReader reader(reading);
  const ParsedJson parsed =
      parse_json(text, {.depth = deepest_archive}, std::bind_front(&DocumentReader::take, &reader));
  if (parsed.is_cut_short) return std::nullopt;
  if (parsed.syntax_error.empty()) {
    reader.finish(parsed.tree, archive);
    return parsed.bytes;
  }
  // What only looked like JSON is one more line of the log.
  const std::string_view first_line = text.substr(0, text.find('\n'));
  if (parsed.tree.contains("format") || contains(first_line, "\"format\""))
    throw Error("the result is damaged", printable(parsed.syntax_error, 200));
  return first_line.size();
} catch (const Tree::exception& problem) {
  throw Error("the result is damaged", printable(cause_of(problem), 200));
} catch (const std::out_of_range&) {
  throw Error("the result is damaged", "it refers to an entry that is missing");
}

}  // namespace perftest
