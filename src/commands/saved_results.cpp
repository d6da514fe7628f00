#include "commands/saved_results.h"

#include <cstdlib>
#include <filesystem>

#include "archive/comparison_text.h"
#include "archive/page.h"
#include "commands/printer.h"
#include "parameters/refusals.h"
#include "parameters/value.h"

namespace perftest {

int compare_files(const Invocation& invocation) {
  refuse_if(invocation.operands.size() != 2, "name two files, the old and the new");
  Thresholds thresholds{.primary = invocation.value("threshold", Thresholds().primary, read_share)};
  thresholds.tail = invocation.value("tail-threshold", 10 * thresholds.primary, read_growth);
  const Format format = invocation.value("format", Format::table, [](std::string_view typed) {
    return read_choice(typed, format_names);
  });
  const auto runs_in = [](const std::string& path) {
    Archive archive = read_archive(path, Detail::figures);
    if (!archive.clusters.empty())
      throw Error(printable(path) + " is a cluster's result", "it has its own verdict",
                  "'perftest report' draws it");
    return std::move(archive.runs);
  };
  const auto before = runs_in(invocation.operands.front());
  const Comparison comparison =
      compare_runs(before, runs_in(invocation.operands.back()), thresholds);
  if (format == Format::table) print(comparison_text(comparison, thresholds));
  if (format == Format::json) print(comparison_json(comparison, thresholds));
  if (format == Format::csv) print(comparison_csv(comparison));
  return comparison.is_good() ? EXIT_SUCCESS : EXIT_FAILURE;
}

int report_files(const Invocation& invocation) {
  refuse_if(invocation.operands.empty(), "name a file to report on", "--save writes one");
  const std::string path = invocation.text("output").value_or("report.html");
  refuse_if(path.ends_with(".json"),
            "--output (-o) names the page, and a .json file may be a result");
  const OutputFile page(path);
  std::vector<Archive> archives;
  for (const std::string& name : invocation.operands) {
    if (std::error_code absent; std::filesystem::equivalent(name, path, absent))
      throw Error("the page would replace " + printable(name));
    archives.push_back(read_archive(name, Detail::curves));
  }
  page.replace(report_page(archives));
  return EXIT_SUCCESS;
}

}  // namespace perftest
