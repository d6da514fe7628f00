#include "commands/compare/compare.h"

#include <cstdlib>

#include "commands/compare/comparison_text.h"
#include "commands/test/printer.h"
#include "options/make_plan.h"
#include "options/value.h"
#include "output/saved/archive.h"
#include "util/error.h"

namespace perftest {

int compare_files(const Invocation& invocation) {
  refuse_if(invocation.operands.size() != 2, "name two files, the old and the new");
  Thresholds thresholds{.primary = invocation.value("threshold", Thresholds().primary, read_share)};
  thresholds.tail = invocation.value("tail-threshold", 10 * thresholds.primary, read_growth);
  const Format format = invocation.value("format", Format::table, [](std::string_view given) {
    return read_choice(given, format_names);
  });
  const auto runs_in = [](const std::string& path) {
    Archive archive = read_archive(path, {Detail::figures, is_incidental_setting});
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

}  // namespace perftest
