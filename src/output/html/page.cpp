#include "output/html/page.h"

#include <fmt/format.h>

#include <set>

#include "output/html/heat_map.h"
#include "output/html/markup.h"
#include "output/html/run_plots.h"

namespace perftest {
namespace {

constexpr std::string_view page_head = R"(<!DOCTYPE html>
<html lang=en>
<meta charset=utf-8>
<meta name=viewport content="width=device-width, initial-scale=1">
<meta http-equiv=Content-Security-Policy content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel=icon href="data:,">
<title>perftest-ng report</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1b1f24; background: #fff; max-width: 920px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.6em; margin-bottom: 0 }
h2 { font-size: 1.2em; margin: 1.8em 0 0; padding-top: .6em; border-top: 1px solid #d8dde3 }
h1 + p, h2 + p, summary { color: #57606a; margin: .2em 0 .8em }
summary { cursor: pointer }
#verdict { padding: .1em 1em; border-left: 6px solid #0072b2; background: #eaf3fa }
#verdict.bad { border-color: #d55e00; background: #fdf0e7 }
figure { margin: 0 0 1em; break-inside: avoid }
svg { width: 100%; font-size: 12px }
text { fill: #3d444d }
path { fill: none }
.grid { stroke: #e4e8ec }
.level { stroke: #57606a; stroke-dasharray: 5 4 }
.curve { stroke: currentColor; stroke-width: 1.8 }
circle { fill: currentColor; stroke: transparent; stroke-width: 9 }
circle:hover { stroke: currentColor; stroke-opacity: .35 }
rect:hover { stroke: #000 }
.legend { list-style: none; margin: 0 0 .4em; padding: 0; display: flex; flex-wrap: wrap; gap: 0 1.6em; font-size: 13px }
.key { width: 30px; margin-right: .5em }
.scroll { overflow: auto; max-height: 34em }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { text-align: left; padding: .2em 1.2em .2em 0; border-bottom: 1px solid #e4e8ec; vertical-align: top }
th { position: sticky; top: 0; background: #fff }
</style>
<h1>perftest-ng report</h1>
)";

// Shows the first few lines, and collapses the rest.
std::string list_html(const std::vector<std::string>& lines) {
  constexpr std::size_t shown = 6;
  std::string first;
  std::string rest;
  for (std::size_t index = 0; index < lines.size(); ++index)
    (index < shown ? first : rest) += "<li>" + escaped(lines[index]);
  return (first.empty() ? "" : "<ul>" + first + "</ul>") +
         (rest.empty()
              ? ""
              : folded(fmt::format("{} more", lines.size() - shown), "<ul>" + rest + "</ul>"));
}

std::string name_of_run(std::span<const Archive> archives, const Archive& archive,
                        const SavedRun& run) {
  if (archive.runs.size() == 1) return archive.name;
  return (run.command.empty() ? run.tool : run.command) +
         (archives.size() > 1 ? " in " + archive.name : "");
}

std::string headline_for(std::size_t runs, std::size_t failed, std::size_t noted) {
  if (failed == 0 && noted > 0)
    return runs == 1 ? "The run passed, but its figures come with a caution."
                     : fmt::format("All {} runs passed, but the figures of {} come with a caution.",
                                   runs, noted);
  if (runs == 1)
    return failed == 0 ? "The run completed, within any limits that it was given."
                       : "The run failed, or did not finish.";
  return failed == 0
             ? fmt::format("All {} runs completed, within any limits that they were given.", runs)
             : fmt::format("{} of {} runs failed, or did not finish.", failed, runs);
}

void add_lines(std::vector<std::string>& lines, const std::string& before,
               std::span<const std::string> texts) {
  for (const std::string& text : texts) lines.push_back(before + text);
}

std::string verdict_html(std::span<const Archive> archives) {
  std::vector<std::string> failures;
  std::vector<std::string> remarks;
  std::size_t runs = 0;
  std::size_t failed = 0;
  std::size_t noted = 0;
  bool has_perftest = false;
  for (const Archive& archive : archives) {
    runs += archive.runs.size() + archive.clusters.size();
    for (const SavedRun& run : archive.runs) {
      has_perftest = has_perftest || run.is_from_perftest;
      if (run.failure)
        failures.push_back(name_of_run(archives, archive, run) + ": " + *run.failure);
      failed += run.failure ? 1 : 0;
      noted += run.notes.empty() ? 0 : 1;
      add_lines(remarks, name_of_run(archives, archive, run) + ": ", run.notes);
    }
    for (const ClusterResult& cluster : archive.clusters) {
      if (!cluster.is_good) ++failed;
      auto& lines = cluster.is_good ? remarks : failures;
      lines.insert(lines.end(), cluster.verdict.begin(), cluster.verdict.end());
    }
    add_lines(remarks, "Not run: ", archive.not_run);
  }
  failures.insert(failures.end(), remarks.begin(), remarks.end());
  return fmt::format("<div id=verdict class={}><p><b>{}</b></p>{}</div>\n{}",
                     failed == 0 ? "good" : "bad", headline_for(runs, failed, noted),
                     list_html(failures),
                     has_perftest ? "<p>" + escaped(perftest_caveat) + "</p>" : "");
}

std::string findings_html(std::span<const Archive> archives) {
  std::vector<std::string> lines;
  for (const Archive& archive : archives)
    for (const SavedRun& run : archive.runs)
      for (const std::string& finding : run.findings)
        lines.push_back(name_of_run(archives, archive, run) + ": " + finding);
  return lines.empty() ? "" : "<section><h2>Findings</h2>" + list_html(lines) + "</section>\n";
}

std::string machines_html(std::span<const Archive> archives) {
  std::set<Cells> machines;
  for (const Archive& archive : archives) {
    for (const SavedRun& run : archive.runs) {
      for (const std::string end : {"local.", "remote."}) {
        Cells cells;
        for (const char* name : {"host", "device", "firmware", "cpu", "kernel", "gpu", "version"}) {
          const auto found = run.settings.find(end + name);
          cells.push_back(found == run.settings.end() ? "" : found->second);
        }
        if (!cells[1].empty()) machines.insert(cells);
      }
    }
  }
  std::vector<Cells> table{{"Host", "Device", "Firmware", "CPU", "Kernel", "GPU", "Version"}};
  table.insert(table.end(), machines.begin(), machines.end());
  return machines.empty() ? "" : "<section><h2>Machines</h2>" + html_table(table) + "</section>\n";
}

std::string commands_html(std::span<const Archive> archives) {
  std::vector<Cells> table{{"File", "Command", "Started", "Rows", "Lost", "Outcome"}};
  for (const Archive& archive : archives) {
    for (const SavedRun& run : archive.runs) {
      std::optional<double> lost;
      for (const Measurement& row : run.rows)
        if (row.lost) lost = lost.value_or(0) + static_cast<double>(*row.lost);
      table.push_back({archive.name, run.command.empty() ? test_name(run, false) : run.command,
                       run.started_at, std::to_string(run.rows.size()),
                       lost ? fmt::format("{:.0f}", *lost) : "unknown",
                       run.failure.value_or(lost > 0.0 ? "passed, with loss" : "complete")});
    }
  }
  return table.size() == 1 ? ""
                           : "<section><h2>Command lines</h2>" + html_table(table) + "</section>\n";
}

}  // namespace

std::string report_page(std::span<const Archive> archives) {
  std::vector<std::string> names;
  for (const Archive& archive : archives.first(std::min<std::size_t>(archives.size(), 8)))
    names.push_back(archive.name);
  if (archives.size() > names.size())
    names.push_back(fmt::format("and {} more", archives.size() - names.size()));
  std::string page = fmt::format("{}<p>{}</p>\n", page_head, escaped(join(names, ", "))) +
                     verdict_html(archives) + findings_html(archives);
  for (const Archive& archive : archives)
    for (const ClusterResult& cluster : archive.clusters) page += heat_map_html(cluster);
  for (Plot& plot : plots_of(archives)) page += plot_html(std::move(plot));
  return page + machines_html(archives) + commands_html(archives) + "</html>\n";
}

}  // namespace perftest
